"""A typed region of memory: the part of an array that copies and protocols need."""

from .. import _native
from . import streams
from .dtypes import ElementType
from .layout import Layout
from .pool import Lease

_DEFAULT: object = 0  # Python has one object for this number, so the usual stream is quick to spot
_describe = _native.View.__init__


class Region(_native.View):
    """Elements on a device or on the host. It keeps `owner`, and so their memory, alive."""

    __slots__ = ("_layout", "_owner", "_stream_object", "_type")

    def __init__(
        self,
        layout: Layout,
        type_: ElementType,
        device: int,
        owner: object,
        stream: object = 0,
        read_only: bool = False,
    ) -> None:
        handle = 0 if stream is _DEFAULT else streams.handle_of(stream)
        element = type_.number, type_.size
        _describe(
            self, layout.address, layout.shape, layout.strides, element, device, handle, read_only
        )
        self._layout = layout
        self._type = type_
        self._owner = owner
        self._stream_object = stream or 0

    def _escape(self, captured_on: int = 0) -> None:
        """Hear of a use that its stream will not wait for, perhaps in a graph. C calls this too."""
        if isinstance(lease := self._owner, Lease):
            lease.escape()
            if captured_on:
                lease.capture_in(captured_on)

    def _expose(self) -> None:
        """Hear that its address goes to someone who may ignore its stream."""
        if isinstance(self._owner, Lease):
            self._owner.expose()
