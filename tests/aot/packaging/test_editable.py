"""Editable installs and `--inplace`: they say when they are out of date, and checkers see them."""

import os
import sys

import pytest

from cubinet._model import settings
from cubinet._packaging import archives, source_tree
from cubinet._support.errors import BuildError
from support import backends, projects
from support.backends import MODULE, PYPROJECTS
from support.projects import RESULT, SAMPLE, cubinet, launch, run

OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_CONFIG_FILE": os.devnull,
    "UV_OFFLINE": "1",
    "UV_NO_CACHE": "1",
}
TYPED = (
    "from mylib._kernels import axpy, cuda\nready: bool = cuda.is_available()\naxpy('a', 1, 2)\n"
)
SERVING = "import numba.cuda, sys; print(sys.modules['mylib._kernels._runtime'].__file__)"


def install(installer, python, root, *options):
    tools = {
        "pip": ["pip", "--python", python, "install"],
        "uv": ["uv", "pip", "install", "-p", python],
    }
    flags = "--no-build-isolation", "--no-deps", *options
    run(sys.executable, "-m", *tools[installer], *flags, "-e", root, env=OFFLINE)


def complaint(python=sys.executable, **options):
    return run(python, "-B", "-c", "import mylib._kernels", **options).stderr


@pytest.mark.parametrize(
    ("backend", "installer"), [("setuptools", "uv"), ("hatchling", "pip"), ("cubinet", "uv")]
)
def test_an_editable_install(tmp_path, backend, installer):
    root, python = backends.write(tmp_path, backend), backends.python_beside_ours(tmp_path / "env")
    run("git", "init", root)
    install(installer, python, root)
    assert launch(python=[python]) == [RESULT]
    assert complaint(python) == ""
    assert "_kernels" not in run("git", "status", "--short", "-uall", cwd=root).stdout
    assert os.path.isfile(run(python, "-c", SERVING).stdout.strip())

    (root / "src/mylib/tuning.py").write_text("SHIFT = 20\n")
    assert "out of date" in (said := complaint(python)) and "'src/mylib/tuning.py'" in said
    assert "uv sync --reinstall-package mylib" in said

    if backend == "cubinet":  # its stubs are apart from its module; the others' is as in a wheel
        (tmp_path / "use.py").write_text(TYPED)
        mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "use.py"
        errors = run(*mypy, cwd=tmp_path, check=False).stdout.splitlines()[:-1]
        assert [line.partition(": ")[0] for line in errors] == ["use.py:3"]
        listed = archives.names_in_sdist(
            backends.made(root, backend, "build_sdist", tmp_path / "s")
        )
        assert not [name for name in listed if "_kernels" in name]


def test_the_strict_mode_of_setuptools_and_a_module_with_no_package(tmp_path):
    second = '[tool.cubinet.modules.alone]\nsources = ["device/blas.py"]\noptimize = false\n'
    empty = '[tool.cubinet.modules."mylib.later"]\nreplace_jit = true\n'
    pyproject = PYPROJECTS["setuptools"] + MODULE + second + empty
    root = backends.write(tmp_path, "setuptools", {"pyproject.toml": pyproject})
    python = backends.python_beside_ours(tmp_path / "env")
    install("uv", python, root, "-Ceditable_mode=strict")
    assert launch(python=[python], modules=["mylib._kernels", "alone"]) == [RESULT, RESULT]
    (root / "device/blas.py").write_text("")
    assert run(python, "-c", "import mylib._kernels, alone").stderr.count("out of date") == 2


@pytest.fixture(scope="module")
def in_place(tmp_path_factory):
    """Under a backend that we have no hook for, with a pattern that the module's files match."""
    module = MODULE.replace('"device/*.py"', '"device/*.py", "src/**/*.py"')
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "another"\n' + module
    root = projects.write(tmp_path_factory.mktemp("in-place"), {"pyproject.toml": pyproject})
    done = cubinet("build", "--inplace", root)
    assert done.stdout == f"{root}/src/mylib/_kernels\n"
    assert "call mylib._kernels.cuda.replace_jit()" in done.stderr
    return root


@pytest.fixture
def moved(in_place, tmp_path):
    run("cp", "-r", in_place, tmp_path / "moved")
    return tmp_path / "moved"


def test_a_module_built_in_place_moves_with_its_project(moved, in_place):
    assert launch(moved / "src") == [RESULT]
    assert complaint(cwd=moved / "src") == ""
    assert not (moved / "src/mylib/_kernels/.gitignore").exists()  # or Poetry would not ship it
    assert len(settings.load(moved).modules["mylib._kernels"].sources) == 3


@pytest.mark.parametrize(
    ("name", "change", "stale"),
    [
        ("device/blas.py", lambda text: text.replace("+ SHIFT", "- SHIFT"), True),
        ("device/blas.py", None, True),
        ("device/more.py", lambda _: "", True),
        ("pyproject.toml", lambda text: text.replace("= false", "= true"), True),
        ("pyproject.toml", lambda text: text + "[tool.other]\n", False),
        ("device/blas.py", lambda text: text, False),
        ("private.txt", lambda _: "new", False),
    ],
)
def test_it_says_what_has_changed(moved, name, change, stale):
    path = moved / name
    if change:
        path.write_bytes(change(path.read_bytes().decode() if path.exists() else "").encode())
    else:
        path.unlink()
    said = complaint(cwd=moved / "src")
    assert (f"old kernels: {name!r} changed" in said) if stale else said == ""


def test_the_projects_doctests_pass_over_it(moved):
    command = sys.executable, "-m", "pytest", "--doctest-modules", "src"
    assert run(*command, cwd=moved, check=False).returncode == pytest.ExitCode.NO_TESTS_COLLECTED


def test_building_again_ends_that(moved):
    (moved / "src/mylib/tuning.py").write_text(SAMPLE["src/mylib/tuning.py"].replace("10", "20"))
    (moved / "src/mylib/_kernels/_runtime/gone.py").touch()
    cubinet("build", "--inplace", cwd=moved)
    assert launch(moved / "src") == [[22, 24, 26]]
    assert complaint(cwd=moved / "src") == ""
    assert not (moved / "src/mylib/_kernels/_runtime/gone.py").exists()


def test_a_copy_that_another_build_system_has_shipped_is_quiet(moved, tmp_path):
    (tmp_path / "lib").mkdir()
    assert complaint(cwd=(moved / "src").rename(tmp_path / "lib/site")) == ""


@pytest.mark.parametrize("name", ["__init__.py", "__init__.pyi", ".gitignore", "_runtime/a.py"])
def test_no_file_of_the_project_is_replaced(tmp_path, name):
    root = projects.write(tmp_path, {f"src/mylib/_kernels/{name}": ""})
    project, folder = settings.load(root), root / "src/mylib/_kernels"
    with pytest.raises(BuildError, match="the project has its own"):
        source_tree.put_module(project, {"py.typed": b""}, folder, ignored=True)
    source_tree.put_stubs(project, "mylib._kernels", b"")
    assert [path for path in folder.rglob("*") if path.is_file()] == [folder / name]


def test_a_file_that_the_project_reads_from_outside_its_folder_is_watched(moved, tmp_path):
    (tmp_path / "shift.txt").write_text("10")
    reading = f"open('/proc/uptime')\nSHIFT = int(open({str(tmp_path / 'shift.txt')!r}).read())\n"
    (moved / "src/mylib/tuning.py").write_text(reading)
    cubinet("build", "--inplace", cwd=moved)
    assert complaint(cwd=moved / "src") == ""
    (tmp_path / "shift.txt").write_text("20")
    assert "shift.txt' changed" in complaint(cwd=moved / "src")
