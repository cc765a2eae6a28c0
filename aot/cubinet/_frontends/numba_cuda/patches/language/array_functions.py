"""NumPy's functions that need no new array, but for which Numba allocates or calls BLAS.

Each function here is an overload: given types, it returns the code for them, or None.
"""

import math
import operator
from typing import Any

import numpy as np
from numba.cuda import types
from numba.cuda.descriptor import cuda_target
from numba.cuda.extending import register_jitable
from numba.cuda.np.numpy_support import as_dtype, from_dtype

from .elementwise import may_share
from .overloads import overload_first

_NUMBER = types.Number, types.Boolean


def install() -> None:
    for function, code in (
        (np.dot, _dot), (np.matmul, _dot), (np.inner, _inner), (operator.matmul, _inner),
        (np.vdot, _vdot), (np.linalg.norm, _norm), (np.clip, _clip), (np.where, _where),
        (np.interp, _interp), (np.array_equal, _array_equal), (np.fill_diagonal, _fill_diagonal),
        (np.ndim, _ndim), (np.copyto, _copyto), (np.allclose, _allclose),
        (np.heaviside, _heaviside), (np.frexp, _frexp), (np.modf, _modf),
    ):  # fmt: skip
        overload_first(function, code)
    cuda_target.target_context.insert_func_defn([(_lower_sort, "array.sort", (types.Array,))])


def _axes(*kinds: Any) -> tuple[int | None, ...]:
    """Those of each array of numbers, 0 for a number, and None for anything else."""
    return tuple(
        getattr(kind, "ndim", 0) if isinstance(_item(kind), _NUMBER) else None for kind in kinds
    )


def _item(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, types.Array | types.UniTuple) else kind


def _numbers(*kinds: Any) -> bool:
    return all(isinstance(kind, _NUMBER) for kind in kinds)


def _is_vector(kind: Any) -> bool:
    return _axes(kind) == (1,) or (isinstance(kind, types.UniTuple) and _numbers(kind.dtype))


def _is_absent(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


def _common(*kinds: Any) -> Any:
    """NumPy's type for a result. A literal is one of Python's integers, which widen nothing."""
    items = (types.float32 if _item(kind) == types.bfloat16 else _item(kind) for kind in kinds)
    given = (
        0 if isinstance(k, types.IntegerLiteral) else as_dtype(types.unliteral(k)) for k in items
    )
    return from_dtype(np.result_type(*given))


def _products(a: Any, b: Any, conjugate: bool) -> Any:
    if not (_is_vector(a) and _is_vector(b)):
        return None
    kind = _common(a, b)
    first = register_jitable((lambda v: v.conjugate()) if conjugate else (lambda v: v))

    def total(a: Any, b: Any) -> Any:
        if len(a) != len(b):
            raise ValueError("the vectors differ in length")
        result = kind(0)
        for index in range(len(a)):
            result = kind(result + first(kind(a[index])) * kind(b[index]))
        return result

    return total


def _inner(a: Any, b: Any) -> Any:
    return _products(a, b, conjugate=False)


def _vdot(a: Any, b: Any) -> Any:
    return _products(a, b, conjugate=isinstance(_item(a), types.Complex))


def _dot(a: Any, b: Any, out: Any = None) -> Any:
    if _is_absent(out):
        if _numbers(a, b):
            return lambda a, b, out=None: a * b
        return _inner(a, b) and (lambda a, b, out=None: np.inner(a, b))

    def matrix_vector(a: Any, b: Any, out: Any = None) -> Any:
        _check_product(a, b, out, out.shape == a.shape[:1])
        for row in range(len(out)):
            out[row] = np.inner(a[row], b)
        return out

    def vector_matrix(a: Any, b: Any, out: Any = None) -> Any:
        _check_product(a, b, out, out.shape == b.shape[1:])
        for column in range(len(out)):
            out[column] = np.inner(a, b[:, column])
        return out

    def matrix_matrix(a: Any, b: Any, out: Any = None) -> Any:
        _check_product(a, b, out, out.shape == (a.shape[0], b.shape[1]))
        for row in range(out.shape[0]):
            for column in range(out.shape[1]):
                out[row, column] = np.inner(a[row], b[:, column])
        return out

    cases: dict[Any, Any] = {(2, 1, 1): matrix_vector, (1, 2, 1): vector_matrix}
    return (cases | {(2, 2, 2): matrix_matrix}).get(_axes(a, b, out))


@register_jitable  # type: ignore[untyped-decorator]
def _check_product(a: Any, b: Any, out: Any, fits: bool) -> None:
    if not fits:
        raise ValueError("the output has the wrong shape")
    if may_share(out, a) or may_share(out, b):
        raise ValueError("the output of a product overlaps a factor")


def _norm(x: Any, ord: Any = None) -> Any:
    if not (_is_vector(x) or (_axes(x)[0] and _is_absent(ord))):
        return None
    item = _item(x)
    kind = item if isinstance(item, types.Float) else getattr(item, "underlying_float", types.f8)
    count = register_jitable((lambda x: len(x)) if _is_vector(x) else (lambda x: x.size))
    pick = register_jitable((lambda x, i: x[i]) if _is_vector(x) else (lambda x, i: x.flat[i]))

    def euclidean(x: Any, ord: Any = None) -> Any:
        total = kind(0)
        for index in range(count(x)):
            each = pick(x, index)
            real, imaginary = kind(each.real), kind(each.imag)
            total += real * real + imaginary * imaginary
        return np.sqrt(total)

    def of_order(x: Any, ord: Any = None) -> Any:
        if ord == 2:
            return np.linalg.norm(x)
        total = kind(math.inf if ord == -math.inf else 0)
        for each in x:
            size = kind(abs(each))
            if ord == math.inf:
                total = np.maximum(total, size)
            elif ord == -math.inf:
                total = np.minimum(total, size)
            else:
                total += kind(size != 0) if ord == 0 else np.power(size, kind(ord))
        return total if ord == 0 or abs(ord) == math.inf else np.power(total, kind(1) / kind(ord))

    return euclidean if _is_absent(ord) else of_order if _numbers(ord) else None


def _clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    bounds = [each for each in (a_min, a_max) if not _is_absent(each)]
    if not _numbers(*bounds) or not bounds:
        return None
    if isinstance(a, types.Array) and isinstance(out, types.Array):

        def into(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
            out[...] = a
            if a_min is not None:
                np.maximum(out, a_min, out)
            if a_max is not None:
                np.minimum(out, a_max, out)
            return out

        return into if a.dtype == out.dtype else None
    if not _numbers(a) or not _is_absent(out):
        return None
    kind = _common(a, *bounds)
    if _is_absent(a_min):
        return lambda a, a_min, a_max, out=None: kind(np.minimum(a, a_max))
    if _is_absent(a_max):
        return lambda a, a_min, a_max, out=None: kind(np.maximum(a, a_min))
    return lambda a, a_min, a_max, out=None: kind(np.minimum(np.maximum(a, a_min), a_max))


def _where(condition: Any, x: Any, y: Any) -> Any:
    if not _numbers(condition, x, y):
        return None
    kind = _common(x, y)
    return lambda condition, x, y: kind(x) if condition else kind(y)


def _interp(x: Any, xp: Any, fp: Any) -> Any:
    def between(x: Any, xp: Any, fp: Any) -> Any:
        if len(xp) != len(fp) or len(xp) == 0:
            raise ValueError("xp and fp must have one length, and not be empty")
        if x != x:
            return math.nan
        low, high = 0, len(xp) - 1
        if not xp[low] <= x < xp[high]:
            return np.float64(fp[low if x < xp[low] else high])
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if xp[middle] <= x else (low, middle)
        left, first = np.float64(xp[low]), np.float64(fp[low])
        if x == left or first == fp[high]:
            return first
        return (fp[high] - first) / (xp[high] - left) * (x - left) + first

    real = not isinstance(_item(fp), types.Complex)
    return between if _numbers(x) and _is_vector(xp) and _is_vector(fp) and real else None


def _array_equal(a1: Any, a2: Any) -> Any:
    def compare(a1: Any, a2: Any) -> Any:
        if a1.shape != a2.shape:
            return False
        for index in np.ndindex(a1.shape):  # noqa: SIM110
            if a1[index] != a2[index]:
                return False
        return True

    first, second = _axes(a1, a2)
    return (compare if first == second else lambda a1, a2: False) if first and second else None


def _allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> Any:
    def compare(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> Any:
        others = np.broadcast_to(b, a.shape)
        for index in np.ndindex(a.shape):  # noqa: SIM110
            if not np.isclose(a[index], others[index], rtol, atol):
                return False
        return True

    return compare if all(_axes(a, b)) and a.ndim >= b.ndim else None


def _heaviside(x1: Any, x2: Any) -> Any:
    kind = _numbers(x1, x2) and _common(x1, x2, types.float32)
    return (lambda x1, x2: kind(x2 if x1 == 0 else x1 if x1 != x1 else x1 > 0)) if kind else None


def _frexp(x: Any) -> Any:
    return (lambda x: math.frexp(x)) if isinstance(x, types.Float) else None


def _modf(x: Any) -> Any:
    return (lambda x: math.modf(x)) if isinstance(x, types.Float) else None


def _fill_diagonal(a: Any, val: Any) -> Any:
    def fill(a: Any, val: Any) -> None:
        for index in range(min(a.shape)):
            a[index, index] = val

    return fill if _axes(a) == (2,) and _numbers(val) else None


def _ndim(a: Any) -> Any:
    count = getattr(a, "ndim", 0)
    return (lambda a: count) if isinstance(a, (types.Array, *_NUMBER)) else None


def _copyto(dst: Any, src: Any) -> Any:
    def copy(dst: Any, src: Any) -> None:
        dst[...] = src

    return copy if isinstance(dst, types.Array) else None


def _lower_sort(context: Any, builder: Any, sig: Any, arguments: Any) -> Any:
    return context.compile_internal(builder, _sort, sig, arguments)


def _sort(array: Any) -> None:
    """Heapsort along the last axis, with NaN at the end. It needs no stack."""
    for leading in np.ndindex(array.shape[:-1]):
        row = array[leading]
        start, end = len(row) // 2, len(row)
        while end > 1:
            if start:
                start -= 1
            else:
                end -= 1
                row[0], row[end] = row[end], row[0]
            parent = start
            while 2 * parent + 1 < end:
                child = 2 * parent + 1
                if child + 1 < end and _before(row[child], row[child + 1]):
                    child += 1
                if not _before(row[parent], row[child]):
                    break
                row[parent], row[child] = row[child], row[parent]
                parent = child


@register_jitable  # type: ignore[untyped-decorator]
def _before(a: Any, b: Any) -> Any:
    return a < b or (b != b and a == a)
