from spack.package import depends_on, requires, version
from spack_repo.builtin.build_systems.python import PythonPackage


class PyMylib(PythonPackage):
    """Kernels compiled ahead of time, from a precompiled sdist."""

    homepage = "https://example.org/mylib"
    url = "https://example.org/mylib/mylib-0.1.0.tar.gz"

    version("0.1.0", sha256="0" * 64)  # `spack checksum` gives the real one

    requires("platform=linux")

    # No CUDA: the sdist holds the finished images, and a launch needs only the driver.
    depends_on("c", type="build")
    depends_on("cmake@3.21:", type="build")
    depends_on("ninja", type="build")
    depends_on("py-scikit-build-core@1.1:", type="build")
    depends_on("python@3.11:", type=("build", "run"))
    # Add py-setuptools or py-hatchling, with their plug-ins, if the project has kept one of them.
