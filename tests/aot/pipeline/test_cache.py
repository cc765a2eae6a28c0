"""The cache saves work, never gives a stale image, and never fails a build."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cubinet._model.architectures import Architecture
from cubinet._model.bundle import pack
from cubinet._model.program import Program
from cubinet._support import cuda_paths
from cubinet._support.cache import Cache
from cubinet._targets.cuda.images import cache_key
from support.compiling import compile_project, write_project

# Each kernel depends on the number 1111 in a way of its own.
HELPERS = """
from numba import cuda, njit
import numpy as np, enum, collections
LIMIT = 1111
@cuda.jit(device=True)
def device():
    return 1111
@njit
def shared_with_cpu():
    return LIMIT
@cuda.jit(device=True)
def indirect():
    return shared_with_cpu()
class Level(enum.IntEnum):
    TOP = 1111
SIZES = collections.namedtuple("Sizes", "a b")(0, 1111)
TABLE = np.zeros(5000)
TABLE[2500] = 1111
ROW = np.dtype([("pad", "u1", (1111,)), ("value", "u1")])
"""
KERNELS = """
import os, pathlib, helpers
from numba.extending import register_jitable
HERE = pathlib.Path(__file__).parent
GLOBAL = 1111
FROM_DATA = int((HERE / "data.txt").read_text())
FROM_ENVIRONMENT = int(os.environ["SAMPLE_VALUE"])
OUT = "(f8[::1],)"

@cuda.jit(OUT)
def body(x): x[0] = 1111
@cuda.jit(OUT)
def a_global(x): x[0] = GLOBAL
@cuda.jit(OUT)
def data_file(x): x[0] = FROM_DATA
@cuda.jit(OUT)
def environment(x): x[0] = FROM_ENVIRONMENT
@cuda.jit(OUT)
def attribute(x): x[0] = helpers.LIMIT
@cuda.jit(OUT)
def aliased_module(x):
    alias = helpers
    x[0] = alias.LIMIT
@cuda.jit(OUT)
def helper(x): x[0] = helpers.device()
@cuda.jit(OUT)
def helper_of_helper(x): x[0] = helpers.indirect()
@cuda.jit(OUT)
def enum_member(x): x[0] = helpers.Level.TOP.value
@cuda.jit(OUT)
def named_tuple(x): x[0] = helpers.SIZES.b
@cuda.jit(OUT)
def array_contents(x): x[0] = helpers.TABLE[cuda.grid(1)]
@cuda.jit(OUT)
def inner_function(x):
    def inner(): return GLOBAL
    x[0] = inner()
@cubinet.export(OUT)
@cuda.jit
def default(x, value=1111): x[0] = value
@cuda.jit(OUT, launch_bounds=1111 // 5)
def option(x): x[0] = 1
@cubinet.export((numba_type := __import__("numba").from_dtype(helpers.ROW)[::1],))
@cuda.jit
def record(x): x[1].value = 1
def make(value):
    @cuda.jit(OUT)
    def closure(x): x[0] = value
    return closure
closure = make(1111)
from_cpp = cuda.declare_device("from_cpp", "f8()", link="own.cu", abi="c")
@cuda.jit(OUT)
def linked(x): x[0] = from_cpp()
from_header = cuda.declare_device("from_header", "f8()", link="includes.cu", abi="c")
@cuda.jit(OUT)
def header(x): x[0] = from_header()
"""
FILES = {
    "helpers.py": HELPERS,
    "data.txt": "1111",
    "own.cu": 'extern "C" __device__ double from_cpp() { return 1111; }',
    "includes.cu": '#include "value.h"\nextern "C" __device__ double from_header() { return V; }',
    "value.h": "#define V 1111",
}
EXTENDED = """
from numba.cuda.extending import overload_method
@overload_method(types.Array, "answer", target="cuda")
def _(array):
    return lambda array: 1111
@cuda.jit("(f8[::1],)")
def extension(x): x[0] = x.answer()
"""
SMALL = """
@cuda.jit(device=True)
def twice(value):
    return 2 * value
@cuda.jit("(f4[::1],)")
def one(x):
    x[cuda.grid(1)] = math.sqrt(np.float32(1))
@cuda.jit("(f4[::1],)")
def two(x):
    x[0] = twice(x[cuda.threadIdx.x])
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def images(module):
    return {
        name: kernel["signatures"][0]["variants"][-1]["images"][0]["sha256"]
        for name, kernel in module.manifest["kernels"].items()
    }


def build_counting(project):
    """The bundle, and how many signatures went through the front end and a target."""
    steps = []
    module = compile_project(project, progress=lambda *step: steps.append(step))
    typed = [done for stage, done, _ in steps if stage == "Typing"]
    compiled = sum(stage == "Compiling" for stage, _, _ in steps)
    return pack(module.manifest, module.code), max(len(typed) - 1, 0), compiled


@pytest.mark.parametrize("source", [KERNELS, EXTENDED], ids=["ordinary", "extended"])
def test_every_kind_of_change_reaches_the_image(source, tmp_path, monkeypatch):
    def build(number):
        monkeypatch.setenv("SAMPLE_VALUE", number)
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        project = write_project(source.replace("1111", number), tmp_path / "project", "compute_80")
        for name, text in FILES.items():
            (project / name).write_text(text.replace("1111", number))
        for path in project.iterdir():  # the same time and length, as after a quick edit
            os.utime(path, (0, 0))
        module = compile_project(project)
        if source is KERNELS:  # so CMake, too, sees each change of a file
            assert {str(project / name) for name in FILES} <= {*module.dependencies}
        return images(module)

    before, after = build("1111"), build("2222")
    assert [name for name in before if before[name] == after[name]] == []


def test_only_what_changed_is_compiled(tmp_path):
    project = write_project(SMALL, tmp_path / "project", settings="optimize = false")
    bundle, *work = build_counting(project)
    assert work == [2, 2]
    assert build_counting(project) == (bundle, 0, 0)
    edited = SMALL.replace("return 2 * value", "value += 1\n    return value")
    write_project(edited, project, settings="optimize = false")
    assert build_counting(project)[1:] == (1, 1)
    write_project(edited, project, "sm_90 sm_100", settings="optimize = false")
    assert build_counting(project)[1:] == (0, 2)


def test_the_optimiser_runs_only_on_new_ir(tmp_path):
    def optimised(source):
        steps = []
        project = write_project(source, tmp_path / "project", "compute_80")
        compile_project(project, progress=lambda stage, *_: steps.append(stage))
        return steps.count("Optimising")

    edited = SMALL.replace("2 * value", "3 * value")
    assert [*map(optimised, [SMALL, SMALL, edited])] == [2, 0, 1]


def test_cached_variants_take_the_headers_of_their_own_project(tmp_path):
    source = KERNELS[KERNELS.index("from_header =") :].replace("OUT", '"(f8[::1],)"')

    def build(number):
        project = write_project(source, tmp_path / number, "compute_80")
        for name in ("includes.cu", "value.h"):
            (project / name).write_text(FILES[name].replace("1111", number))
        return images(compile_project(project))

    assert build("1111") != build("2222")


def test_a_helper_with_many_call_paths_is_read_once(tmp_path):
    """The dead branch keeps these 2**30 paths from the compiler, but not from the key."""
    source = "@cuda.jit\ndef a0(): pass\n@cuda.jit\ndef b0(): pass\n"
    for level in range(30):
        for name in "ab":
            source += f"@cuda.jit\ndef {name}{level + 1}(): a{level}(); b{level}()\n"
    source += 'ON = False\n@cuda.jit("()")\ndef top():\n    if ON: a30()\n'
    project = write_project(source, tmp_path / "project", settings="optimize = false")
    assert [build_counting(project)[1] for _ in ("cold", "warm")] == [1, 0]


def test_line_numbers_count_where_they_are_compiled_in(tmp_path):
    source = '@cuda.jit("(f4[::1],)", lineinfo=True)\ndef located(x):\n    x[0] = 1\n'
    before = images(compile_project(write_project(source, tmp_path / "project")))
    assert before != images(compile_project(write_project("\n\n" + source, tmp_path / "project")))


def test_a_killed_build_and_two_at_once_leave_it_sound(tmp_path, cache, monkeypatch):
    project = write_project(SMALL, tmp_path / "project", "sm_80 sm_90")

    def start(out):
        command = [sys.executable, "-m", "cubinet", "compile", project, "--out", tmp_path / out]
        return subprocess.Popen(command, start_new_session=True)

    with start("killed") as killed:
        while not cache.exists():
            with pytest.raises(subprocess.TimeoutExpired):
                killed.wait(0.01)
        os.killpg(killed.pid, signal.SIGKILL)
    assert [build.wait() for build in (start("a"), start("b"))] == [0, 0]
    a, b = ({p.name: p.read_bytes() for p in (tmp_path / out / "sample").iterdir()} for out in "ab")
    assert a == b
    monkeypatch.setenv("CUBINET_CACHE_DIR", os.devnull)
    assert {*compile_project(project).code.values()} < {*a.values()}


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-2] + b"x."])
def test_a_damaged_entry_is_made_again(cache, damage):
    store = Cache(cache)
    store.put("key", "value")
    (entry,) = filter(Path.is_file, cache.rglob("*"))
    entry.write_bytes(damage(entry.read_bytes()))
    assert store.get("key") is None
    assert store.fetch("key", lambda: "again") == store.get("key") == "again"


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_costs_only_time(cache, monkeypatch, code):
    store = Cache(cache)
    store.put("old", 1)

    def refuse(path, data):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert (store.fetch("new", lambda: 2), store.get("old")) == (2, 1)
    assert len([*filter(Path.is_file, cache.rglob("*"))]) == 1


def test_a_user_with_no_home_builds_without_it(monkeypatch):
    monkeypatch.setenv("CUBINET_CACHE_DIR", "~nobody-of-this-name/cache")
    assert Cache.open({}).fetch("key", lambda: 1) == 1


def test_another_device_runtime_library_is_another_key(monkeypatch):
    def key(library):
        monkeypatch.setattr(cuda_paths, "cudadevrt", lambda: library)
        return cache_key(Program("entry", (), cooperative=True), Architecture("sm", 80))

    assert key(b"one") == key(b"one") != key(b"other")


def test_other_tools_do_not_share_entries():
    Cache.open({"nvvm": "12.9.86"}).put("key", "value")
    assert Cache.open({"nvvm": "12.9.86"}).get("key") == "value"
    assert Cache.open({"nvvm": "12.9.41"}).get("key") is None


def test_a_folder_of_the_project_named_cuda_is_not_taken_for_nvidias(tmp_path):
    source = 'from cuda.own import answer\n@cuda.jit("(f8[::1],)")\ndef k(x): x[0] = answer()\n'

    def build(number):
        project = write_project(source, tmp_path / "project", "compute_80")
        (project / "cuda").mkdir(exist_ok=True)
        helper = f"from numba import cuda\n@cuda.jit\ndef answer(): return {number}\n"
        (project / "cuda" / "own.py").write_text(helper)
        module = compile_project(project)
        assert "cuda/own.py" in module.manifest["sources"]
        return images(module)

    assert build(1) != build(2)


def test_values_are_frozen_at_the_decorator_however_deep_they_lie(tmp_path):
    source = """
        import collections, types as kinds
        DEEP = (0, collections.namedtuple("Tables", "w")((np.ones(1),)))
        ROWS = (np.ones(1, [("a", "f8")]),)
        config, old = kinds.ModuleType("config"), kinds.ModuleType("old")
        config.N = old.N = 1.0
        @cuda.jit("(f8[::1],)")
        def k(x):
            alias = config
            x[0], x[1], x[2], x[3] = DEEP[1].w[0][0], ROWS[0][0].a, alias.N, old.N
    """
    change = "    DEEP[1].w[0][0] = ROWS[0][0] = config.N = 2.0; old = config\n"
    first, second = (
        images(compile_project(write_project(text, tmp_path / name, "compute_80")))
        for name, text in (("a", source), ("b", source + change))
    )
    assert first == second


def test_values_that_an_extension_of_numba_reads_are_frozen_too(tmp_path):
    source = """
        from numba.cuda import extending, types as kinds
        A, B, TABLE, calls = 1.0, 1.0, np.ones(1), 0
        def plain(): pass
        @extending.overload(plain)
        def _():
            global calls
            calls += 1
            return lambda: A
        @extending.intrinsic
        def emitted(_):
            return kinds.float64(), lambda context, *_: context.get_constant(kinds.float64, B)
        @extending.overload_method(kinds.Array, "first")
        def _(array):
            return lambda array: TABLE[0]
        @cuda.jit("(f8[::1],)")
        def k(x):
            x[0], x[1], x[2] = plain(), emitted(), x.first()
    """
    change = "    A = B = TABLE[0] = 2.0\n"
    first, second = (
        images(compile_project(write_project(text, tmp_path / name, "compute_80")))
        for name, text in (("a", source), ("b", source + change))
    )
    assert first == second
