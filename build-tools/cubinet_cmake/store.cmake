# Put `archive` into the folder `cache`, under `key` and its own digest, by which a reader knows a
# damaged or unfinished entry. The cache only saves time, so nothing here may fail the build.
file(SHA256 "${archive}" digest)
execute_process(COMMAND "${CMAKE_COMMAND}" -E copy "${archive}" "${cache}/${key}-${digest}.a"
                ERROR_QUIET)
