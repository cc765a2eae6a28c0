"""`cubinet_add_module` in a project's own CMakeLists.txt."""

import shutil
import sys
import zipfile

import pytest

from cubinet._inspect import wheel_reader
from cubinet._packaging import cmake, skbuild
from cubinet._support.errors import BuildError
from support import projects
from support.projects import RESULT, SAMPLE, launch, run

LISTFILE = """\
cmake_minimum_required(VERSION 3.21)
project(other LANGUAGES C)
find_package(cubinet CONFIG REQUIRED)
"""
TWO_MODULES = {
    "pyproject.toml": """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "other"
version = "1.0"

[tool.scikit-build]
cmake.build-type = "None"
wheel.install-dir = "other"

[tool.cubinet]
architectures = "cpu"

[tool.cubinet.modules."other.first"]
sources = ["device/blas.py"]
""",
    "CMakeLists.txt": LISTFILE
    + "cubinet_add_module(other.first)\nadd_subdirectory(device)\n"
    + "install(FILES private.txt DESTINATION .)\n",
    "device/CMakeLists.txt": """\
set(generated "${CMAKE_CURRENT_BINARY_DIR}/made.py")
add_custom_command(OUTPUT "${generated}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_SOURCE_DIR}/an other.py" "${generated}")
cubinet_add_module(other.deuxième SOURCES "${generated}" ARCHITECTURES 80-real cpu)
""",
    "device/an other.py": SAMPLE["device/blas.py"].replace("+ SHIFT", "- SHIFT"),
}
NAMES = "other.first", "other.deuxième"


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return projects.write(tmp_path_factory.mktemp("other"), TWO_MODULES)


@pytest.fixture(scope="module")
def other_wheel(other):
    return projects.build(other)


def test_it_gets_the_same_kind_of_wheel(other_wheel, wheel):
    assert other_wheel.name == wheel.name.replace("mylib", "other")
    modules = wheel_reader.read(other_wheel).modules
    assert [modules[name]["architectures"] for name in NAMES] == [["cpu"], ["sm_80", "cpu"]]
    with zipfile.ZipFile(other_wheel) as ours, zipfile.ZipFile(wheel) as plain:
        assert ours.getinfo("other/private.txt").date_time == plain.infolist()[0].date_time


def test_two_modules_and_two_wheels_share_a_process(other_wheel, site, tmp_path):
    second = projects.unpack(other_wheel, tmp_path / "second")
    results = launch(site, second, modules=[*NAMES, "mylib._kernels"])
    assert results == [RESULT, [-8, -6, -4], RESULT]


def test_a_module_that_the_listfile_forgets_is_an_error(tmp_path, monkeypatch):
    root = projects.write(tmp_path, TWO_MODULES | {"CMakeLists.txt": LISTFILE})
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", str(projects.SCRIPTS), prepend=":")
    with pytest.raises(BuildError, match=r"must call cubinet_add_module\(other.first\)"):
        skbuild.Project("wheel").build_wheel(root / "dist")
    assert not [*(root / "dist").iterdir()]


def test_another_extension_can_cost_the_wheel_its_abi3_tag(tmp_path, monkeypatch):
    files = {
        "pyproject.toml": SAMPLE["pyproject.toml"].partition("[tool.cubinet]")[0],
        "CMakeLists.txt": LISTFILE + "add_library(a MODULE a.c)\ninstall(TARGETS a DESTINATION .)",
        "a.c": "void PyInit_liba(void) {}\n",
    }
    monkeypatch.chdir(projects.write(tmp_path, files))
    monkeypatch.setenv("PATH", str(projects.SCRIPTS), prepend=":")
    python = f"cp3{sys.version_info.minor}"
    assert f"-{python}-{python}-manylinux" in skbuild.Project("wheel").build_wheel(tmp_path).name


def configure(root, *options, check=True):
    places = f"-DPython_EXECUTABLE={sys.executable}", f"-Dcubinet_ROOT={cmake.package_directory()}"
    env = {"CUBINET_ARCHITECTURES": "cpu"}
    return run("cmake", "-B", "build", *places, *options, cwd=root, check=check, env=env)


@pytest.mark.parametrize(("generator", "tool"), [("Ninja", "ninja"), ("Unix Makefiles", "make")])
def test_cmake_rebuilds_when_an_input_changes_and_only_then(tmp_path, generator, tool):
    if not shutil.which(tool) and not (projects.SCRIPTS / tool).exists():
        pytest.skip(f"needs {tool}")
    root = projects.write(
        tmp_path, {"CMakeLists.txt": LISTFILE + "cubinet_add_module(mylib._kernels)\n"}
    )

    def rebuilds():
        said = run("cmake", "--build", root / "build", "--parallel", 2).stdout
        return "Compiling the kernels" in said

    configure(root, "-G", generator)
    assert rebuilds()
    assert not rebuilds()
    (root / "src/mylib/tuning.py").write_text("SHIFT = 20\n")
    assert rebuilds()
    assert launch(root / "build/modules") == [[22, 24, 26]]
    assert not rebuilds()
    if generator == "Ninja":  # a new file that matches `sources`
        (root / "device/more.py").write_text("")
        assert rebuilds()


def test_an_unknown_keyword_is_explained(tmp_path):
    call = "cubinet_add_module(mylib._kernels SOURCE a.py)\n"
    root = projects.write(tmp_path, {"CMakeLists.txt": LISTFILE + call})
    assert "unknown argument 'SOURCE;a.py'" in " ".join(configure(root, check=False).stderr.split())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--module=mylib._kernel", "Did you mean 'mylib._kernels'?"),
        ("--module=mylib --source=device/blas.py", "would replace mylib/__init__.py"),
        ("--module=mylib.tuning --source=device/blas.py", "would hide mylib/tuning.py"),
    ],
)
def test_a_wrong_name_is_explained(tmp_path, options, message):
    root = projects.write(tmp_path, {"src/mylib/__init__.py": "VERSION = 1\n"})
    places = f"--project={root}", "--work=.", "--package=.", "--machine=x86_64"
    step = sys.executable, "-m", "cubinet._packaging.cmake_step", *places, *options.split()
    assert message in run(*step, cwd=root, check=False).stderr
