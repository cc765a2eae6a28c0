"""Keep large local arrays from stalling llvmlite's LLVM."""

import re

_CLEAR = re.compile(
    r'(?m)^ *store (\[\d{3,} x .*\]) zeroinitializer, \1\* (%(?:"[^"]*"|[-\w.$]+)).*'
)
_MEMSET = "@llvm.memset.p0.i64"


def clear_in_bulk(module: str) -> str:
    """Numba clears an array in one store, which LLVM would spend minutes splitting into items."""
    size = r"ptrtoint (ptr getelementptr (\1, ptr null, i64 1) to i64)"
    module, count = _CLEAR.subn(rf"call void {_MEMSET}(ptr \2, i8 0, i64 {size}, i1 0)", module)
    return f"{module}\ndeclare void {_MEMSET}(ptr, i8, i64, i1)" if count else module
