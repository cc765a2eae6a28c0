"""One signature of a live kernel compiles with no project and no GPU."""

import json
import subprocess
import sys

import pytest

from support.compiling import IMPORTS, compile_source

KERNEL = """
@cuda.jit("f4(f4[::1])", device=True)
def total(x):
    result = np.float32(0)
    for value in x:
        result += value
    return result

@cubinet.export("(f4[::1], f4[::1])", shapes={"out": "n"}, over="n")
@cuda.jit(lto=True)
def kernel(x, out):
    out[cuda.grid(1)] = total(x)
"""
# Numba's JIT needs a GPU to define `total`, so this program says which one it would have.
PROGRAM = f"""
import json
from cubinet._frontends.numba_cuda import patches
patches.restore_row_stack()
from cubinet._frontends.numba_cuda import running
from cubinet._model import architectures
from cubinet._pipeline.signature import compile_signature
{IMPORTS}
running.install()
with patches.compiling_for((8, 0)):
    exec({KERNEL!r})

def attempt(function, *kinds):
    try:
        return compile_signature(function, kinds, architectures.parse("sm_80 cpu")).manifest
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"

def state():
    return cuda.cgutils.get_item_pointer2, cuda.dispatcher.get_current_device, {{**total.overloads}}

before, vector = state(), types.float32[::1]
results = {{
    "compiled": attempt(kernel, vector, vector),
    "mistyped": attempt(cuda.jit(lambda x: x.absent), vector),
    "misdeclared": attempt(kernel, vector, types.float32[:, ::1]),
}}
print(json.dumps(results | {{"unchanged": state() == before}}))
"""


@pytest.fixture(scope="module")
def results():
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM]))


def test_it_gives_what_a_build_gives(results, tmp_path):
    built = compile_source(KERNEL, tmp_path, "sm_80 cpu").manifest["kernels"]["kernel"]
    live = results["compiled"]["kernels"]["kernel"]
    assert len(live["signatures"][0]["variants"]) > 1
    built["signatures"][0].pop("serves")  # which only a wheel needs
    for key in ("signatures", "arguments", "shapes", "over"):
        assert live[key] == built[key]


def test_numbas_errors_keep_their_class(results):
    assert results["mistyped"].startswith("TypingError: ")
    assert "absent" in results["mistyped"]


def test_the_declaration_is_checked(results):
    assert results["misdeclared"].startswith("BuildError: ")
    assert "'out'" in results["misdeclared"]


def test_the_numba_of_the_process_stays_as_it_was(results):
    assert results["unchanged"]
