"""The exceptions of a `debug=True` kernel."""

from typing import Any

from llvmlite import ir

from ..._model.manifest import Raise
from ..._support.paths import Locations


def keep_position(kernel: ir.Function) -> None:
    """Only the host reads the failing thread's position, so the optimiser would drop it."""
    used = kernel.module.get_global("llvm.used")
    pointer = used.value_type.element
    kept = [kernel] + [
        value
        for value in kernel.module.global_values
        if isinstance(value, ir.GlobalVariable) and value.name.startswith(f"{kernel.name}__")
    ]
    used.value_type = ir.ArrayType(pointer, len(kept))
    used.initializer = ir.Constant(used.value_type, [value.bitcast(pointer) for value in kept])
    used._clear_string_cache()


def describe(exceptions: dict[int, Any], locations: Locations) -> dict[str, Raise]:
    table: dict[str, Raise] = {}
    for code, (kind, arguments, position) in exceptions.items():
        kind = kind or RuntimeError  # a bare `raise`
        function, file, line = position or (None, None, None)
        table[str(code)] = {
            "type": f"{kind.__module__}:{kind.__qualname__}",
            "base": next(base for base in kind.__mro__ if base.__module__ == "builtins").__name__,
            "args": [a if isinstance(a, str | int | None) else str(a) for a in arguments or ()],
            "function": function,
            "file": file and locations.portable(file),
            "line": line,
        }
    return table
