"""A typed region of memory: the part of an array that copies and protocols need."""

from .. import _native
from . import streams
from .dtypes import ElementType
from .layout import Layout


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
        element, handle = (type_.number, type_.size), streams.handle_of(stream)
        super().__init__(
            layout.address, layout.shape, layout.strides, element, device, handle, read_only
        )
        self._layout = layout
        self._type = type_
        self._owner = owner
        self._stream_object = stream or 0
