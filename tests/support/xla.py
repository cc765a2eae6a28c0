"""Play XLA: build the call frames of its foreign function interface, and call a handler."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p, pointer

CAPTURABLE = 1


def _struct(head=True, **fields):
    start = {"size": c_size_t, "extension": c_void_p} if head else {}
    cls = type("Struct", (ctypes.Structure,), {"_fields_": [*(start | fields).items()]})
    cls.of = lambda **values: cls(**{"size": ctypes.sizeof(cls)} | values)
    return cls


Version = _struct(major=c_int, minor=c_int)
Metadata = _struct(False, size=c_size_t, version=Version, traits=c_uint32, state=c_int64)
Extension = _struct(False, size=c_size_t, kind=c_int, next=c_void_p, metadata=POINTER(Metadata))
MakeError = ctypes.CFUNCTYPE(c_void_p, POINTER(_struct(message=c_char_p, code=c_int)))
GetStream = ctypes.CFUNCTYPE(c_void_p, POINTER(_struct(context=c_void_p, stream=c_void_p)))
Api = _struct(
    version=Version, internal=c_void_p, error=MakeError, others=c_void_p * 3, stream=GetStream
)
Buffer = _struct(dtype=c_int, data=c_void_p, rank=c_int64, shape=POINTER(c_int64))
Buffers = _struct(count=c_int64, kinds=POINTER(c_int), buffers=POINTER(POINTER(Buffer)))
String = _struct(False, text=c_char_p, length=c_size_t)
Words = _struct(False, dtype=c_int, count=c_size_t, words=POINTER(c_int64))
Attributes = _struct(
    count=c_int64, kinds=POINTER(c_int), names=POINTER(POINTER(String)), values=POINTER(c_void_p)
)
Frame = _struct(
    api=POINTER(Api),
    context=c_void_p,
    stage=c_int,
    operands=Buffers,
    results=Buffers,
    attributes=Attributes,
    future=c_void_p,
)


class XlaError(Exception):
    """What a handler has returned."""


def _array(kind, items):
    return (kind * len(items))(*items)


def _buffers(arrays):
    buffers = [
        pointer(Buffer.of(data=address, rank=len(shape), shape=_array(c_int64, shape)))
        for address, shape in arrays
    ]
    kinds = _array(c_int, [1] * len(arrays))
    return Buffers.of(count=len(arrays), kinds=kinds, buffers=_array(POINTER(Buffer), buffers))


def function_in(capsule):
    """The handler, as a function that lets go of the GIL."""
    unwrap = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)
    address = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    return ctypes.CFUNCTYPE(c_void_p, POINTER(Frame))(address)


def metadata_of(capsule, version):
    """The version and the traits that a handler reports to an XLA of this version."""
    metadata = Metadata.of()
    extension = Extension.of(kind=1, metadata=pointer(metadata))
    api = version and pointer(Api.of(version=Version.of(major=version[0], minor=version[1])))
    assert not function_in(capsule)(Frame.of(extension=ctypes.addressof(extension), api=api))
    return (metadata.version.major, metadata.version.minor), metadata.traits


class Call:
    """One custom call. Each operand and result is an address and a shape."""

    def __init__(self, capsule, words, operands, results, stream=None, name=b"kernel"):
        def make_error(request):
            self._messages.append(request.contents.message.decode())
            return len(self._messages)

        def get_stream(request):
            request.contents.stream = stream

        self.handler, self._messages = function_in(capsule), []
        self.api = Api.of(
            version=Version.of(minor=3), error=MakeError(make_error), stream=GetStream(get_stream)
        )
        self._values = Words(5, len(words), _array(c_int64, words)), String(name, len(name))
        names = [pointer(String(text, len(text))) for text in (b"call", b"kernel")]
        self.frame = Frame.of(
            api=pointer(self.api),
            stage=3,
            operands=_buffers(operands),
            results=_buffers(results),
            attributes=Attributes.of(
                count=2,
                kinds=_array(c_int, [1, 4]),
                names=_array(POINTER(String), names),
                values=_array(c_void_p, [*map(ctypes.addressof, self._values)]),
            ),
        )

    def __call__(self):
        if error := self.handler(self.frame):
            raise XlaError(self._messages[error - 1])
