"""Settings that the backend keeps or refuses, and builds that go wrong."""

import platform
import re
import sys
import sysconfig
import tarfile

import pytest
from scikit_build_core.build import build_wheel

from cubinet import backend
from cubinet._packaging import cmake, skbuild
from cubinet._support.errors import BuildError
from support import projects
from support.projects import RESULT, SAMPLE, cubinet

PYPROJECT = SAMPLE["pyproject.toml"]


def with_setting(line):
    return PYPROJECT.replace("[tool.scikit-build]\n", f"[tool.scikit-build]\n{line}\n")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def enter(pyproject=PYPROJECT, **files):
        root = projects.write(tmp_path, {"pyproject.toml": pyproject, **files})
        monkeypatch.chdir(root)
        monkeypatch.setenv("PATH", str(projects.SCRIPTS), prepend=":")
        return root

    return enter


def tag_of(directory, settings=None):
    name = backend.prepare_metadata_for_build_wheel(str(directory), settings)
    return (directory / name / "WHEEL").read_text().partition("Tag: ")[2].strip()


def test_the_project_and_its_builder_overrule_the_defaults(enter, tmp_path, monkeypatch):
    enter(with_setting('wheel.py-api = ""'))
    version = "cp" + sysconfig.get_config_var("py_version_nodot")
    assert tag_of(tmp_path / "a") == f"{version}-{version}-manylinux_2_17_{platform.machine()}"
    assert tag_of(tmp_path / "b", {"skbuild.wheel.tags": "cp311-abi3-mine"}) == "cp311-abi3-mine"
    monkeypatch.setenv("SKBUILD_WHEEL_PY_API", "cp311")
    assert tag_of(tmp_path / "c").startswith("cp311-abi3-manylinux")


def test_the_package_of_a_module_is_shipped_whatever_the_project_is_called(
    enter, tmp_path, monkeypatch
):
    enter(PYPROJECT.replace('name = "mylib"', 'name = "my-tools"'), **{"my_tools/__init__.py": ""})
    monkeypatch.setenv("SKBUILD_NO_ENTRYPOINT_CONFIG", "1")
    assert {"mylib/tuning.py", "my_tools/__init__.py"} <= set(names_in_wheel(tmp_path))
    assert skbuild.Project("wheel", {"wheel.packages": "my_tools"}).packages == {}


def names_in_wheel(directory):
    project = skbuild.Project("wheel", {"wheel.cmake": "false", "wheel.platlib": "true"})
    return [*projects.files_of(directory / project.call(build_wheel, str(directory)))]


@pytest.mark.parametrize("files", [["ns/pkg/__init__.py", "ns/pkg/a.py"], ["ns/pkg/a.py"]])
def test_so_is_one_in_a_namespace(enter, tmp_path, files):
    sources = {f"src/{name}": "" for name in [*files, "ns/sibling/__init__.py"]}
    enter(PYPROJECT.replace("mylib._kernels", "ns.pkg._kernels"), **sources)
    assert [name for name in names_in_wheel(tmp_path) if name.startswith("ns/")] == files


def test_licence_files_come_in_the_order_of_their_names(enter, tmp_path):
    names = [f"LICENSE.{letter}" for letter in "CEAFDB"]
    pyproject = PYPROJECT.replace("[project]", '[project]\nlicense-files = ["LICENSE*"]')
    enter(pyproject, **dict.fromkeys(names, ""))
    assert re.findall(r"LICENSE\.\w", str(names_in_wheel(tmp_path))) == sorted(names)
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as sdist:
        metadata = sdist.extractfile("mylib-1.0/PKG-INFO").read().decode()
    assert re.findall(r"LICENSE\.\w", metadata) == sorted(names)


def test_an_sdist_leaves_out_its_own_kind_wherever_that_lies(enter, tmp_path):
    files = "mylib-1.0.tar.gz", "out/mylib-0.9-cp311-abi3-any.whl", "data/mylib-cases.tar.gz"
    enter(**dict.fromkeys(files, ""))
    with tarfile.open(tmp_path / backend.build_sdist(str(tmp_path))) as sdist:
        assert [name for name in files if f"mylib-1.0/{name}" in sdist.getnames()] == [files[2]]


@pytest.mark.parametrize(
    ("line", "own"),
    [
        ("add_subdirectory(gpu)", True),
        ('INCLUDE("${CMAKE_CURRENT_LIST_DIR}/gpu/CMakeLists.txt")', True),
        ("set(tool cubinet)\nfind_package(${tool})", True),
        ("include(CTest)\nadd_subdirectory(.)\n# add_subdirectory(gpu)", False),
    ],
)
def test_own_cmake_may_use_cubinet_in_a_subfolder(enter, line, own):
    enter(**{"CMakeLists.txt": line, "gpu/CMakeLists.txt": "cubinet_add_module(mylib._kernels)"})
    assert skbuild.Project("wheel").own_cmake == own


@pytest.mark.parametrize("api", ["cp39", "py3"])
def test_own_cmake_cannot_tag_the_wheel_for_an_older_python(enter, api):
    enter(with_setting(f'wheel.py-api = "{api}"'), **{"CMakeLists.txt": "find_package(cubinet)"})
    with pytest.raises(BuildError, match=r"needs CPython 3\.11"):
        skbuild.Project("wheel")


def test_the_key_of_the_cached_launcher_follows_what_the_flags_mean(tmp_path):
    script = tmp_path / "key.cmake"
    script.write_text(
        f'include("{cmake.package_directory()}/launcher.cmake")\n'
        f'set(headers "{sysconfig.get_path("include")}")\n'
        'set(CMAKE_BUILD_TYPE Release)\nset(CMAKE_C_COMPILER cc)\nset(CMAKE_C_FLAGS "@flags")\n'
        '_cubinet_launcher_key(key)\nmessage("${key}")\n'
    )

    def key(flags):
        (tmp_path / "flags").write_text(flags)
        return projects.run("cmake", "-P", script, cwd=tmp_path).stderr

    assert key("-ffast-math") == key("-ffast-math") != key("-O2")


def test_a_byte_order_mark_in_pyproject_is_no_obstacle(enter, tmp_path):
    enter("\ufeff" + PYPROJECT)
    assert tag_of(tmp_path).startswith("cp311-abi3")


def test_a_pyproject_in_another_encoding_gets_a_short_error(enter):
    (enter() / "pyproject.toml").write_text(PYPROJECT, encoding="utf-16")
    script = "import cubinet.backend as b; b.get_requires_for_build_wheel()"
    said = projects.run(sys.executable, "-c", script, check=False).stderr
    assert said.startswith("error: ") and "is not valid TOML in UTF-8" in said


def test_importing_the_backend_is_light_and_withholds_what_scikit_build_core_does(enter):
    enter("\ufeff" + PYPROJECT + "[[tool.scikit-build.overrides]]\nif.failed = true\n")
    script = "import sys, cubinet.backend as b; print(*sys.modules, *b.__all__)"
    names = set(projects.run(sys.executable, "-c", script).stdout.split())
    assert "build_wheel" in names
    assert not {"elftools", "rich", "prepare_metadata_for_build_wheel"} & names


@pytest.mark.parametrize(
    ("pyproject", "message"),
    [
        (with_setting('wheel.py-api = "cp39"'), "needs CPython 3.11 or newer"),
        (with_setting('editable.mode = "inplace"'), "needs a CMakeLists.txt of the project's own"),
        (with_setting('cmake.version = ">=99"'), "pip install cmake ninja"),
        (with_setting("wheel.exclud = []"), "Did you mean: tool.scikit-build.wheel.exclude"),
        (PYPROJECT.replace('version = "1.0"', 'version = "one"'), "project.version"),
        (PYPROJECT.partition("[tool.cubinet.modules")[0], "names no module to build"),
    ],
    ids=["old python", "in place", "no cmake", "unknown key", "metadata", "no module"],
)
def test_a_wrong_setting_gets_a_short_error(enter, tmp_path, capsys, pyproject, message):
    enter(pyproject)
    with pytest.raises(SystemExit, match="1"):
        backend.build_editable(str(tmp_path))
    assert message in "".join(capsys.readouterr())


def test_free_threaded_python_is_refused(enter, monkeypatch, capsys):
    enter()
    monkeypatch.setitem(sysconfig.get_config_vars(), "Py_GIL_DISABLED", 1)
    with pytest.raises(SystemExit):
        backend.get_requires_for_build_wheel()
    assert "free-threaded" in capsys.readouterr().err


def test_an_sdist_leaves_out_earlier_builds_and_what_the_project_excludes(enter):
    left_over = "env/pyvenv.cfg", "out/CMakeCache.txt", "dist/a.tar.gz", "wheelhouse/a.whl", "a.whl"
    root = enter(**dict.fromkeys(left_over, ""))
    with tarfile.open(root / "dist" / backend.build_sdist("dist")) as archive:
        names = {name.removeprefix("mylib-1.0/") for name in archive.getnames()}
    assert names == {*SAMPLE, "PKG-INFO"} - {"private.txt"}


def test_a_mistake_in_a_kernel_ends_the_build_with_a_short_error(wheel, tmp_path):
    broken = SAMPLE["device/blas.py"].replace("+ SHIFT", "+ x.colour")
    root = projects.write(tmp_path, {"device/blas.py": broken})
    done = cubinet("build", root, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    before, _, error = done.stderr.partition("error: ")
    assert error.startswith("device/blas.py:13")
    assert "colour" in error
    assert len(before.splitlines()) <= 4
    assert len(error.splitlines()) <= 10
    assert not [*(root / "dist").iterdir()]


def test_a_failure_of_the_c_tools_shows_what_they_said(wheel, tmp_path):
    root = projects.write(tmp_path)
    env = {"CMAKE_ARGS": "-DCMAKE_MODULE_LINKER_FLAGS=-lno_such_library"}
    done = cubinet("build", root, check=False, env=env)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot find -lno_such_library" in done.stderr
    assert done.stderr.endswith("error: the build failed, for the reason above.\n")
    assert not [*(root / "dist").iterdir()]


def test_a_wheel_that_has_not_earned_manylinux_does_not_claim_it(wheel, tmp_path):
    root = projects.write(tmp_path)
    done = cubinet("build", root, env={"LDFLAGS": "-Wl,--no-as-needed -lgomp"})
    (built,) = (root / "dist").iterdir()
    assert built.name == f"mylib-1.0-cp311-abi3-linux_{platform.machine()}.whl"
    assert "needs libgomp.so.1" in done.stderr
    assert projects.launch(projects.unpack(built, tmp_path / "site")) == [RESULT]


def test_the_command_line_leaves_the_compilers_to_other_processes():
    script = "import sys, cubinet._cli.compile, cubinet._packaging.wheel; print(*sys.modules)"
    imported = projects.run(sys.executable, "-c", script).stdout.split()
    assert not {"cuda.bindings", "llvmlite", "numba", "numpy"} & set(imported)
