"""pip and build as the front end, and the tool itself installed outside its checkout."""

import ensurepip
import os
import shutil
import sys
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import native, projects
from support.projects import RESULT, run

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1"}
KEEP_BYTECODE = {"PIP_COMPILE": "0", "PYTHONDONTWRITEBYTECODE": ""}  # of what is imported, only


@pytest.fixture(scope="module")
def pip(tmp_path_factory):
    """The old pip that comes with Python, unpacked so that it is compiled only once."""
    for bundled in Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"):
        return projects.unpack(bundled, tmp_path_factory.mktemp("pip")) / "pip"
    return metadata.distribution("pip").locate_file("pip")  # Debian's Python leaves it out


def requirements(distribution, extras, found):
    """Note in `found` the installed distributions that this one needs, directly or not."""
    for needed in map(Requirement, distribution.requires or []):
        asked = ({"extra": each} for each in ["", *extras])
        if not needed.marker or any(map(needed.marker.evaluate, asked)):
            other = found[canonicalize_name(needed.name)] = metadata.distribution(needed.name)
            requirements(other, needed.extras, found)
    return found


def pack(name, distribution, wheelhouse):
    """Turn an installed distribution back into a wheel, so that the test needs no index.

    Its packages, which are hundreds of megabytes, are not copied. The wheel puts a folder on
    sys.path, which has a link to each of their files and to nothing else of this environment.
    """
    tag = distribution.read_text("WHEEL").rpartition("Tag: ")[2].split()[0]
    name, links = name.replace("-", "_"), wheelhouse / "links"
    path = wheelhouse / f"{name}-{distribution.version}-{tag}.whl"
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr(f"links-{name}.pth", f"{links}\n")
        for file in distribution.files:
            if len(file.parts) == 1 or file.parts[0].endswith(".dist-info"):
                archive.write(file.locate(), str(file))
            elif file.parts[0] != ".." and "tests" not in file.parts:
                (links / file).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):  # the wheels of a namespace may share a file
                    (links / file).symlink_to(file.locate())


def test_an_isolated_build_from_a_wheelhouse_with_the_tool_from_git(wheel, pip, tmp_path):
    repository, wheelhouse = tmp_path / "repository", tmp_path / "wheelhouse"
    caches = shutil.ignore_patterns("__pycache__")  # whose files come and go as other tests run
    for name in ("aot", "python", "build-tools"):
        shutil.copytree(native.ROOT / name, repository / name, ignore=caches)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(native.ROOT / name, repository)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run("git", *command, cwd=repository)
    options = "--no-deps", "--no-build-isolation", "--wheel-dir", wheelhouse
    env = OFFLINE | KEEP_BYTECODE
    run(sys.executable, pip, "wheel", *options, f"git+file://{repository}", env=env)
    shutil.rmtree(repository)

    extra = f"cu{metadata.version('cuda-bindings').partition('.')[0]}"
    (tool,) = metadata.distributions(path=[str(path) for path in wheelhouse.iterdir()])
    for name, distribution in requirements(tool, [extra], {}).items():
        pack(name, distribution, wheelhouse)
    pyproject = projects.SAMPLE["pyproject.toml"].replace('"cubinet"]', f'"cubinet[{extra}]"]')
    root = projects.write(tmp_path, {"pyproject.toml": pyproject})
    python = projects.bare_python(tmp_path / "bare")
    # CMake's wheel has Python scripts in front of its programs, which isolation would break.
    cmake = metadata.distribution("cmake").locate_file("cmake/data/bin")
    env |= {"PATH": f"{cmake}:{projects.SCRIPTS}:{os.environ['PATH']}"}
    run(python, pip, "wheel", "--find-links", wheelhouse, "-w", tmp_path / "out", root, env=env)
    shutil.rmtree(wheelhouse)
    assert (tmp_path / "out" / wheel.name).read_bytes() == wheel.read_bytes()

    run(python, pip, "install", tmp_path / "out" / wheel.name, env=env)
    assert projects.launch(python=(python, "-I")) == [RESULT]


def test_a_build_with_the_toolkit_of_the_site(wheel, tmp_path):
    packages = Path(metadata.distribution("numba").locate_file(""))
    toolkit, python = tmp_path / "cuda", projects.bare_python(tmp_path / "environment")
    (site,) = python.parents[1].glob("lib/*/site-packages")
    for path in packages.iterdir():
        if not path.name.startswith(("nvidia", "cuda_toolkit")):
            (site / path.name).symlink_to(path)
    # The files of NVIDIA's wheels, where its installer puts them.
    for pattern, folder in (
        ("*/lib/lib*", "lib64"),
        ("*/include/*", "include"),
        ("**/libnvvm.so*", "nvvm/lib64"),
        ("**/libdevice.10.bc", "nvvm/libdevice"),
    ):
        (toolkit / folder).mkdir(parents=True)
        for name, path in {each.name: each for each in packages.glob(f"nvidia/{pattern}")}.items():
            (toolkit / folder / name).symlink_to(path)

    env = {"CUDA_HOME": str(toolkit), "CUBINET_CACHE_DIR": str(tmp_path / "cache")}
    root = projects.write(tmp_path)
    run(python, "-m", "cubinet", "compile", root, "--out", root, "--arch", "sm_80", env=env)
    (cubin,) = root.glob("mylib._kernels/*.cubin")
    assert cubin.read_bytes() in projects.files_of(wheel)[projects.EXTENSION]


def test_the_wheel_from_an_sdist_is_the_same_wheel(wheel, tmp_path):
    root = projects.write(tmp_path)
    run(sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", root)
    assert (root / "dist" / wheel.name).read_bytes() == wheel.read_bytes()


def test_an_editable_install_follows_its_sources(wheel, pip, tmp_path):
    root, python = projects.write(tmp_path), projects.bare_python(tmp_path / "environment")
    (site,) = python.parents[1].glob("lib/*/site-packages")
    (site / "outer.pth").write_text(
        f"import site; site.addsitedir({str(metadata.distribution('numba').locate_file(''))!r})\n"
    )
    options = "--no-build-isolation", "-Ceditable.rebuild=true", "-Cbuild-dir=build"
    run(python, pip, "install", *options, "-Ceditable.verbose=false", "-e", root, env=OFFLINE)
    assert projects.launch(python=[python]) == [RESULT]
    (root / "src/mylib/tuning.py").write_text("SHIFT = 20\n")
    assert projects.launch(python=[python]) == [[22, 24, 26]]
