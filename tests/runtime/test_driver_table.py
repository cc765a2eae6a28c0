"""Python reaches the driver only through native/cuda/driver.h, which declarations.c checks."""

import ast
import re
from pathlib import Path

import pytest

import cubinet_runtime

RUNTIME = Path(cubinet_runtime.__file__).parent
TABLE = re.findall(
    r"X\((cu\w+),[\s\\]*\(([^)]*)\)\)", (RUNTIME / "native/cuda/driver.h").read_text()
)
COUNTS = {name: 0 if types == "void" else types.count(",") + 1 for name, types in TABLE}


def test_every_function_that_the_run_time_names_is_declared():
    sources = [*RUNTIME.rglob("*.py"), *RUNTIME.rglob("*.c")]
    named = {name for path in sources for name in re.findall(r'"(cu[A-Z]\w+)"', path.read_text())}
    assert "cuLibraryLoadData" in named and named <= COUNTS.keys()


def test_each_call_in_python_gives_the_declared_number_of_arguments():
    calls = {
        (node.args[0].value, len(node.args) - 1)
        for path in RUNTIME.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and re.match(r"(\w+\.)?(call|get)\('cu[A-Z]", ast.unparse(node))
    }
    assert ("cuLibraryLoadData", 8) in calls and calls <= COUNTS.items()


def test_a_call_that_does_not_suit_its_declaration_never_reaches_the_driver(kernels, standin):
    call = kernels._runtime._native.call
    assert call("cuDeviceGetCount", ...) == [0, 2]
    standin.forget()
    for error, *arguments in [
        (TypeError, "cuMemcpyHtoD_v2", 0, 0, 0),  # the driver has it, and the table does not
        (TypeError, "cuDeviceGetCount"),
        (TypeError, "cuDeviceGetCount", ..., 0),
        (TypeError, "cuLaunchKernel", *[0] * 11),
        (TypeError, "cuDeviceGet", ..., ...),
        (TypeError, "cuDeviceGet", ..., 0.0),
        (TypeError, "cuStreamSynchronize", b"stream"),
        (TypeError, "cuLibraryGetKernel", ..., 0, ...),
        (BufferError, "cuDeviceGetName", bytes(8), 8, 0),
        (OverflowError, "cuDeviceGet", ..., 2**31),
        (OverflowError, "cuStreamCreate", ..., -1),
        (OverflowError, "cuMemsetD8Async", 0, 256, 1, 0),
    ]:
        with pytest.raises(error):
            call(*arguments)
    assert standin.calls() == []
