"""Overflow, long shifts and conversions have one result: optimised or not, constant or not."""

import math

import numpy as np
import pytest

from support.number_tables import INTEGERS, to_integer, wrap

LOWEST, HIGHEST = -(2**63), 2**63 - 1
BEYOND = [1e30, -1e30, math.nan, 300.7, -129.5, 2.0**63]

# Each expression with its operands `p` and `q`, and its result.
WHOLE = [
    ("p + q", HIGHEST - 1, 5, LOWEST + 3),
    ("(p & q) + 1000", -1, HIGHEST, LOWEST + 999),
    ("(p & q) - -1", -1, HIGHEST, LOWEST),
    ("p - q", LOWEST, 1, HIGHEST),
    ("(p & 0xFFFFFFFF) * (q & 0xFFFFFFFF)", -1, -1, wrap((2**32 - 1) ** 2)),
    ("int32(p + q)", 2**31 - 1, 1, -(2**31)),
    ("-int16(p) + abs(int16(q))", -(2**15), -(2**15), -(2**16)),
    ("abs(p) + q", LOWEST, 0, LOWEST),
    ("p ** q", 3, 41, wrap(3**41)),
    *(("p >> q", -5, amount, -1) for amount in (64, 2**32, -1)),
    *(("p << q", -5, amount, 0) for amount in (64, 2**32 + 1, -1)),
    ("int64(uint64(p) >> q)", -5, 70, 0),
    ("p // q", LOWEST, -1, LOWEST),
    ("p % q", LOWEST, -1, 0),
    ("p // q", -7, 0, 0),
    ("p % q", -7, 0, 0),
]
REAL = [
    *(
        (f"int64({kind}(p))", value, 0, to_integer(value, "float64", kind))
        for kind in INTEGERS
        for value in (BEYOND if kind in ("int8", "int64") else BEYOND[:3])
    ),
    ("int64(int32(float32(p)))", math.nan, 0, 0),
    ("int(float16(p))", -1e30, 0, LOWEST),
    ("round(p)", -1e30, 0, LOWEST),
    ("int64(libdevice.double2int_ru(p))", -1e30, 0, -(2**31)),
    ("int64(libdevice.float2int_rz(float32(p)))", 1e30, 0, 2**31 - 1),
    ("int(p % q)", 1e30, 7.0, int(1e30) % 7),
    ("int(p / q)", -7.0, 2.0, -3),
]
TABLES = {"i8": WHOLE, "f8": REAL}

HEADER = f"""
from math import nan
import cubinet
from numba import cuda
from numba.cuda import libdevice
from numba.cuda.types import float16, float32, {", ".join(INTEGERS)}

@cuda.jit(device=True)
def note(out, at, value):
    out[at], out[at + 1], out[at + 2] = value, value < 0, value % 7
    return at + 3
"""


def source():
    """Each result is also used as a compiler would use what it believes of its sign."""
    lines = [HEADER]
    for kind, table in TABLES.items():
        for optimize in (True, False):
            lines += [
                f'@cubinet.export("({kind}[:, ::1], i8[::1])", optimize={optimize})',
                "@cuda.jit",
                f"def {kind}_{optimize}(operands, out):",
                "    at = int64(0)",
            ]
            for n, (text, p, q, _) in enumerate(table):
                for operands in (f"{p}, {q}", f"operands[{n}, 0], operands[{n}, 1]"):
                    lines += [f"    p, q = {operands}", f"    at = note(out, at, {text})"]
    return "\n".join(lines)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("kind", TABLES)
def test_one_result(build, kind, optimize):
    table = TABLES[kind]
    out = np.zeros((len(table), 2, 3), "i8")
    kernel = getattr(build("edge_cases", source()), f"{kind}_{optimize}")
    kernel[1, 1](np.array([row[1:3] for row in table], kind), out.ravel())
    wrong = [
        (row, got)
        for row, got in zip(table, out.tolist(), strict=True)
        if got != [[wrap(row[3]), wrap(row[3]) < 0, wrap(row[3]) % 7]] * 2
    ]
    assert wrong == []
    # What is written is found from the defined code too, or a GPU's results would not come back.
    out.flags.writeable = False
    with pytest.raises((TypeError, ValueError), match="read-only"):
        kernel[1, 1](np.zeros((len(table), 2), kind), out.ravel())
