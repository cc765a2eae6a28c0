"""Numba's built-ins on every type of number, against Python and NumPy."""

import cmath
import math
import operator

import numpy as np
import pytest

from support import number_tables
from support.number_tables import COMPLEX, INTEGERS, REALS, TYPES, Case, rounded, to_integer, wrap

WHOLE = ["bool", *INTEGERS]
PRECISION = {"float16": 4e-3, "bfloat16": 2e-2, "float32": 2e-6, "float64": 1e-14}
COMPARISONS = "(a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * (a > b) + 32 * (a >= b)"
TRUTH = "bool(a) + 2 * (not a) + (4 if a else 0)"


def as_python(text, *kinds, result="int64", tolerance=0):
    """A case whose model is its own text."""
    model = eval(f"lambda {', '.join('ab'[: len(kinds)])}: {text}", {"math": math, "cmath": cmath})
    return Case(text, kinds, model, result, tolerance)


def bits(kind):
    return 8 if kind == "bool" else np.iinfo(kind).bits


def integer_power(a, b):
    if b >= 0 or abs(a) == 1:
        return pow(a, abs(b), 2**64)
    return 0 if a else -(2**63)


def integers(kind):
    pair, width = (kind, kind), bits(kind)
    for text in ("a + b", "a - b", "a * b", "(a & b) + 3 * (a | b) + 5 * (a ^ b)", COMPARISONS):
        yield as_python(text, *pair)
    yield Case("a // b", pair, lambda a, b: b and a // b, "int64")
    yield Case("a % b", pair, lambda a, b: b and a % b, "int64")
    yield Case("a << b", pair, lambda a, b: a << b if 0 <= b < 64 else 0, "int64")
    yield Case("a >> b", pair, lambda a, b: a >> (b if 0 <= b < 64 else 64), "int64")
    yield Case("a ** b", pair, integer_power, "int64")
    yield as_python("a / b", *pair, result="float64", tolerance=1e-15)
    for text in ("min(a, b)", "max(a, b)", "divmod(a, b)[0]"):
        yield as_python(text, *pair)
    for text in (TRUTH, "int(a)", "round(a)", "math.floor(a)", "math.ceil(a)", "math.trunc(a)"):
        yield as_python(text, kind)
    yield as_python("float(a)", kind, result="float64")
    yield as_python("math.sqrt(a)", kind, result="float64", tolerance=1e-15)
    yield Case(
        "math.ldexp(0.75, a)",
        (kind,),
        lambda a: np.ldexp(0.75, sorted([-9999, a, 9999])[1]),
        "float64",
    )
    yield Case("(-1.0) ** a", (kind,), lambda a: (-1.0) ** a, "float64")
    yield Case("cuda.popc(a)", (kind,), lambda a: (a % 2**width).bit_count(), "int64")
    yield Case("cuda.clz(a)", (kind,), lambda a: width - (a % 2**width).bit_length(), "int64")
    yield Case("cuda.ffs(a)", (kind,), lambda a: (a & -a).bit_length(), "int64")
    if kind != "bool":
        count = "(a % 2**32)" if kind == "int32" else "a"  # as documented, for lane masks
        yield as_python(f"{count}.bit_count()", kind)._replace(text="a.bit_count()")
        for text in ("-a", "~a", "abs(a)"):
            model = as_python(text, kind).model
            yield Case(text, (kind,), lambda a, model=model: wrap(model(a), kind), "int64")
    if width == 64:
        yield as_python("round(a, -1)", kind)


def reals(kind):
    pair, close = (kind, kind), PRECISION[kind]
    exact = np.float64 if kind == "float64" else np.float32

    def own(function):
        return lambda *values: rounded(function(*map(np.float64, values)), kind)

    for symbol, name in {"+": "add", "-": "sub", "*": "mul", "/": "truediv"}.items():
        yield Case(
            f"a {symbol} b", pair, own(getattr(operator, name)), "float64", close * (symbol == "/")
        )
    yield Case(
        "a // b", pair, lambda a, b: exact(a) // exact(b), "float64", PRECISION[exact.__name__]
    )
    yield Case("a % b", pair, lambda a, b: exact(a) % exact(b), "float64")
    yield Case("a ** b", pair, lambda a, b: np.power(exact(a), exact(b)), "float64", close)
    yield Case("a ** -3", (kind,), lambda a: 1 / exact(a) ** 3, "float64", close)
    for text in ("min(a, b)", "max(a, b)"):
        model = as_python(f"{text} if a == a and b == b else None", *pair).model
        yield Case(text, pair, model, "float64", 1e-16)
    yield as_python(COMPARISONS, *pair)
    yield as_python(TRUTH, kind)
    yield as_python("math.isnan(a) + 2 * math.isinf(a) + 4 * math.isfinite(a)", kind)
    yield Case("int(a)", (kind,), lambda a: to_integer(a, kind, "int64"), "int64")
    yield Case("round(a)", (kind,), lambda a: to_integer(np.rint(a), kind, "int64"), "int64")
    for text in ("-a", "abs(a)", "float(a)", "math.fabs(a)", "complex(a).real", "math.modf(a)[1]"):
        yield as_python(text, kind, result="float64")
    for text in ("math.copysign(a, b)", "math.fmod(a, b)", "math.remainder(a, b)"):
        yield as_python(text, *pair, result="float64")
    yield Case("float(a) * float(b)", pair, lambda a, b: exact(a) * exact(b), "float64")
    for digits in (2, -1, 400, -400):
        yield as_python(f"round(a, {digits})", kind, result="float64", tolerance=close)
    for name in ("floor", "ceil", "trunc"):
        yield Case(f"math.{name}(a)", (kind,), getattr(np, name), "float64")
    for name in ("sqrt", "log", "tanh", "atan", "log1p", "erf", "degrees"):
        yield Case(f"math.{name}(a)", (kind,), own(getattr(math, name)), "float64", close)
    for name in ("hypot", "atan2"):
        yield as_python(f"math.{name}(a, b)", *pair, result="float64", tolerance=close)


def complexes(kind):
    pair, number = (kind, kind), np.dtype(kind).type
    close = 2e-5 if kind == "complex64" else 1e-13

    def moderate(function):
        return lambda *z: function(*map(number, z)) if max(map(abs, z)) < 100 else None

    for symbol, name in {"+": "add", "*": "mul", "/": "truediv", "**": "pow"}.items():
        yield Case(f"a {symbol} b", pair, moderate(getattr(operator, name)), "complex128", close)
    yield Case(
        "a ** 2 - a * a",
        (kind,),
        moderate(lambda a: None if a.real % 1 or a.imag % 1 else 0),
        "complex128",
    )
    yield as_python("(a == b) + 2 * (a != b)", *pair)
    yield as_python(TRUTH, kind)
    for text in ("abs(a)", "a.conjugate()", "cmath.sqrt(a)", "cmath.phase(a)"):
        yield as_python(text, kind, result="complex128", tolerance=close)
    for name in ("exp", "log", "sin", "cosh", "tanh", "acos", "asinh", "atanh"):
        yield Case(f"cmath.{name}(a)", (kind,), moderate(getattr(cmath, name)), "complex128", close)


def conversions(source):
    yield Case("boolean(a)", (source,), bool, "int64")
    for kind in INTEGERS:
        if source in REALS:
            yield Case(f"{kind}(a)", (source,), lambda a, k=kind: to_integer(a, source, k), "int64")
        else:
            yield Case(f"{kind}(a)", (source,), lambda a, k=kind: wrap(a, k), "int64")
    for kind in REALS:
        yield Case(f"{kind}(a)", (source,), lambda a, k=kind: rounded(a, k), "float64")
    yield Case("complex64(a)", (source,), lambda a: rounded(a, "complex64"), "complex128")


def mixtures(narrow):
    """No operation with another number loses the narrow one's value, or the other's."""
    for other in ("bool", "int8", "uint8", "int32", "float16", "bfloat16", "float32", "float64"):
        if other != narrow:
            yield as_python(COMPARISONS.split(" + 8")[0], narrow, other)
            yield as_python("a if a < b else b", narrow, other, result="float64", tolerance=1e-16)
            close = PRECISION[narrow] if other in ("bool", "int8", "uint8") else 1e-6
            yield as_python("a - b", narrow, other, result="float64", tolerance=close)
    yield as_python("a * 3 + 0.1", narrow, result="float64", tolerance=1e-15)
    yield as_python("a if a > 1 else 7", narrow, result="float64")


def others():
    for text, value in {
        "HALF": 0.375, "HALVES[n % 2] * 0 + HALVES[1]": 65504, "np.float16(0.1)": 0.0999755859375,
        "bfloat16(3)": 3, "bfloat16(257)": 256, "bfloat16(-0.1)": -0.10009765625, "float16(3)": 3,
    }.items():  # fmt: skip
        yield Case(text, (), lambda value=value: value, "float64")
    yield Case("helper(a)", ("float16",), lambda a: to_integer(a, "float16", "int64"), "int64")
    yield Case("a.view(np.uint16)", ("float16",), lambda a: np.float16(a).view("u2"), "int64")
    yield as_python("max(a, b)", "bool", "int32")
    yield as_python("(5, 7)[a]", "bool")
    for kind in TYPES:
        model = as_python("a if b else 1", kind, "int64").model
        result = "int64" if kind in WHOLE else "complex128"
        yield Case(
            f"cuda.selp(b, a, {kind.replace('bool', 'boolean')}(1))", (kind, "int64"), model, result
        )


PRELUDE = """
HALF = np.float16(0.375)
HALVES = (np.float16(-2), np.float16(65504))
helper = njit(lambda h: int(h))
"""
GROUPS = {
    "integers": [case for kind in WHOLE for case in integers(kind)],
    "reals": [case for kind in REALS for case in reals(kind)],
    "complexes": [case for kind in COMPLEX for case in complexes(kind)],
    "conversions": [case for kind in [*WHOLE, *REALS] for case in conversions(kind)],
    "mixtures": [*mixtures("float16"), *mixtures("bfloat16"), *others()],
}


@pytest.mark.parametrize("group", GROUPS)
def test_results_are_those_of_python_or_numpy(build, group):
    module = build(group, number_tables.source(GROUPS[group], PRELUDE, optimize=False))
    assert number_tables.mistakes(module, GROUPS[group]) == {}
