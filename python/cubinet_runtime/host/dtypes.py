"""Element types. Plain numbers need no NumPy until someone asks for their `dtype`."""

from __future__ import annotations

from .. import elements

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NUMBERS = {
    "bool": "|b1", "int8": "|i1", "int16": "<i2", "int32": "<i4", "int64": "<i8",
    "uint8": "|u1", "uint16": "<u2", "uint32": "<u4", "uint64": "<u8",
    "float16": "<f2", "float32": "<f4", "float64": "<f8", "complex64": "<c8", "complex128": "<c16",
}  # fmt: skip
_SPELLINGS = {
    spelling: typestr
    for name, typestr in _NUMBERS.items()
    for spelling in (name, typestr, typestr[1:])
}
_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


class ElementType:
    """`number` and `size` are what a launch compares: see elements.py."""

    __slots__ = ("_dtype", "number", "size", "typestr")

    def __init__(self, spec: Any) -> None:
        """`spec` is anything that `numpy.dtype` takes."""
        if isinstance(spec, type):
            spec = _PYTHON_TYPES.get(spec, spec)
        self._dtype: Any = None
        if isinstance(spec, str) and spec in _SPELLINGS:
            self.typestr = _SPELLINGS[spec]
            self.number, self.size = elements.from_typestr(self.typestr)
            return
        if isinstance(spec, str) and spec == "bfloat16":  # which has no typestr of its own
            self.typestr = "<V2"
            self.number, self.size = elements.from_typestr(spec)
            return
        import numpy

        self._dtype = numpy.dtype(spec)
        if self._dtype.hasobject:
            raise TypeError(f"a device array cannot hold Python objects, as {self._dtype} does.")
        if self._dtype.shape:
            raise TypeError(f"the dtype {self._dtype} is an array: add its extents to the shape.")
        self.typestr = self._dtype.str
        self.number, self.size = elements.from_dtype(self._dtype)

    @classmethod
    def of_buffer(cls, buffer: memoryview) -> ElementType | None:
        """None unless the buffer holds plain numbers."""
        name = elements.name_of(elements.from_format(f"{buffer.itemsize} {buffer.format}")[0])
        return cls(name) if name in _NUMBERS else None

    @property
    def dtype(self) -> Any:
        if self._dtype is None:
            import numpy

            self._dtype = numpy.dtype(elements.for_numpy(self.spec))
        return self._dtype

    @property
    def spec(self) -> Any:
        """What makes this type again, in any wheel."""
        if self._dtype is not None:
            return self._dtype
        return "bfloat16" if self.typestr == "<V2" else self.typestr

    @property
    def is_record(self) -> bool:
        return self._dtype is not None and self._dtype.names is not None

    def dlpack_type(self) -> tuple[int, int]:
        """DLPack's code and number of bits."""
        if str(self) not in _NUMBERS and str(self) != "bfloat16":
            raise BufferError(f"DLPack has no type for {self.dtype}.")
        return divmod(self.number, 256)

    def __str__(self) -> str:
        return elements.name_of(self.number)
