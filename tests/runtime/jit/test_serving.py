"""A wheel serves a program that still imports `numba.cuda`, and only where it has that kernel."""

import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from cubinet._packaging import embedding, startup
from cubinet._run import command as run_command
from support.compiling import build_module, compile_source

LIBRARY = """
import os
import numpy as np
import cubinet
from numba import cuda, njit
SCALE = float(os.environ.get("SAMPLE_SCALE", 2))
TABLES = (np.array([10.0]),)

@njit
def scaled(value):
    return value * SCALE
@cuda.jit("f8(f8)", device=True)
def shifted(value):
    return value + TABLES[0][0]
TABLES[0][0] = 20.0

@cubinet.export("(f8[::1],)")
@cuda.jit
def lazy(x):
    x[cuda.grid(1)] = shifted(scaled(x[cuda.grid(1)]))
@cubinet.export("(f8[::1],)")
@cuda.jit
def later(x):
    x[0] = scaled(1.0)
@cuda.jit("(f8[:], i4)", lto=True)
def eager(x, n):
    x[0] = n + TABLES[0][0]
TABLES[0][0] = 30.0
"""
OTHER = """
@cubinet.export("(f8[::1],)")
@cuda.jit
def negate(x):
    x[0] = -x[0]
"""
PRELUDE = """
import site, sys, warnings
import numpy as np
vars(np).setdefault("row_stack", np.vstack)
for folder in sys.argv[1:]:
    site.addsitedir(folder)
def refusal(launch, *args):
    try:
        launch(*args)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
x = np.ones(2)
"""


def install(source, folder, name, architectures, settings):
    """As a wheel would be, with the source of its kernels as the module `<name>_source`."""
    site = build_module(source, folder, architectures, f"{name}.compiled", settings)
    for path in site.glob("*/compiled/_startup/*"):
        path.rename(site / path.name)
    (site / name / "__init__.py").write_text("")
    (site / f"{name}_source.py").write_bytes((folder / "device_code.py").read_bytes())
    return site


@pytest.fixture(scope="session")
def sites(build_once):
    def make(folder):
        return [
            install(LIBRARY, folder / "one", "one", "cpu", "replace_jit = true"),
            install(OTHER, folder / "two", "two", "cpu", ""),
        ]

    return build_once("serving", make)


@pytest.fixture
def run(sites):
    def run(script, sites=sites, **variables):
        env = os.environ | {"CUBINET_DEVICE": "cpu", "CUBINET_NO_JIT": "1"} | variables
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *sites]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_installing_is_enough_and_no_compiler_is_loaded(run):
    run("""
        assert not [n for n in sys.modules if n.startswith(("one", "numba", "_cubinet"))]
        from numba import cuda
        import one_source as lib
        lib.lazy[1, 2](x)
        assert x.tolist() == [12, 12]
        lib.eager[1, 1](x, 5)
        assert x[0] == 25
        lib.lazy.forall(1, 1)(x)
        assert x[0] == 60
        cuda.is_available()
        loaded = open("/proc/self/maps").read()
        assert not [name for name in ("libnvvm", "libnvrtc", "libnvJitLink") if name in loaded]
        import one.compiled
        one.compiled.lazy[1, 1](x)
        assert x[0] == 130
    """)


def test_cubinet_run_compiles_what_the_wheel_lacks_unless_the_jit_is_refused(run):
    script = """
        from numba import cuda
        import one_source as lib
        plain = cuda.jit(lib.lazy.py_func)  # an exported kernel goes by its own signatures there
        plain[1, 2](x)
        print(x[0], refusal(plain[1, 1], x.astype("f4")))
    """
    under_run = run_command.environment() | {"CUBINET_DEVICE": "cpu"}
    assert run(script, **under_run | {"CUBINET_NO_JIT": "0"}) == "12.0 None\n"
    said = run(script, **under_run | {"CUBINET_NO_JIT": "1"})
    assert said.startswith("12.0 NoImageError: ") and "for other argument types" in said


def test_with_no_gpu_cubinet_run_passes_over_a_wheel_that_has_no_cpu_code(run, tmp_path):
    site = install(OTHER, tmp_path, "three", "compute_80", "replace_jit = true")
    script = """
        import three_source as lib
        print(refusal(lib.cuda.jit(lib.negate.py_func)[1, 1], x), x[0])
    """
    under_run = run_command.environment() | {"CUBINET_DEVICE": "", "CUDA_VISIBLE_DEVICES": ""}
    assert run(script, [site], **under_run | {"CUBINET_NO_JIT": "0"}) == "None -1.0\n"
    assert "has it, but not for the CPU" in run(
        script, [site], **under_run | {"CUBINET_NO_JIT": "1"}
    )


def test_a_miss_says_what_differed(run):
    said = run("""
        from numba import cuda
        import one_source as lib, two_source
        for args in (), (x, x):
            assert refusal(lib.lazy[1, 1], *args).startswith("TypeError: Signature mismatch")
        print(refusal(lib.lazy[1, 1], x.astype("f4")))
        print(refusal(lib.lazy[1, 1], np.ones(4)[::2]))
        print(refusal(cuda.jit(lib.lazy.py_func, fastmath=True)[1, 1], x))
        print(refusal(two_source.negate[1, 1], x))
        lib.scaled = cuda.jit(lambda value: value)
        print(refusal(lib.lazy[1, 1], x))
        lib.scaled = object()
        print(refusal(lib.lazy[1, 1], x))
    """).splitlines()
    assert all(line.startswith("NoImageError: ") and "CUBINET_NO_JIT" in line for line in said)
    assert "one_source.lazy(array(float32, 1d, C))" in said[0]
    assert "argument 1 is array(float32, 1d, C), and was array(float64, 1d, C)" in said[0]
    assert "argument 1 is array(float64, 1d, A)" in said[1]
    assert "the option fastmath of lazy is new" in said[2]
    assert "one.compiled has no kernel of this name" in said[3]
    assert "'scaled' of lazy is <<lambda>>, and was <scaled>" in said[4]
    assert "'scaled' of lazy is an object of the class object" in said[5]


def test_a_miss_warns_once_and_gets_helpers_as_the_jit_would_have_left_them(run):
    script = """
        from cubinet._frontends.numba_cuda.patches import compiling_for
        import one_source as lib
        from numba.cuda import codegen, dispatcher
        codegen.CUDACodeLibrary._ensure_cc = lambda self, cc: (9, 0)
        dispatcher._Kernel.bind = lambda self: None
        lib.lazy[1, 1](x)
        lib.SCALE = 7.0
        with compiling_for((9, 0)), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            later = [lib.later.compile("(f8[::1],)") for _ in range(2)][0].inspect_asm((9, 0))
            other = lib.cuda.jit("(f8[::1],)")(lambda x: x.fill(lib.shifted(0))).inspect_asm()
        assert str(np.float64(2).view("i8")) in later and str(np.float64(7).view("i8")) not in later
        assert str(np.float64(10).view("i8")) in str(other)
        print(*(w.message for w in caught if "compiled by" in str(w.message)), sep="\\n")
    """
    first, _ = run(script, CUBINET_NO_JIT="0").splitlines()
    assert "later" in first and "the values that scaled uses have changed" in first


# A wheel that has every kernel, and a JIT that needs no GPU. `frozen` gives a miss's constants.
ANY_KERNEL = """
import re, one.compiled
from cubinet._frontends.numba_cuda.patches import compiling_for
from numba import cuda
from numba.cuda import codegen, dispatcher
from numba.cuda.extending import intrinsic, overload, register_jitable
from one.compiled._runtime.jit import serving
codegen.CUDACodeLibrary._ensure_cc = lambda self, cc: (9, 0)
dispatcher._Kernel.bind = lambda self: None
entry = one.compiled.lazy._entry
serving.Wheel._find = lambda *_: (entry, entry["signatures"][0])
def frozen(function, signature="(i8[::1],)"):
    with compiling_for((9, 0)):
        kernel = cuda.jit(function).compile(signature)
        if isinstance(kernel, dispatcher._Kernel):
            return sorted(set(map(int, re.findall(r", (\\d{4});", kernel.inspect_asm((9, 0))))))
    return "served"
G = 1111
"""
HELPERS = {
    "jitable": "f = register_jitable(lambda a: G)",
    "overload": "def f(a): pass\noverload(f)(lambda a: lambda a: G)",
    "behind an overload": (
        "g = cuda.jit(lambda: G)\ndef f(a): pass\noverload(f)(lambda a: lambda a: g())"
    ),
    "intrinsic at a signature": (
        "code = lambda context, *_: context.get_constant(cuda.types.int64, G)\n"
        "g = intrinsic(lambda _: (cuda.types.int64(), code))\n"
        "f = cuda.jit('i8(i8)', device=True)(lambda a: g())"
    ),
}


@pytest.mark.parametrize("helper", HELPERS)
def test_a_miss_gets_the_old_values_through_an_extension_too(run, helper):
    script = """
def use(x): x[0] = f(x[0])
print(frozen(use))
G = 2222
print(frozen(use))
"""
    assert run(ANY_KERNEL + HELPERS[helper] + script, CUBINET_NO_JIT="0") == "served\n[1111]\n"


def test_skipped_compilations_are_made_up_for_in_their_order(run):
    script = """
H = 3333
f, g = cuda.jit(lambda: G), cuda.jit(lambda: H)
def only_f(x): x[0] = f()
def only_g(x): x[0] = g()
frozen(only_f)
G = 2222
both = cuda.jit("i8()", device=True)(lambda: f() + g())
H = 4444
print(frozen(only_g), frozen(only_f))
"""
    assert run(ANY_KERNEL + script, CUBINET_NO_JIT="0") == "[3333] [1111]\n"


def test_a_signature_that_is_asked_for_its_result_comes_after_what_was_skipped(run):
    script = """
f = cuda.jit(lambda: G)
def use(x): x[0] = f()
frozen(use)
G = 2222
with compiling_for((9, 0)):  # as @vectorize does
    cuda.jit("()", device=True)(lambda: f()).overloads[()].signature
print(frozen(use))
"""
    assert run(ANY_KERNEL + script, CUBINET_NO_JIT="0") == "[1111]\n"


@pytest.mark.parametrize(
    "meanwhile", ["frozen(use, '(i4[::1],)')", "cuda.jit('i8(i4)', device=True)(lambda a: f(a))"]
)
def test_a_helper_keeps_a_changed_value_after_it_is_changed_back(run, meanwhile):
    script = f"""
f = cuda.jit(lambda a: G)
def use(x): x[0] = f(x[0])
frozen(use)
G = 2222
{meanwhile}
G = 1111
print(frozen(use, "(i4[::1],)"))
"""
    assert run(ANY_KERNEL + script, CUBINET_NO_JIT="0") == "[2222]\n"


def test_another_value_is_another_kernel(run):
    script = "import one_source as lib; print(refusal(lib.lazy[1, 1], x))"
    assert "'SCALE' of scaled is 3.0, and was 2.0" in run(script, SAMPLE_SCALE="3")


def test_several_wheels_serve_at_once_and_source_matches_across_pythons(run):
    run("""
        from numba import cuda
        import two.compiled, one_source, two_source
        two.compiled.cuda.replace_jit()
        two.compiled.cuda.replace_jit()
        from two.compiled._runtime.jit import content_code
        content_code.MAGIC_NUMBER = b"another Python"
        two_source.negate[1, 1](x)
        one_source.lazy[1, 1](x)
        assert x.tolist() == [8, 1]
    """)


def test_a_wheel_knows_the_values_that_an_overload_had_for_another(run):
    said = run("""
        from numba import cuda
        from numba.cuda.extending import register_jitable
        from one.compiled._runtime.jit import content as first
        from two.compiled._runtime.jit import content as second
        G = 1
        helper = register_jitable(lambda: G)
        first.describe(cuda.jit(lambda x: x.fill(helper())))
        G = 2
        print(refusal(second.describe, cuda.jit(lambda x: x.fill(-helper()))))
    """)
    assert said.startswith("ChangedError")


@pytest.mark.parametrize("early", ["", "from numba import cuda"])
def test_two_wheels_start_whenever_their_folders_are_added(run, sites, tmp_path, early):
    shutil.copytree(sites[1], tmp_path, dirs_exist_ok=True)
    for name, contents in startup.files("two.compiled", embedding.runtime_directory()).items():
        (tmp_path / os.path.basename(name)).write_bytes(contents)
    script = f"""
        {early}
        for folder in {[str(sites[0]), str(tmp_path)]} * 2:
            site.addsitedir(folder)
        import one_source, two_source
        two_source.negate[1, 1](x)
        one_source.lazy[1, 1](x)
        assert x.tolist() == [8, 1] and "one" not in sys.modules
    """
    run(script, sites=[])


def test_it_can_be_turned_off(run):
    script = """
        from numba import cuda
        import two.compiled
        two.compiled.cuda.replace_jit()
        assert "_cubinet_jit_hook" not in sys.modules
    """
    run(script, CUBINET_REPLACE_JIT="0")


def test_it_steps_aside_under_an_unknown_numba(run):
    said = run("""
        import numba_cuda
        numba_cuda.__version__ = "9.0.0"
        with warnings.catch_warnings(record=True) as caught:
            from numba import cuda
        assert not hasattr(cuda.dispatcher, "_cubinet_deferral")
        print(*(warning.message for warning in caught))
    """)
    assert "does not know numba-cuda 9.0.0" in said


@pytest.mark.gpu
def test_on_a_gpu_hits_and_misses_give_the_jits_results(run, tmp_path):
    site = install(LIBRARY, tmp_path, "one", "sm_80 sm_90 sm_100 sm_120", "replace_jit = true")
    script = """
        from numba import cuda
        import one_source as lib
        assert cuda.is_available()
        with warnings.catch_warnings(record=True) as caught:
            for dtype in "f8", "f4":
                y = cuda.to_device(np.ones(2, dtype))
                lib.lazy[1, 2](y), lib.lazy.forall(1, 1)(y), lib.lazy.specialize(y)[1, 1](y)
                print(y.copy_to_host())
            lib.eager[1, 1](x, 5)
            lib.SCALE = 7.0
            lib.later[1, 1](x[1:])
        print(x, sum("compiled by Numba" in str(warning.message) for warning in caught))
    """
    unset = {"CUBINET_DEVICE": "", "CUBINET_NO_JIT": ""}
    served, jit = (run(script, [site], **unset, CUBINET_REPLACE_JIT=on).split() for on in "10")
    assert served[:-1] == jit[:-1]
    assert (served[-1], jit[-1]) == ("2", "0")


def test_a_build_warns_of_kernels_that_it_can_never_serve(tmp_path):
    source = """
        import os
        @cuda.jit("(f8[::1],)")
        def aliasing(x):
            alias = os
            x[0] = alias.R_OK
        @cuda.jit("(f8[::1],)", link=["own.cu"])
        def linking(x):
            x[0] = 1
    """
    (tmp_path / "own.cu").write_text("__device__ int unused;")
    module = compile_source(source, tmp_path, settings="replace_jit = true")
    said = " ".join(advice.message for advice in module.advice)
    assert "leave aliasing to Numba's JIT: 'os' of aliasing is the module os" in said
    assert "leave linking to Numba's JIT: it links own.cu" in said
    assert not any("serves" in k["signatures"][0] for k in module.manifest["kernels"].values())
