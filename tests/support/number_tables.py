"""Evaluate expressions in kernels on every pair of a type's edge values, and on seeded ones.

An expression names its inputs `a` and `b`. Its model is given them as Python's numbers.
"""

import itertools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = [*SIGNED, *UNSIGNED]
REALS = ["float16", "bfloat16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
TYPES = ["bool", *INTEGERS, *REALS, *COMPLEX]

EDGES, ROWS = 16, 320
PER_KERNEL = 40  # Numba's time grows faster than the length of a function


def wrap(value, kind="int64"):
    limits = np.iinfo(kind)
    return (value - limits.min) % 2**limits.bits + limits.min


def to_integer(value, source, kind):
    """The documented conversion of a float."""
    wide = kind.replace("8", "16")
    limits = np.iinfo(wide)
    if math.isnan(value):
        return wrap(2 ** (limits.bits - 1) if "64" in source + kind else 0, kind)
    return wrap(int(min(max(value, limits.min), limits.max)), kind)


def rounded(value, kind):
    """The nearest number of that type."""
    with np.errstate(over="ignore"):
        if kind != "bfloat16":
            return np.array(value).astype(kind).item()
        if not value or not math.isfinite(value):
            return float(value)
        step = 2.0 ** max(math.frexp(value)[1] - 8, -133)
        return float(np.float32(math.copysign(round(value / step) * step, value)))


def _values(kind, rng):
    """The edge values, and then as many random ones as two inputs need."""
    count = 2 * (ROWS - EDGES**2)
    if kind == "bool":
        return [False, True] * (EDGES // 2) + (rng.random(count) < 0.5).tolist()
    if kind in INTEGERS:
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        edges = [0, 1, 2, 3, -1, -2, -7, 39, 64, 250, 2**32 + 1, 2**60 + 1, low, low + 1, high]
        noise = rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 63, count)
        return [wrap(value, kind) for value in [*edges, high - 1, *noise.tolist()]]
    if kind in COMPLEX:
        edges = [0, 1, -1, 2, -3, 0.5, 1j, -2j, 0.5j, 1 + 1j, -8 + 1e-3j, 3 - 4j, -1.5 - 2j, 1 / 3]
        huge = float(np.finfo(kind).max) * 0.6
        noise = rng.normal(size=count) + 1j * rng.normal(size=count)
        return [rounded(z, kind) for z in [*edges, huge + huge * 1j, -huge - 1j, *noise]]
    edges = [0, -0.0, 1, -1, 0.75, -2.75, 2.5, 3.5, 300.7, -129, 3e9, 1e20, -(2.0**63)]
    noise = rng.normal(size=count) * 10 ** rng.uniform(-2, 2, count)
    return [rounded(x, kind) for x in [*edges, math.inf, -math.inf, math.nan, *noise]]


def _inputs():
    rng = np.random.default_rng(0)
    for kind in TYPES:
        values = _values(kind, rng)
        pairs = list(itertools.product(values[:EDGES], repeat=2))
        pairs += zip(values[EDGES::2], values[EDGES + 1 :: 2], strict=True)
        yield from zip((f"a_{kind}", f"b_{kind}"), zip(*pairs, strict=True), strict=True)


INPUTS = dict(_inputs())
# NumPy has no bfloat16, so these travel as the float32 of the same value.
FIELDS = [(name, name[2:].replace("bfloat16", "float32")) for name in INPUTS]

_HEADER = f"""\
import cmath, math
import cubinet
import numpy as np
from numba import cuda, from_dtype, njit
from numba.cuda import libdevice
from numba.cuda.types import boolean, {", ".join(TYPES[1:])}
ROW = from_dtype(np.dtype({FIELDS}, align=True))
"""


class Case(NamedTuple):
    text: str
    kinds: tuple[str, ...]  # of `a` and `b`
    model: Callable  # None, or an error of arithmetic, leaves a result open
    result: str  # the type that it is stored as: int64, float64 or complex128
    tolerance: float = 0  # relative

    @property
    def code(self):
        kinds = dict(zip("ab", self.kinds, strict=False))
        return re.sub(r"\b[ab]\b", lambda found: f"{found[0]}_{kinds[found[0]]}", self.text)

    def mistakes(self, results):
        """The inputs, result and expected result of each row where the two differ."""
        columns = [INPUTS[f"{name}_{kind}"] for name, kind in zip("ab", self.kinds, strict=False)]
        for got, *inputs in zip(results.tolist(), *columns, strict=True):
            try:
                with np.errstate(all="ignore"):
                    expected = self.model(*inputs)
            except (ArithmeticError, ValueError):
                continue
            if expected is not None and not self._agree(got, expected):
                yield inputs, got, expected

    def _agree(self, got, expected):
        if self.result == "int64":
            return got == wrap(int(expected))
        if self.result == "float64":
            expected = float(expected)
            if got == expected == 0 and not self.tolerance:
                return math.copysign(1, got) == math.copysign(1, expected)
        if got == expected or repr(got) == repr(type(got)(expected)):
            return True
        error = abs(got / 4 - expected / 4)
        return error < math.inf and error <= self.tolerance * abs(expected / 4)


def _batches(cases):
    for result in ("int64", "float64", "complex128"):
        own = [case for case in cases if case.result == result]
        for start in range(0, len(own), PER_KERNEL):
            yield f"{result}_{start}", result, own[start : start + PER_KERNEL]


def source(cases, prelude="", *, optimize):
    lines = [_HEADER, prelude]
    for kernel, result, batch in _batches(cases):
        used = sorted(set(re.findall(r"\w+", " ".join(case.code for case in batch))) & set(INPUTS))
        lines += [
            f"@cubinet.export((ROW[::1], {result}[:, ::1]), optimize={optimize})",
            "@cuda.jit",
            f"def {kernel}(rows, results):",
            "    n = cuda.grid(1)",
            "    row, out = rows[n], results[n]",
            *(f"    {x} = {'bfloat16' * ('bfloat16' in x)}(row.{x})" for x in used),
            *(f"    out[{index}] = {case.code}" for index, case in enumerate(batch)),
        ]
    return "\n".join(lines)


def mistakes(module, cases):
    """The first wrong row of each case that has one. A thread that ends early leaves such rows."""
    rows = np.array(list(zip(*INPUTS.values(), strict=True)), np.dtype(FIELDS, align=True))
    found = {}
    for kernel, result, batch in _batches(cases):
        out = np.full((ROWS, len(batch)), 12345, result)
        getattr(module, kernel)[ROWS // 32, 32](rows, out)
        for case, column in zip(batch, out.T, strict=True):
            if wrong := next(case.mistakes(column), None):
                found[case.code] = wrong
    return found
