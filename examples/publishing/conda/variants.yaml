# A conda-forge feedstock gets these from its global pinning, and needs no such file.
c_compiler: [gcc]
c_stdlib: [sysroot]
c_stdlib_version: ["2.17"]
python: ["3.12"]
