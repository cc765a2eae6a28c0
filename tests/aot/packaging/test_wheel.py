"""What a built wheel is, and does."""

import ast
import io
import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from cubinet._packaging import embedding, manylinux
from support import native, projects
from support.projects import EXTENSION, RESULT, files_of, launch, run


def test_it_is_an_abi3_manylinux_wheel_with_no_dependencies(wheel):
    tag = f"cp311-abi3-manylinux_2_17_{platform.machine()}"
    assert wheel.name == f"mylib-1.0-{tag}.whl"
    assert [*wheel.parent.iterdir()] == [wheel]
    files = files_of(wheel)
    assert f"Tag: {tag}\n".encode() in files["mylib-1.0.dist-info/WHEEL"]
    assert b"Requires-Dist" not in files["mylib-1.0.dist-info/METADATA"]
    assert {Path(name).suffix for name in files if name.startswith("mylib/")} == {
        ".py", ".pyi", ".so", ".typed"
    }  # fmt: skip


def test_auditwheel_agrees_with_the_tag(wheel):
    said = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    assert f'following platform tag: "manylinux_2_17_{platform.machine()}"' in said


def test_the_extension_needs_only_glibc_and_exports_only_its_entry(wheel):
    elf = ELFFile(io.BytesIO(files_of(wheel)[EXTENSION]))
    tags = [*elf.get_section_by_name(".dynamic").iter_tags()]
    needed = {tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"}
    assert {name for name in needed if not name.startswith("ld")} == {
        "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"
    }  # fmt: skip
    assert not {"DT_RPATH", "DT_RUNPATH"} & {tag["d_tag"] for tag in tags}
    symbols = elf.get_section_by_name(".dynsym").iter_symbols()
    assert {s.name for s in symbols if s.name and s["st_shndx"] != "SHN_UNDEF"} == {
        "PyInit__native"
    }


def with_library(wheel, directory, contents):
    record = "mylib-1.0.dist-info/RECORD"
    changes = {"mylib/a.so": contents, record: files_of(wheel)[record] + b"mylib/a.so,,\n"}
    return projects.repack(wheel, directory, changes)


def test_a_library_of_a_newer_glibc_does_not_pass_for_manylinux(wheel, tmp_path):
    extension = files_of(wheel)[EXTENSION].replace(b"GLIBC_2.17\0", b"GLIBC_2.34\0")
    newer = projects.repack(wheel, tmp_path, {EXTENSION: extension})
    (objection,) = manylinux.objections(newer, platform.machine())
    assert objection.startswith(f"{EXTENSION} needs GLIBC_2.34")
    assert "another processor than ppc64le" in manylinux.objections(wheel, "ppc64le")[0]


def test_nor_does_one_for_another_processor_beside_the_extension(wheel, tmp_path):
    extension = files_of(wheel)[EXTENSION]
    s390 = extension[:18] + bytes([22, 0]) + extension[20:]
    (objection,) = manylinux.objections(with_library(wheel, tmp_path, s390), platform.machine())
    assert objection.startswith("mylib/a.so needs another processor")


@pytest.mark.parametrize(("library", "allowed"), [("libgcc_s.so.1", True), ("libgomp.so.1", False)])
def test_another_library_passes_if_manylinux_allows_it(wheel, tmp_path, library, allowed):
    (tmp_path / "a.c").write_text("void f(void) {}\n")
    run("cc", "-shared", "a.c", "-Wl,--no-as-needed", f"-l:{library}", "-o", "a.so", cwd=tmp_path)
    more = with_library(wheel, tmp_path, (tmp_path / "a.so").read_bytes())
    expected = [] if allowed else [f"mylib/a.so needs {library}"]
    assert manylinux.objections(more, platform.machine()) == expected


def test_no_path_of_the_build_machine_is_in_it(wheel):
    everything = b"".join(files_of(wheel).values())
    for path in ("mon projet", wheel.parents[2], native.ROOT / "python", sys.base_prefix + "/inc"):
        assert os.fsencode(path) not in everything


def python_of(version):
    installed = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    for candidate in filter(None, [shutil.which(f"python{version}"), *installed]):
        if run(candidate, "-c", "", check=False).returncode == 0:
            return candidate
    pytest.skip(f"needs Python {version}")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_it_runs_alone_on_each_python(site, version):
    assert launch(site, python=(python_of(version), "-S")) == [RESULT]


def test_the_launcher_avoids_macros_that_newer_headers_get_wrong_for_3_11():
    """Those of 3.12 and 3.13 take None and its kin for immortal, whatever Py_LIMITED_API says."""
    for path in embedding.runtime_directory().rglob("*.[ch]"):
        assert "Py_RETURN_" not in path.read_text(), path


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_run_writes_nothing_locks_nothing_and_opens_few_files(site, tmp_path):
    run(sys.executable, "-m", "compileall", "-q", site)  # as pip does
    script = """
import array, os
os.access("/begin", os.F_OK)
from mylib._kernels import axpy
axpy(2, array.array("f", [1]), array.array("f", [1]))
assert axpy.info()[0]["variants"][-1]["launches"] == 1
"""
    env = native.environment(native.build("standin"), standin=True, sanitize=False)
    env |= {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "", "CUBINET_DEVICE": "cuda"}
    trace = ["strace", "-f", "-e", "trace=%file,flock,fcntl,ftruncate", "-o", tmp_path / "trace"]
    if run(*trace, "true", check=False).returncode:
        pytest.skip("strace may not trace here")
    script = script.replace("assert axpy", 'os.access("/end", os.F_OK)\nassert axpy')
    run(*trace, sys.executable, "-S", "-c", script, env=env)
    text = (tmp_path / "trace").read_text().partition('"/begin"')[2].partition('"/end"')[0]
    reads = {"open", "openat", "stat", "lstat", "newfstatat", "statx", "access", "faccessat"}
    assert set(re.findall(r"^\d+ +(\w+)\(", text, re.M)) <= reads | {"fcntl", "getcwd"}
    assert not re.search("O_WRONLY|O_RDWR|O_CREAT|F_SETLK|F_OFD_SETLK", text)
    opened = re.findall(r'open\w*\((?:\w+, )?"([^"]*)".* = \d+$', text, re.M)
    assert 0 < len([path for path in opened if path.startswith(str(site))]) <= 20
    assert len(opened) <= 50


def test_the_kernel_and_its_stub_carry_the_docstring(site):
    script = "import json, mylib._kernels as k; print(json.dumps(k.axpy.__doc__))"
    doc = json.loads(run(sys.executable, "-S", "-c", script, cwd=site).stdout)
    assert doc == projects.DOCSTRING
    stub = ast.parse((site / "mylib/_kernels/__init__.pyi").read_bytes())
    assert stub.body[-1].value.value.startswith(projects.DOCSTRING + "\n\nCompiled for:")


def test_mypy_accepts_the_stub_and_checks_calls(site, tmp_path):
    (site / "user.py").write_text(
        "from mylib._kernels import axpy, cuda\n"
        "axpy(2, [1], y=[2], stream=0)\n"
        "axpy[1, (2, 3)](2, [1], [2])\n"
        "axpy.forall(3)(2, [1], [2])\n"
        "cuda.preload(axpy)\n"
        "axpy('two', [1], [2])\n"
        "axpy(2, [1])\n"
    )
    command = "-m", "mypy", "--strict", "--no-site-packages", "--ignore-missing-imports", "user.py"
    said = run(sys.executable, *command, cwd=site, check=False).stdout
    errors = re.findall(r"^(\S+:\d+): error:.*\[(.*)\]$", said, re.M)
    assert [error for error in errors if "_runtime" not in error[0]] == [
        ("user.py:6", "arg-type"),
        ("user.py:7", "call-arg"),
    ]
