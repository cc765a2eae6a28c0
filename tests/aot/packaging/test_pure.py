"""The pure wheel: `--arch none`, and the fallback on other systems than Linux."""

import ast
import inspect
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from cubinet._model import settings
from cubinet._packaging import runtime_copy, skbuild
from cubinet._support.errors import BuildError
from cubinet_runtime import pure
from support import backends, native, projects
from support.projects import SAMPLE, cubinet, files_of, run

# What macOS or Windows lacks of this Python, and what cubinet does not install there.
ELSEWHERE = """
import os, signal, subprocess, sys, sysconfig, tempfile, urllib.request, zipfile
sysconfig.get_config_vars()
sys.platform = "darwin"
os.environ["_PYTHON_HOST_PLATFORM"] = "macosx-14.0-x86_64"
for name in "auditwheel cuda fcntl llvmlite numba numba_cuda numpy resource".split():
    sys.modules[name] = None
del signal.SIGHUP, signal.pthread_sigmask, os.fork, os.sched_getaffinity, os.waitid
"""
USE = """
import copy, pickle, sys
import mylib._kernels as module
from mylib._kernels import *

assert cuda.is_available() is False and cuda.replace_jit() is None
assert pickle.loads(pickle.dumps(axpy)) is copy.deepcopy(axpy) is axpy
assert not isinstance(1, cuda.DeviceNDArray) and not cuda.is_cuda_array(1)
op = axpy.torch_op("mylib::axpy")

@cuda.require_context
def prepared(x: cuda.DeviceNDArray | None): ...

for use in (
    "axpy(1)", "axpy[1, 1](1)", "axpy.forall(1)(1)", "op(1)", "axpy.info()", "axpy.reduce(1)",
    "list(axpy.signatures)", "cuda.to_device([])", "cuda.preload()", "len(cuda.gpus)",
    "prepared(1)",
):
    try:
        eval(use)
    except cuda.UnavailableError as error:
        assert cuda.cuda_error() in str(error) and "Linux" in str(error)
    else:
        sys.exit(use)
print(*module.__all__, hasattr(module, "other"))
"""


def use(wheel, tmp_path):
    env = {"PYTHONPATH": str(projects.unpack(wheel, tmp_path / "pure"))}
    return run(sys.executable, "-S", "-c", USE, env=env).stdout.split()


def test_it_has_the_names_and_the_stub_of_the_real_wheel(wheel, tmp_path):
    root = projects.write(tmp_path)
    built = projects.build(root, "--arch", "None")
    files, stub = files_of(built), "mylib/_kernels/__init__.pyi"
    assert built.name == "mylib-1.0-py3-none-any.whl"
    assert b"Root-Is-Purelib: true\nTag: py3-none-any\n" in files["mylib-1.0.dist-info/WHEEL"]
    assert files[stub] == files_of(wheel)[stub]
    assert use(built, tmp_path) == ["axpy", "cuda", "False"]
    assert "is a pure wheel" in cubinet("inspect", built, check=False).stderr


@pytest.mark.parametrize("backend", backends.PYPROJECTS)
def test_other_systems_fall_back_on_it_with_a_notice(tmp_path, backend):
    root = backends.write(tmp_path, backend)
    for hook in "get_requires_for_build_wheel", "build_sdist", "build_wheel":
        done = backends.call(root, backend, hook, tmp_path, ELSEWHERE)
    assert "mylib._kernels is built as pure Python" in done.stderr
    built = tmp_path / "mylib-2.5-py3-none-any.whl"
    assert not [name for name in files_of(built) if name.endswith((".so", ".pth"))]
    assert use(built, tmp_path) == ["axpy", "cuda", "True"]


def test_the_commands_work_there_too(tmp_path):
    root = backends.write(tmp_path, "cubinet")

    def command(*arguments):
        script = ELSEWHERE + "from cubinet._cli import main; main()"
        return run(sys.executable, "-c", script, *arguments, cwd=root, check=False)

    assert "init" in command("--help").stdout
    assert "Linux only" in command("build", "--arch", "sm_80").stderr
    assert "identical" in command("verify", command("build").stdout.strip()).stdout
    backends.call(root, "cubinet", "build_editable", tmp_path, ELSEWHERE)
    script = "from mylib._kernels import axpy, cuda; print(cuda.is_available())"
    assert run(sys.executable, "-S", "-c", script, cwd=root / "src").stdout == "False\n"


def test_own_cmake_gets_it_from_the_same_function(tmp_path, monkeypatch):
    listfile = (
        "cmake_minimum_required(VERSION 3.21)\nproject(a LANGUAGES C)\n"
        "find_package(cubinet CONFIG REQUIRED)\ncubinet_add_module(mylib._kernels)\n"
    )
    monkeypatch.chdir(projects.write(tmp_path, {"CMakeLists.txt": listfile}))
    monkeypatch.setenv("PATH", str(projects.SCRIPTS), prepend=":")
    monkeypatch.setenv("CUBINET_ARCHITECTURES", "none")
    built = skbuild.Project("wheel").build_wheel(tmp_path / "out")
    assert built.name == "mylib-1.0-py3-none-any.whl"
    assert use(built, tmp_path) == ["axpy", "cuda", "False"]


def test_none_stands_alone_and_gives_way_like_any_list(tmp_path):
    table = tomllib.loads(SAMPLE["pyproject.toml"].partition("[tool.cubinet.modules")[0])
    with pytest.raises(BuildError, match="cannot be one of a list"):
        settings.parse(tmp_path, table, "none,sm_80")
    table["tool"]["cubinet"]["architectures"] = ["none"]
    assert settings.parse(tmp_path, table).pure
    assert not settings.parse(tmp_path, table, "cpu").pure


def test_its_errors_descend_as_the_real_ones_do():
    real = ast.parse((runtime_copy.directory() / "errors.py").read_bytes())
    classes = (node for node in real.body if isinstance(node, ast.ClassDef))
    bases = {node.name: [*map(ast.unparse, node.bases)] for node in classes}
    listed = (runtime_copy.directory() / "cuda.py").read_text()
    for name in (name for name in bases if f'"{name}"' in listed):
        assert [base.__name__ for base in getattr(pure, name).__bases__] == bases[name]
    ast.parse(inspect.getsource(pure), feature_version=(3, 8))


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_cubinet_needs_only_pure_packages_on_other_systems(system):
    project = tomllib.loads((native.ROOT / "pyproject.toml").read_text())["project"]
    extras = (text for texts in project["optional-dependencies"].values() for text in texts)
    needs = map(Requirement, [*project["dependencies"], *extras])
    there = {n.name for n in needs if not n.marker or n.marker.evaluate({"sys_platform": system})}
    assert there == {
        *["packaging", "pyelftools", "pyproject-hooks", "rich", "scikit-build-core", "tomlkit"]
    }
