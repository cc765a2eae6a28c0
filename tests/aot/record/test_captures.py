"""From kernels that no name reaches to a module, with neither their library nor Numba."""

import codecs
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

from cubinet._model import bundle, capture
from cubinet._record import session
from cubinet._support.errors import BuildError
from support.compiling import compile_project, link_module
from support.discovering import write_files

HERE = Path(__file__).parent
SAMPLE = HERE / "format-1"  # stands for the captures in the field, so it never changes
JOBS = ["closures", "generated", "ufunc", "declared", "linked"]


def run(directory, *command, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, command)],
        cwd=directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result


def record(project, *jobs, **environment):
    if not project.exists():
        shutil.copytree(HERE / "nameless", project)
    command = ["record", "--capture", "kept/", "--", sys.executable, "workload.py", *jobs]
    environment.setdefault("CUBINET_DEVICE", "cpu")  # CUDA does not survive a fork
    return run(project, "-m", "cubinet", *command, **environment)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def project_of(captures, directory, architectures="cpu", settings=""):
    shutil.copytree(captures, directory / "kept")
    (directory / "pyproject.toml").write_text(
        '[project]\nname = "campus"\nversion = "1"\n'
        f'[tool.cubinet]\narchitectures = "{architectures}"\n'
        f'[tool.cubinet.modules.campus]\ncaptures = ["kept"]\n{settings}'
    )
    return directory


def stems(module):
    return sorted(name.rpartition("_")[0] for name in module.manifest["kernels"])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    project = tmp_path_factory.mktemp("captured") / "first"
    return project, record(project, *JOBS, NUMBA_ENABLE_CUDASIM="1").stderr


def test_every_kernel_is_stored_and_the_folder_is_added(recorded):
    project, report = recorded
    names = sorted(name.partition("-")[0] for name in contents(project / "kept"))
    assert names == ["checked", "foreign", "power", "step", "step", "step", "vectorized_twice"]
    modules = tomllib.loads((project / "pyproject.toml").read_text())["tool"]["cubinet"]["modules"]
    assert modules == {"campus_kernels": {"captures": ["kept"]}}
    assert "kept holds 7 captures, 7 of them new" in report
    assert "add `replace_jit = true`" in report


def test_a_capture_holds_no_path_of_the_machine(recorded):
    for text in contents(recorded[0] / "kept").values():
        for path in recorded[0].parent, sys.prefix, sys.base_prefix + "/lib", "site-packages":
            assert os.fsencode(path) not in text


def test_order_folder_process_and_kills_change_no_byte(recorded, tmp_path):
    project = tmp_path / "an öther"
    jobs = ["ranks", *(job for job in reversed(JOBS) if job != "generated")]
    record(project, *jobs, CUBINET_CACHE_DIR=str(tmp_path / "cache"), PYTHONHASHSEED="7")
    assert contents(project / "kept") == contents(recorded[0] / "kept")


CALLS = """
import numpy as np, campus
def results(stem, *arguments):
    found = []
    for name in dir(campus):
        if name.startswith(stem):
            x = np.full(1, 2.0)
            getattr(campus, name)[1, 1](x, *arguments)
            found.append(x[0])
    return sorted(found)
assert results("step_", np.zeros(1)) == [4, 6] and results("power_") == [8]
"""


@pytest.mark.parametrize("origin", ["now", "format 1"])
def test_captures_alone_build_for_any_architecture(recorded, tmp_path, origin):
    from cubinet._targets.cuda import compilers

    oldest = f"sm_{min(compilers.toolkit().architectures)}"
    captures = recorded[0] / "kept" if origin == "now" else SAMPLE
    module = compile_project(project_of(captures, tmp_path, f"{oldest} cpu"))
    assert stems(module) == ["checked", "foreign", "power", "step", "step", "vectorized_twice"]
    for name, kernel in module.manifest["kernels"].items():
        for signature in kernel["signatures"]:
            held = [image["architecture"] for image in signature["variants"][-1]["images"]]
            assert held == ([oldest] if name.startswith("foreign") else [oldest, "cpu"]), name
            assert name.startswith("foreign") or signature["serves"]["content"]
    assert any("has no cpu image" in note.message for note in module.advice)
    assert sorted(module.manifest["sources"]) == sorted(f"kept/{n}" for n in contents(captures))
    assert str(tmp_path / "kept") in module.dependencies
    run(link_module(module, tmp_path), "-c", CALLS)


def test_stored_captures_still_serve_the_same_kernels(recorded):
    def served(folder):
        kernels = (capture.read(path)[0].kernel for path in folder.glob("step-*"))
        return sorted(
            (k.signatures[0].serves["content"], k.signatures[0].serves["types"]) for k in kernels
        )

    assert served(SAMPLE) == served(recorded[0] / "kept") != []


@pytest.mark.parametrize(
    ("folder", "message"),
    [(".", "holds the project"), ("data", "not a capture"), ("data/a.json", "cannot write")],
)
def test_a_folder_that_will_not_do_stops_it_before_the_command(tmp_path, folder, message):
    write_files(tmp_path, {"pyproject.toml": "", "data/a.json": "{}"})
    with pytest.raises(BuildError, match=message):
        session.record(tmp_path, ["touch", str(tmp_path / "ran")], None, folder)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def small(tmp_path):
    """A project with one capture, and that file."""
    project = project_of(SAMPLE, tmp_path)
    for path in (project / "kept").glob("[!p]*"):
        path.unlink()
    return project, next((project / "kept").iterdir())


def test_the_build_imports_no_numba(small, tmp_path):
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked" / "numba.py").write_text("raise SystemExit('Numba was imported')")
    search_path = os.pathsep.join([str(tmp_path / "blocked"), *sys.path])
    run(small[0], "-m", "cubinet", "compile", "--out", "out", PYTHONPATH=search_path)
    assert list((small[0] / "out" / "campus").glob("power_*.cpu.o"))


def test_line_ends_and_leftovers_change_nothing(small):
    project, path = small
    before = compile_project(project)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    for name in ".1f.partial", "._power.json", "README.md":
        (path.parent / name).write_text("{")
    after = compile_project(project)
    assert bundle.pack(after.manifest, after.code) == bundle.pack(before.manifest, before.code)


def test_of_two_captures_of_one_kernel_the_newer_is_built(small):
    project, path = small
    document = json.loads(path.read_text())
    document["capture"]["kernel"]["line"] = 1000
    document["capture"]["tools"]["cubinet"] = "0.10.0"
    (path.parent / "another run").mkdir()
    (path.parent / "another run" / "moved.json").write_text(sealed(document))
    (kernel,) = compile_project(project).manifest["kernels"].values()
    assert (len(kernel["signatures"]), kernel["line"]) == (1, 1000)


def test_captures_join_the_kernels_of_sources(small):
    project, _ = small
    (project / "own.py").write_text(
        'from numba import cuda\n@cuda.jit("(f8[::1],)")\ndef power(x): x[0] = 1'
    )
    with (project / "pyproject.toml").open("a") as file:
        file.write('sources = ["own.py"]')
    assert [name[:6] for name in compile_project(project).manifest["kernels"]] == [
        "power",
        "power_",
    ]


def sealed(document):
    return json.dumps(document | {"sha256": capture._checksum(document["capture"])})


def with_capture(text, **fields):
    document = json.loads(text)
    return sealed(document | {"capture": document["capture"] | fields})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:5000], "damaged: it is not JSON"),
        (lambda text: "", "damaged: it is not JSON"),
        (lambda text: text.replace("fmul", "fadd"), "does not match its checksum"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2, so a newer cubinet"),
        (lambda text: with_capture(text, novel=1), "key 'novel', so a newer cubinet"),
        (lambda text: with_capture(text, kernel=3), "damaged"),
        (lambda text: "[]", "not a capture"),
        (lambda text: "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_a_bad_file_is_named(small, change, message):
    project, path = small
    path.write_text(change(path.read_text()))
    with pytest.raises(BuildError, match=f"kept/{path.name}: .*{message}"):
        compile_project(project)


def test_recording_again_mends_a_damaged_file(small):
    path = small[1]
    stored, _ = capture.read(path)
    path = capture.write(stored, path.parent)
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert capture.write(stored, path.parent).read_bytes() == whole


def test_an_empty_or_missing_folder_is_an_error(small):
    project, path = small
    path.unlink()
    with pytest.raises(BuildError, match="kept holds no captures"):
        compile_project(project)
    path.parent.rmdir()
    with pytest.raises(BuildError, match="'kept', and there is no such folder"):
        compile_project(project)


def test_a_module_without_the_optimiser_needs_captures_without_it(small):
    project, path = small
    with (project / "pyproject.toml").open("a") as file:
        file.write("optimize = false")
    with pytest.raises(BuildError, match="recorded with the optimiser on"):
        compile_project(project)
    shutil.rmtree(path.parent)
    shutil.copy(HERE / "nameless" / "workload.py", project)
    record(project, "generated")
    (kernel,) = compile_project(project).manifest["kernels"].values()
    assert [variant["name"] for variant in kernel["signatures"][0]["variants"]] == ["general"]


def test_an_sdist_holds_captures_that_git_ignores(small):
    project, path = small
    (project / ".gitignore").write_text("kept/\n*.json\n")
    run(project, "-c", "from cubinet import backend; backend.build_sdist('dist')")
    with tarfile.open(next((project / "dist").iterdir())) as sdist:
        assert f"campus-1/kept/{path.name}" in sdist.getnames()


@pytest.mark.gpu
def test_a_gpu_gives_the_same_captures(recorded, tmp_path):
    record(tmp_path / "project", *JOBS, CUBINET_DEVICE="cuda")
    assert contents(tmp_path / "project" / "kept") == contents(recorded[0] / "kept")
