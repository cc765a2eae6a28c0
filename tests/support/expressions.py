"""Evaluate many scalar expressions in kernels, on awkward and on random values.

An expression names its inputs: `a b c` are float32, `x y z` float64, `i j k` int32, `p q r` int64,
`u v w` float16 and `d e f` bfloat16.
"""

import re

import numpy as np

PER_KERNEL = 24  # Numba's time grows faster than the length of a function
ROWS = {"abc": "f4", "xyz": "f8", "ijk": "i4", "pqr": "i8", "uvw": "f2"}


def make_inputs():
    """Every pair of awkward values, then random ones, half of which lie between -2 and 2."""
    rng = np.random.default_rng(0)
    reals = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, -1.5, 2.5, 300.7, -129, 70000, -3e9]
    reals += [2.0**31, 2.0**63, 2.0**64, 1e-40, 1e300, 6e-8]
    whole = [0, 1, -1, 2, -7, 31, 32, 33, 63, 64, 255, 2**24 + 1, 2**31 - 1, -(2**31), 2**32 + 1]
    whole += [2**53 + 1, 2**63 - 1, -(2**63), 2**62 + 2**38 + 1, -(2**24) - 3]
    first, second = np.divmod(np.arange(400), 20)
    chosen = np.array([first, second, (first + 3 * second) % 20])
    scale = np.concatenate([np.ones((3, 200)), 10 ** rng.uniform(-6, 6, (3, 200))], axis=1)
    reals = np.hstack([np.array(reals)[chosen], rng.uniform(-2, 2, (3, 400)) * scale])
    noise = rng.integers(-(2**63), 2**63, (3, 400)) >> rng.integers(0, 60, (3, 400))
    whole = np.hstack([np.array(whole)[chosen], noise])
    with np.errstate(over="ignore"):
        return {
            names: (reals if kind[0] == "f" else whole).astype(kind) for names, kind in ROWS.items()
        }


INPUTS = make_inputs()
VALUES = {name: rows[names.index(name)] for names, rows in INPUTS.items() for name in names}
# A bfloat16 is the upper half of a float32.
VALUES |= dict(zip("def", (INPUTS["abc"].view("u4") & 0xFFFF0000).view("f4"), strict=True))

_READS = {name: f"{names}[{names.index(name)}, n]" for names in ROWS for name in names}
_READS |= {
    name: f"bf16.int16_as_bfloat16(int16(libdevice.float_as_int(abc[{row}, n]) >> 16))"
    for row, name in enumerate("def")
}
_HEADER = """\
import math
import cubinet
import numpy as np
from numba import cuda, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64
from numba.cuda import bf16, fp16, libdevice
from numba.cuda.types import float16
"""
_SIGNATURE = "(f4[:, ::1], f8[:, ::1], i4[:, ::1], i8[:, ::1], float16[:, ::1], {}[:, ::1])"


def _batches(groups):
    for kind, expressions in groups.items():
        for start in range(0, len(expressions), PER_KERNEL):
            yield f"{kind}_{start}", kind, expressions[start : start + PER_KERNEL]


def source(groups):
    """`groups` maps "i8" and "f8" to the expressions whose results are stored as that type."""
    lines = [_HEADER]
    for kernel, kind, expressions in _batches(groups):
        used = sorted(set(re.findall(r"\w+", " ".join(expressions))) & set(_READS))
        lines += [
            f'@cubinet.export("{_SIGNATURE.format(kind)}", optimize=False)',  # halves the build
            "@cuda.jit",
            f"def {kernel}({', '.join(ROWS)}, results):",
            "    n = cuda.grid(1)",
            "    out = results[n]",
            *(f"    {name} = {_READS[name]}" for name in used),
            *(f"    out[{index}] = {text}" for index, text in enumerate(expressions)),
        ]
    return "\n".join(lines)


def evaluate(module, groups):
    results = {}
    count = len(VALUES["a"])
    for kernel, kind, expressions in _batches(groups):
        out = np.zeros((count, len(expressions)), kind)
        getattr(module, kernel)[count // 32, 32](*INPUTS.values(), out)
        results.update(zip(expressions, out.T, strict=True))
    return results
