"""Work in the context that a launch would use, which native/cuda/contexts.c chooses."""

from . import _native, driver
from .driver import Context

__all__ = ["Context", "OnDevice"]


class OnDevice(driver.Undoing):
    """Inside, a context on `device` is current, as in a launch. None takes the current device."""

    def __init__(self, device: int | None = None) -> None:
        if device is not None and device < 0:
            raise ValueError(f"There is no device {device}.")
        self._device = -1 if device is None else device

    def __enter__(self) -> Context:
        entered: tuple[Context, int] = _native.enter_device(self._device)
        context, self._pushed = entered
        return context

    def undo(self) -> None:
        for _ in range(self._pushed):
            driver.call("cuCtxPopCurrent_v2", ...)
