"""Plain `cubinet record` writes only entries that build the kernel that it saw."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cubinet._frontends.numba_cuda import patches
from cubinet._support.errors import BuildError
from support.compiling import compile_project


@pytest.fixture(scope="module", params=["compiler", "simulator"])
def recorded(request, tmp_path_factory):
    project = shutil.copytree(Path(__file__).parent / "traps", tmp_path_factory.mktemp("t") / "p")
    simulated = request.param == "simulator"
    variables = {
        "PYTHONPATH": os.pathsep.join(["src", *filter(None, [os.environ.get("PYTHONPATH")])]),
        "TRAPS_GRAVITY": "1.62",
        **({"NUMBA_ENABLE_CUDASIM": "1"} if simulated else {}),
    }
    command = [sys.executable, "-m", "cubinet", "record", "--", sys.executable, "use.py"]
    result = subprocess.run(
        command, cwd=project, env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    settings = tomllib.loads((project / "pyproject.toml").read_text())["tool"]["cubinet"]
    return SimpleNamespace(
        project=project,
        simulated=simulated,
        module=settings["modules"]["traps._kernels"],
        output=result.stdout,
        report=result.stderr.partition("Could not be named")[2],
    )


def test_only_true_entries_are_written_and_declared_signatures_stay(recorded):
    assert recorded.module["kernels"] == {
        "annotated": {
            "from": "traps:annotated",
            "signatures": ["(float32[::1])", "(float64[::1])"],
        },
        "exported": {"from": "traps:exported"},
        "fall": {"from": "traps:fall", "signatures": ["(float64[::1])"]},
        "idle": {"from": "traps:idle"},
        "sized_4": {"from": "traps:make_eager", "args": [4]},
    }


@pytest.mark.parametrize(
    ("kernel", "reason", "signature"),
    [
        ("power", "copy of the globals", "(float64[::1])"),
        ("reorder", "more than once, with another 'ORDER'", "(float64[::1])"),
        ("scaled_?", "another 'scale'", "(float64[::1])"),
        ("written", "other code", "(float64[::1])"),
        ("step", "no module holds it", "(float64[::1], Tuple([float32, int32[:, ::1]]))"),
    ],
)
def test_the_others_are_listed_with_their_signatures(recorded, kernel, reason, signature):
    assert re.search(rf": {kernel}: .*{reason}.*\n +{re.escape(signature)}\n", recorded.report)
    assert "cubinet record --capture DIR" in recorded.report


def test_a_ufunc_is_listed(recorded):
    assert recorded.simulated or "__vectorized_twice: Numba has written it" in recorded.report


def test_nothing_is_profiled_while_it_compiles_or_works_on(recorded):
    looks, profiled = recorded.output.split()
    assert int(looks) > (0 if recorded.simulated else 1)
    assert profiled == "False"


def test_a_build_that_would_freeze_other_values_fails(recorded, monkeypatch):
    assert recorded.module["recorded_values"]["fall"]["GRAVITY"] == "1.62"
    with pytest.raises(BuildError, match=r"GRAVITY was 1.62, and is now 9.81\n  pull: TABLE was"):
        compile_project(recorded.project)
    monkeypatch.setenv("TRAPS_GRAVITY", "1.62")
    source = recorded.project / "src" / "traps" / "__init__.py"
    source.write_text(source.read_text().replace("v[0] += GRAVITY", "v[0] -= ORDER * GRAVITY"))
    kernels = compile_project(recorded.project).manifest["kernels"]
    counts = {name: len(kernel["signatures"]) for name, kernel in kernels.items()}
    assert counts == {"annotated": 2, "exported": 1, "fall": 1, "idle": 2, "sized_4": 1}


def test_numpys_own_members_are_no_recorded_values():
    """Their names differ between releases, and a build may have another one than the recording."""
    patches.restore_row_stack()
    from numba import cuda

    from cubinet._frontends.numba_cuda import recorded_values

    kind = np.float32
    kernel = cuda.jit(lambda x: x.fill(kind(np.bool_(x[0]) * np.pi)))
    assert recorded_values.of(kernel) == {"kind": "float32"}


CALLS_F = "\nk = cuda.jit(lambda x: x.fill(f()))"
READS_G = "\nk = cuda.jit(lambda x: x.fill(G))"
# In each, `$` stands for the text of the recording, or for that of the build.
OTHER_VALUES = {
    "default": ("f = cuda.jit(lambda a=$: a)" + CALLS_F, "1", "2"),
    "dict": ("G = {'a': $}" + READS_G, "1", "2"),
    "set": ("G = {$}" + READS_G, "1", "2"),
    "slice": ("G = slice($)" + READS_G, "1", "2"),
    "libdevice": ("from numba.cuda.libdevice import $ as f" + CALLS_F, "floor", "ceil"),
    "namesake": ("$\nk = cuda.jit(lambda x: x.fill(exp(1)))", "from math import exp", "exp = abs"),
    "closures": (
        "a, b = ((lambda n: cuda.jit(lambda: n))(n) for n in ($))\nf = cuda.jit(lambda: a() - b())"
        + CALLS_F, "1, 2", "2, 1",
    ),
    **{
        f"copy of {name}": (
            f"import {name}\nf = cuda.jit(eval('lambda: G', dict(vars({name}), G=$)))" + CALLS_F,
            "1", "2",
        )
        for name in ("math", "numpy")
    },
    "nested callee": ("N = $\nG = ((cuda.jit(lambda: N),),)" + READS_G, "1", "2"),
    "overload": ("G = $\ndef f(): pass\noverload(f)(lambda: lambda: G)" + CALLS_F, "1", "2"),
    "register_jitable": ("G = {'a': $}\nf = register_jitable(lambda: G['a'])" + CALLS_F, "1", "2"),
    "intrinsic": ("G = $\nf = intrinsic(lambda context: G)" + CALLS_F, "1", "2"),
}  # fmt: skip


def kernel_of(text):
    patches.restore_row_stack()
    names = {"__name__": "sample"}
    imports = "from numba import cuda\n"
    imports += "from numba.cuda.extending import intrinsic, overload, register_jitable\n"
    exec(imports + text, names)
    return names["k"]


@pytest.mark.parametrize("case", OTHER_VALUES)
def test_every_kind_of_value_is_recorded(case):
    text, *fillings = OTHER_VALUES[case]
    seen, same, other = (kernel_of(text.replace("$", fillings[i])) for i in (0, 0, 1))
    from cubinet._frontends.numba_cuda import recorded_values

    recorded_values.check(same, recorded_values.of(seen))
    with pytest.raises(BuildError, match="would freeze other captured values"):
        recorded_values.check(other, recorded_values.of(seen))


@pytest.mark.parametrize(
    "text",
    [
        "f = cuda.jit(lambda: 1, fastmath=$)",
        "from cubinet_runtime.jit import content\nf = cuda.jit(lambda: 1, device=True)\n"
        "content.declare(f, (), cuda.types.int8 if $ else cuda.types.int64)",
    ],
)
def test_a_trial_compares_the_decorators_of_helpers(text):
    kernels = [kernel_of(text.replace("$", on) + CALLS_F) for on in ("True", "True", "False")]
    from cubinet._frontends.numba_cuda import recorded_values

    seen, same, other = map(recorded_values.code_of, kernels)
    assert seen == same != other


def test_the_state_of_python_itself_is_no_recorded_value():
    text = "import re, sys\ndef f(): return re.compile(sys.argv[0])\n"
    kernel = kernel_of(text + "overload(f)(lambda: lambda: 1)" + CALLS_F)
    from cubinet._frontends.numba_cuda import recorded_values

    assert recorded_values.of(kernel) == {"f": "<string>:f"}


@pytest.mark.parametrize(
    "text",
    [
        "seen = {}\ndef f(): seen[1] = 1\noverload(f)(lambda: lambda: 1)\nwork = f",
        "count = 0\ndef work():\n    global count\n    count += 1\nf = intrinsic(lambda c: work())",
        "def work(seen={}): seen[1] = 1\nf = intrinsic(lambda c: work())",
    ],
)
def test_the_books_of_an_extension_are_no_recorded_values(text):
    kernel = kernel_of(text + CALLS_F)
    from cubinet._frontends.numba_cuda import recorded_values

    before = recorded_values.of(kernel)
    kernel.py_func.__globals__["work"]()
    assert recorded_values.of(kernel) == before


def test_a_trial_ignores_the_order_of_a_set_of_flags():
    """It has another hash seed than the recording. Numbers that collide stand in for that."""
    text = "from numba import njit\nf = njit(lambda: 1, fastmath=$)" + CALLS_F
    kernels = [
        kernel_of(text.replace("$", flags)) for flags in ("set([0, 8])", "set([8, 0])", "{0}")
    ]
    from cubinet._frontends.numba_cuda import recorded_values

    seen, same, other = map(recorded_values.code_of, kernels)
    assert seen == same != other
