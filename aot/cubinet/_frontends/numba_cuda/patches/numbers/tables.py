"""Ways to take the place of Numba's typing or lowering of a built-in."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.errors import NumbaError
from numba.cuda import types
from numba.cuda.descriptor import cuda_target

Lowering = Callable[[Any, Any, Any, Any], Any]  # takes a context, a builder, a signature and values
Case = tuple[Any, Lowering] | None  # a signature with its code, or None to leave the call to Numba

NARROW_FLOATS = (types.float16, types.bfloat16)
SCALARS = (types.Number, types.Boolean)

_MODULES = ("builtins", "_operator", "math", "cmath", "numpy")

_cases: dict[object, Callable[[Any], Case]] = {}


def install() -> None:
    cuda_target.target_context.refresh()  # of two entries for the same types, Numba takes the later
    numbas = types.Function.get_call_type

    def get_call_type(function: Any, context: Any, args: Any, kws: Any) -> Any:
        choose = _cases.get(function.typing_key)
        if choose and not kws and (case := choose(tuple(map(_plain, args)))):
            signature, lowering = case
            lower(lowering, *signature.args, code=lowering)
            function._impl_keys[signature.args] = lowering
            return signature
        try:
            return numbas(function, context, args, kws)
        except NumbaError as error:
            # Where a narrow number is refused, a wider one with the same value may be taken.
            wider = tuple(map(_wider, args))
            if wider == tuple(args) or not _takes_any_number(function.typing_key, args):
                raise
            try:
                return numbas(function, context, wider, kws)
            except NumbaError:
                raise error from None

    types.Function.get_call_type = get_call_type


def retype(function: object, choose: Callable[[Any], Case]) -> None:
    """Show `choose` the types of the arguments of each call, before Numba sees them."""
    _cases[function] = choose


def lower(function: object, *formal: Any, code: Lowering) -> None:
    cuda_target.target_context.insert_func_defn([(code, function, formal)])


def cast_through(source: Any, middle: Any, target: Any) -> None:
    """Convert in two steps, of which the first must be exact."""

    def cast(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
        return context.cast(builder, context.cast(builder, value, given, middle), middle, wanted)

    lower_cast(source, target, cast)


def lower_cast(source: Any, target: Any, code: Callable[..., Any]) -> None:
    cuda_target.target_context._insert_cast_defn([(code, (source, target))])


def compiled(function: Callable[..., Any]) -> Lowering:
    """The lowering that calls a function written in Python."""
    return lambda context, builder, sig, args: context.compile_internal(
        builder, function, sig, args
    )


def forwarded(function: object) -> Lowering:
    """Numba's own lowering of `function`, for a case that only chooses other types."""
    return lambda context, builder, sig, args: context.get_function(function, sig)(builder, args)


def unchanged(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """The first argument, which Numba has converted to the signature's type."""
    return args[0]


def _plain(kind: Any) -> Any:
    return types.unliteral(kind.type if isinstance(kind, types.Optional) else kind)


def _takes_any_number(function: object, args: Any) -> bool:
    """Whether it is Python's or NumPy's. But as an index of an array, a bool is no number."""
    module = (getattr(function, "__module__", None) or "").partition(".")[0]
    known = isinstance(function, np.ufunc) or module in _MODULES
    return known and not any(isinstance(each, types.Array) for each in args)


def _wider(kind: Any) -> Any:
    if isinstance(kind, types.Boolean):
        return types.int8
    return types.float32 if kind in NARROW_FLOATS else kind
