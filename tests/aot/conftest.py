import tarfile

import pytest

from support import projects


@pytest.fixture(scope="session")
def wheel(build_once):
    return build_once("sample-wheel", lambda folder: projects.build(projects.write(folder)))


@pytest.fixture
def site(wheel, tmp_path):
    return projects.unpack(wheel, tmp_path / "site")


@pytest.fixture(scope="session")
def precompiled_sdist(build_once, wheel):
    def make(folder):
        return projects.build(projects.write(folder), "--precompiled-sdist")

    return build_once("sample-precompiled", make)


@pytest.fixture
def build_precompiled(tmp_path):
    """Builds a wheel from a precompiled sdist, in an environment with only scikit-build-core."""

    def build(sdist, env=None):
        with tarfile.open(sdist) as archive:
            archive.extractall(tmp_path / "un [packed]", filter="data")
        (root,) = (tmp_path / "un [packed]").iterdir()
        needs = "scikit_build_core", "packaging", "pathspec"
        python = projects.bare_python(tmp_path / "bare", *needs)
        script = "import scikit_build_core.build as b, sys; b.build_wheel(sys.argv[1])"
        projects.run(python, "-I", "-c", script, tmp_path / "wheels", cwd=root, env=env)
        (built,) = (tmp_path / "wheels").iterdir()
        return built

    return build
