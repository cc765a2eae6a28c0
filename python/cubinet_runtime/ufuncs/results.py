"""Give results the kind of array that the inputs have."""

from __future__ import annotations

import sys

from .._native import View
from ..allocation import allocate
from ..elements import bases_of
from .operands import ARRAY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .operands import Operand

_LIBRARIES = {"torch": "torch", "cupy": "cupy", "jax": "jax", "jaxlib": "jax", "numpy": "numpy"}


def library_of(value: object) -> str:
    """Empty unless it is one that needs special care."""
    return next((_LIBRARIES[name] for name, _ in bases_of(type(value)) if name in _LIBRARIES), "")


def model_among(values: Sequence[Any], operands: Sequence[Operand]) -> int | None:
    """Which to allocate like: the first array on a GPU, else one that is not NumPy's, else any."""
    arrays = [at for at, each in enumerate(operands) if each.kind == ARRAY]
    return min(
        arrays,
        key=lambda at: (operands[at].on_host, library_of(values[at]) == "numpy"),
        default=None,
    )


def maker(like: object, own: Operand | None, wanted: Operand) -> Callable[[Any], Any]:
    """What makes an array in C order from any model with the class and layout of `like`."""
    shape, dtype = wanted.shape, wanted.dtype
    if own is None:  # only scalars are given
        try:
            nothing = __import__("numpy").empty(0)
        except ImportError:
            nothing = None
        return lambda _: allocate(nothing, shape, dtype)
    # These short cuts do once what `allocate` would do on each call.
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    alike = (own.dtype, own.shape, own.strides) == (dtype, shape, wanted.strides)
    if alike and torch and type(like) is torch.Tensor:
        return torch.empty_like  # type: ignore[no-any-return]
    if cupy and type(like) is cupy.ndarray and dtype != "bfloat16":
        return _cupy_maker(cupy, shape, dtype)
    if isinstance(like, View) and not own.on_host and hasattr(like, "_allocate"):
        return _own_maker(shape, dtype)
    return lambda model: allocate(model, shape, dtype)


def _cupy_maker(cupy: Any, shape: tuple[int, ...], dtype: str) -> Callable[[Any], Any]:
    array, type_, current = cupy.ndarray, cupy.dtype(dtype), cupy.cuda.runtime.getDevice

    def make(model: Any) -> Any:
        here = model.data.device_id == current()
        return array(shape, type_) if here else allocate(model, shape, dtype)

    return make


def _own_maker(shape: tuple[int, ...], dtype: str) -> Callable[[Any], Any]:
    from ..contexts import OnDevice
    from ..host.array import DeviceNDArray
    from ..host.creation import _form

    def make(model: Any) -> Any:
        layout, type_ = _form(shape, dtype, None, "C")
        with OnDevice(model._device) as context:
            return DeviceNDArray._allocate(context, layout, type_, model._stream_object)

    return make


def finisher(like: object, scalar: bool) -> Callable[[Any], Any] | None:
    """What turns an array from `maker` into the result, if it is not that already.

    With `scalar`, the array has no axes, and the result is what that library's `sum` gives.
    """
    library = library_of(like)
    if library == "jax":  # which has no arrays to write to
        return sys.modules["jax"].dlpack.from_dlpack  # type: ignore[no-any-return]
    return _on_host if scalar and library not in ("torch", "cupy") else None


def _on_host(array: Any) -> Any:
    if not hasattr(array, "copy_to_host"):
        return array[()]
    found = array.copy_to_host()
    if stream := array.stream:  # Numba's copy does not wait for that
        getattr(stream, "synchronize", lambda: None)()
    return found[()]
