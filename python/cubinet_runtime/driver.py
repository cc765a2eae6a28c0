"""Call the driver from Python, for all that does not happen on every launch."""

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import EllipsisType

    from _typeshed import ReadableBuffer

    Argument = int | ReadableBuffer | EllipsisType | None

_CAPTURE_MODE_RELAXED = 2
_CAPTURE_IMPLICIT = 906


def call(name: str, *args: "Argument") -> list[int]:
    """Call the symbol `name`, and return what it wrote for each `...`, as unsigned integers."""
    status, *results = _native.call(name, *args)
    check(name, status)
    return results


def get(name: str, *args: "Argument") -> int:
    """`call`, for a function with one result."""
    return call(name, *args)[0]


def check(name: str, status: int) -> None:
    if status:
        from .errors import from_status

        raise from_status(name, status)


def device_count() -> int:
    return get("cuDeviceGetCount", ...)


def is_capturing(stream: int) -> bool:
    """Whether waiting for `stream`, or copying on it, would break the capture of a graph."""
    status, capture = _native.call("cuStreamIsCapturing", stream, ...)
    if status == _CAPTURE_IMPLICIT:
        return True
    check("cuStreamIsCapturing", status)
    return capture != 0


class Undoing:
    """A `with` block that ends in a driver call, whose failure never hides an earlier one."""

    def undo(self) -> None:
        raise NotImplementedError

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            self.undo()
        except Exception:
            if failure is None:
                raise


class CaptureRelaxed(Undoing):
    """Inside, loading and allocating do not break a graph capture that is under way."""

    def __enter__(self) -> None:
        self._mode = bytearray(_CAPTURE_MODE_RELAXED.to_bytes(4, "little"))
        self.undo()

    def undo(self) -> None:
        call("cuThreadExchangeStreamCaptureMode", self._mode)
