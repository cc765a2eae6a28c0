"""Scalar arithmetic: against Python everywhere, and against a GPU where there is one."""

import math
import operator
import re
from fractions import Fraction
from statistics import NormalDist

import numpy as np
import pytest
from numba.cuda.libdevicefuncs import functions

from support import cpu, expressions
from support.expressions import VALUES
from support.gpu import gpu_architectures

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
MODES = ["rn", "rz", "rd", "ru"]
# Where a random 32-bit integer would take too long or tell nothing.
SMALL = {"jn": "i", "yn": "i", "powi": "i", "ldexp": "i", "scalbn": "i"}


def libdevice_calls():
    """An expression for each result of every function, with the name of its type."""
    for symbol, (returns, arguments) in functions.items():
        name = symbol.removeprefix("__nv_")
        unused = {"float32": [*"abc"], "float64": [*"xyz"], "int32": [*"ijk"], "int64": [*"pqr"]}
        unused["int16"] = ["int16(i)"]
        if name.removesuffix("f") in SMALL:
            unused["int32"] = ["int32(i % 9 - 2)"]
        given = [unused[str(each.ty)].pop(0) for each in arguments if not each.is_ptr]
        call = f"libdevice.{name}({', '.join(given)})"
        results = [str(returns), *(str(each.ty) for each in arguments if each.is_ptr)]
        results = [kind for kind in results if kind != "none"]
        for index, kind in enumerate(results):
            yield call + f"[{index}]" * (len(results) > 1), kind


LIBDEVICE = dict(libdevice_calls())
CASTS = [f"{kind}({value})" for kind in INTEGERS for value in "ax"]
SHIFTS = ["p << q", "p >> q", "uint64(p) >> uint64(q)"]
WHOLE = [
    *CASTS,
    *SHIFTS,
    *["p // q", "p % q", "i // j", "uint64(p) // uint64(q)", "uint64(p) % uint64(q)", "i << j"],
    *[f"cuda.{name}({n})" for name in ("popc", "clz", "ffs") for n in "ip"],
    *["cuda.brev(uint32(i))", "cuda.brev(uint64(p))", "cuda.selp(i > j, p, q)", "round(x)"],
    *["math.isnan(a)", "math.isinf(x)", "math.isfinite(x)", "int64(u)", "uint16(u)", "int32(u)"],
    *["u < v", "u != v", "fp16.hne(u, v)", "bf16.hgeu(d, e)", "bf16.hisinf(d)", "d == e"],
    *[f"bf16.bfloat16_to_{kind}_{mode}(d)" for kind in ("int16", "uint64") for mode in MODES],
    *["bf16.bfloat16_to_int8_rz(d)", "int32(d)"],
]
EXACT_REALS = [
    *["a / b", "math.floor(x)", "math.ceil(a)", "max(a, b)", "cuda.fma(x, y, z)"],
    *["float16(a)", "float16(x)", "float16(p)", "u + v", "u - v", "u * v", "-u", "abs(u)"],
    *["fp16.hfma(u, v, w)", "fp16.hmax(u, v)", "fp16.hceil(u)", "float32(p)", "float64(uint64(p))"],
    *["float32(d + e)", "float32(d * e)", "float32(bf16.hfma_relu(d, e, f))"],
    *["float32(bf16.hadd_sat(d, e))", "float32(bf16.hmin_nan(d, e))", "float32(bf16.bfloat16(x))"],
    *[f"float32(bf16.float32_to_bfloat16_{mode}(a))" for mode in MODES],
    *[f"float32(bf16.int64_to_bfloat16_{mode}(p))" for mode in MODES],
]
# With the relative error that a GPU's own result may have.
ROUNDED_REALS = {
    **dict.fromkeys(["x ** y", "math.exp(x)", "math.tanh(x)", "abs(complex(x, y))"], 1e-14),
    **dict.fromkeys(["u / v", "math.sqrt(u)", "math.log(u)", "fp16.hrcp(u)"], 2e-3),
    **dict.fromkeys(["float32(d / e)", "float32(bf16.hexp2(d))"], 2e-2),
}
GROUPS = {
    "i8": [*WHOLE, *(call for call, kind in LIBDEVICE.items() if "int" in kind)],
    "f8": [*EXACT_REALS, *ROUNDED_REALS, *(c for c, kind in LIBDEVICE.items() if "float" in kind)],
}


def evaluate(build_once, architecture):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBINET_DEVICE", "cpu" if architecture == "cpu" else "cuda")
        module = cpu.load(build_once, expressions.source(GROUPS), "arithmetic", architecture)
        return expressions.evaluate(module, GROUPS)


@pytest.fixture(scope="module")
def results(build_once):
    return evaluate(build_once, "cpu")


def operands(expression):
    names = dict.fromkeys(name for name in re.findall(r"\w+", expression) if name in VALUES)
    return list(zip(*(VALUES[name].tolist() for name in names), strict=True))


def wrap(value, bits=64):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


@pytest.mark.parametrize("cast", CASTS)
def test_casts_to_integers_saturate_as_ptx_defines(results, cast):
    unsigned, width = cast.startswith("u"), int(re.search(r"\d+", cast)[0])
    bits = max(width, 16)
    low = 0 if unsigned else -(2 ** (bits - 1))
    for (value,), result in zip(operands(cast), results[cast].tolist(), strict=True):
        if math.isnan(value):
            expected = 2 ** (bits - 1) if bits == 64 or "x" in cast else 0
        else:
            expected = int(min(max(value, low), low + 2**bits - 1))
        assert wrap(result, width) == wrap(expected, width), value


U32, U64 = 2**32, 2**64
MODELS = {
    "p << q": lambda p, q: p << min(q % U64, 64),
    "p >> q": lambda p, q: p >> min(q % U64, 64),
    "uint64(p) >> uint64(q)": lambda p, q: p % U64 >> min(q % U64, 64),
    "p // q": lambda p, q: q and p // q,
    "p % q": lambda p, q: q and p % q,
    "uint64(p) // uint64(q)": lambda p, q: q and p % U64 // (q % U64),
    "cuda.popc(i)": lambda i: (i % U32).bit_count(),
    "cuda.clz(p)": lambda p: 64 - (p % U64).bit_length(),
    "cuda.ffs(p)": lambda p: (p & -p).bit_length(),
    "cuda.brev(uint32(i))": lambda i: int(f"{i % U32:032b}"[::-1], 2),
    "libdevice.mul64hi(p, q)": lambda p, q: p * q >> 64,
    "libdevice.umulhi(i, j)": lambda i, j: wrap((i % U32) * (j % U32) >> 32, 32),
    "libdevice.mul24(i, j)": lambda i, j: wrap(wrap(i, 24) * wrap(j, 24), 32),
    "libdevice.rhadd(i, j)": lambda i, j: i + j + 1 >> 1,
    "libdevice.ullmin(p, q)": lambda p, q: min(p % U64, q % U64),
    "libdevice.sad(i, j, k)": lambda i, j, k: wrap(abs(i - j) + k, 32),
    "libdevice.byte_perm(i, j, k)": lambda i, j, k: wrap(
        sum(((j << 32 | i % U32) >> 8 * (k >> 4 * n & 7) & 255) << 8 * n for n in range(4)), 32
    ),
}


@pytest.mark.parametrize("expression", MODELS)
def test_integer_operations(results, expression):
    expected = [wrap(MODELS[expression](*values)) for values in operands(expression)]
    assert results[expression].tolist() == expected


EXACT = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "rcp": lambda x: 1 / x,
    "fma": lambda x, y, z: x * y + z,
    "double2float": lambda x: x,
    "ull2": lambda p: p % U64,
    "ll2": lambda p: p,
    "uint2": lambda i: i % U32,
}
DIRECTED = rf"libdevice\.[fd]?({'|'.join(EXACT)})(?:f|float|double)?_r([zdu])\(.*"


@pytest.mark.parametrize("call", [call for call in LIBDEVICE if re.match(DIRECTED, call)])
def test_directed_rounding_gives_the_neighbour_on_that_side(results, call):
    name, mode = re.match(DIRECTED, call).groups()
    kind = np.dtype(LIBDEVICE[call]).type
    for values, result in zip(operands(call), results[call].tolist(), strict=True):
        if not all(value and math.isfinite(value) for value in values):
            continue
        exact = EXACT[name](*map(Fraction, values))
        with np.errstate(over="ignore"):
            below, above = (float(np.nextafter(kind(result), kind(x))) for x in (-np.inf, np.inf))
        if mode == "d" or (mode == "z" and exact > 0):
            assert result <= exact < above, values
        else:
            assert below < exact <= result, values


def turns(function):
    return lambda x: function(math.pi * math.remainder(x, 2))


FUNCTIONS = {
    **{name: getattr(math, name) for name in dir(math) if f"__nv_{name}" in functions},
    "tgamma": math.gamma,
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: x**-0.5,
    "rcbrt": lambda x: 1 / math.cbrt(x),
    "sinpi": turns(math.sin),
    "cospi": turns(math.cos),
    "normcdf": NormalDist().cdf,
    "normcdfinv": NormalDist().inv_cdf,
    "rint": round,
    "erfinv": lambda x: NormalDist().inv_cdf((x + 1) / 2) / math.sqrt(2),
    "erfcinv": lambda x: -NormalDist().inv_cdf(x / 2) / math.sqrt(2),
    "erfcx": lambda x: math.exp(x**2) * math.erfc(x),
}


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"frexp", "modf", "ldexp", "nextafter"}))
def test_math_functions(results, name):
    calls = [call for call in LIBDEVICE if re.match(rf"libdevice\.{name}f?\(", call)]
    assert len(calls) == 2
    for call in calls:
        pairs = []
        for values, result in zip(operands(call), results[call], strict=True):
            try:
                if all(map(math.isfinite, values)):
                    pairs.append((result, float(FUNCTIONS[name](*values))))
            except (ArithmeticError, ValueError, TypeError):
                continue  # outside the domain
        actual, expected = np.transpose(pairs)
        with np.errstate(over="ignore"):
            expected = expected.astype(LIBDEVICE[call])
        precision = 2e-7 if LIBDEVICE[call] == "float32" else 1e-13
        np.testing.assert_allclose(actual, expected, rtol=precision, atol=1e-15)


@pytest.mark.parametrize(
    "expression", ["float16(a)", "float16(x)", "u + v", "u * v", "u / v", "-u", "u < v", "u != v"]
)
def test_float16_rounds_as_numpy_does(results, expression):
    with np.errstate(all="ignore"):
        expected = eval(expression, {"float16": np.float16}, VALUES)
    np.testing.assert_array_equal(results[expression], expected)


def test_bfloat16_rounds_to_nearest_even(results):
    with np.errstate(all="ignore"):
        exact = VALUES["d"] * VALUES["e"]
    bits = exact.view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000).view(np.float32)
    np.testing.assert_array_equal(
        results["float32(d * e)"], np.where(exact == exact, rounded, exact)
    )


def agreement(expression, ours, theirs):
    """Which values are equal, or as close as NVIDIA documents the GPU's own function to be."""
    relative, absolute = ROUNDED_REALS.get(expression, 0), 0
    if "float" in LIBDEVICE.get(expression, "") and not re.search(r"_r[nzdu]\(", expression):
        limits = np.finfo(LIBDEVICE[expression])
        relative, absolute = 16 * limits.eps, limits.tiny
        if re.match(r"libdevice\.[jy][01n]", expression):
            absolute = {32: 2.2e-6, 64: 5e-12}[limits.bits]
        if "fast_" in expression:  # only meant for moderate arguments
            moderate = (VALUES["a"] > 0.1) & (VALUES["a"] < 1.5) & (abs(VALUES["b"]) < 10)
            return ~moderate | np.isclose(ours, theirs, 1e-5, 1e-6)
    if not relative:
        return (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return np.isclose(ours, theirs, relative, absolute, equal_nan=True)


@pytest.mark.gpu
@pytest.mark.isolated
def test_every_expression_agrees_with_a_gpu(build_once, results):
    differences = {}
    for expression, theirs in evaluate(build_once, " ".join(gpu_architectures())).items():
        ours = results[expression]
        for n in np.flatnonzero(~agreement(expression, ours, theirs))[:1]:
            differences[expression] = operands(expression)[n], ours[n], theirs[n]
    assert differences == {}
