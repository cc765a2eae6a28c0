"""Devices and contexts. native/contexts.c decides which context a launch uses."""

from . import _native, driver

_MULTIPROCESSORS, _MAJOR, _MINOR, _COOPERATIVE, _SHARED_OPT_IN = 16, 75, 76, 95, 97

_retained: dict[int, int] = {}  # device -> the handle of its primary context


class Context:
    """One lifetime of a driver context: after a reset, the same handle has a new `id`."""

    def __init__(self, id_: int) -> None:
        self.id = id_
        self.handle = driver.get("cuCtxGetCurrent", ...)
        self.device = driver.get("cuCtxGetDevice", ...)
        self.capability = (self.attribute(_MAJOR), self.attribute(_MINOR))
        self.max_shared = self.attribute(_SHARED_OPT_IN)
        self.cooperative = bool(self.attribute(_COOPERATIVE))

    def attribute(self, number: int) -> int:
        return driver.get("cuDeviceGetAttribute", ..., number, self.device)

    def __str__(self) -> str:
        name = bytearray(256)
        driver.call("cuDeviceGetName", name, len(name), self.device)
        text = name.partition(b"\0")[0].decode(errors="replace")
        return "device {}, {} (sm_{}{})".format(self.device, text, *self.capability)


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


def describe_current(id_: int) -> tuple[Context, int, int, int]:
    context = Context(id_)
    return context, context.handle, context.device, context.attribute(_MULTIPROCESSORS)


def retain_primary(ordinal: int) -> int:
    """The primary context, started again if it was reset. We hold one reference for good."""
    device = driver.get("cuDeviceGet", ..., ordinal)
    with driver.CaptureRelaxed():
        handle = driver.get("cuDevicePrimaryCtxRetain", ..., device)
        held, _retained[device] = device in _retained, handle
        if held:
            driver.call("cuDevicePrimaryCtxRelease_v2", device)
    return handle
