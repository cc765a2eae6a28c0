"""Call the driver from Python, off the path of a launch, and wrap the objects that it holds."""

import sys

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import EllipsisType

    from _typeshed import ReadableBuffer

    from .manifest import Image, Signature, Variant

    Argument = int | ReadableBuffer | EllipsisType | None

MAX_THREADS, STATIC_SHARED, LOCAL, REGISTERS, DYNAMIC_SHARED, _CARVEOUT = 0, 1, 3, 4, 8, 9
_INVALID_VALUE, _OUT_OF_MEMORY = 1, 2
_RESOURCE_SM, _SM_COUNT_OFFSET = 1, 96
_NO_PARTITIONS = {801, 914, 915}  # a GPU or a mode in which the driver makes no green contexts
_LIMIT_STACK_SIZE, _DEFAULT_STACK = 0, 16384
_LARGE_BLOCK = 256  # see `Function.max_large`
_CAPTURE_MODE_RELAXED = 2
_CAPTURE_IMPLICIT = 906
_MULTIPROCESSORS, _MAJOR, _MINOR, _COOPERATIVE, _SHARED_OPT_IN = 16, 75, 76, 95, 97

_retained: dict[int, int] = {}  # device -> the handle of its primary context
_handles: dict[int, set[int]] = {}  # device -> the handles of all its contexts that were met


def call(name: str, *args: "Argument") -> list[int]:
    """Call a function of native/cuda/driver.h. Returns what it wrote for each `...`, unsigned."""
    status, *results = _native.call(name, *args)
    if status:
        if status == _OUT_OF_MEMORY and _reclaim():
            status, *results = _native.call(name, *args)
        check(name, status)
    return results


def _reclaim() -> bool:
    """Have the pool of every wheel in the process give its memory back. False if there is none."""
    import gc

    modules = [each for name, each in list(sys.modules.items()) if name.endswith(".host.memory")]
    hooks = [each.__cubinet_reclaim__ for each in modules if hasattr(each, "__cubinet_reclaim__")]
    if hooks:
        gc.collect()  # arrays that only a cycle keeps
    for hook in hooks:
        hook()
    return bool(hooks)


def get(name: str, *args: "Argument") -> int:
    """`call`, for a function with one result."""
    return call(name, *args)[0]


def check(name: str, status: int) -> None:
    if status:
        from .errors import from_status

        raise from_status(name, status)


def device_count() -> int:
    return get("cuDeviceGetCount", ...)


def device_name(device: int) -> str:
    name = bytearray(256)
    call("cuDeviceGetName", name, len(name), device)
    return name.partition(b"\0")[0].decode(errors="replace")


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


class Pushed(Undoing):
    """Inside, the context with this handle is current."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        call("cuCtxPushCurrent_v2", self._handle)

    def undo(self) -> None:
        call("cuCtxPopCurrent_v2", ...)


class CaptureRelaxed(Undoing):
    """Inside, loading and allocating do not break a graph capture that is under way."""

    def __enter__(self) -> None:
        self._mode = bytearray(_CAPTURE_MODE_RELAXED.to_bytes(4, "little"))
        self.undo()

    def undo(self) -> None:
        call("cuThreadExchangeStreamCaptureMode", self._mode)


class Context:
    """One lifetime of a driver context: after a reset, the same handle has a new `id`."""

    def __init__(self, id_: int) -> None:
        self.id = id_
        self.handle = get("cuCtxGetCurrent", ...)
        self.device = get("cuCtxGetDevice", ...)
        self.capability = (self.attribute(_MAJOR), self.attribute(_MINOR))
        self.max_shared = self.attribute(_SHARED_OPT_IN)
        self.cooperative = bool(self.attribute(_COOPERATIVE))
        self.siblings = _handles.setdefault(self.device, set())
        self.siblings.add(self.handle)

    def multiprocessors(self) -> int:
        """How many its kernels run on. A green context has only some of the device's."""
        if not _native.has("cuCtxGetDevResource"):  # nor has the driver green contexts
            return self.attribute(_MULTIPROCESSORS)
        resource = bytearray(1024)
        status, *_ = _native.call("cuCtxGetDevResource", self.handle, resource, _RESOURCE_SM)
        if status in _NO_PARTITIONS:
            return self.attribute(_MULTIPROCESSORS)
        check("cuCtxGetDevResource", status)
        return int.from_bytes(resource[_SM_COUNT_OFFSET:][:4], sys.byteorder)

    def attribute(self, number: int) -> int:
        return get("cuDeviceGetAttribute", ..., number, self.device)

    def __str__(self) -> str:
        major, minor = self.capability
        return f"device {self.device}, {device_name(self.device)} (sm_{major}{minor})"


class Library:
    """An image that the driver holds, for every context."""

    def __init__(self, code: memoryview, entry: str) -> None:
        self.handle = get("cuLibraryLoadData", ..., code, None, None, 0, None, None, 0)
        try:
            self.kernel = get("cuLibraryGetKernel", ..., self.handle, entry.encode() + b"\0")
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        _native.call("cuLibraryUnload", self.handle)  # after a failure, which is the one to report


class Function:
    """A variant in one context, with the image that it came from and those that were rejected."""

    image: "Image"  # kernel.py sets these two, once it has found the image that loads
    rejected: "list[tuple[Image, str]]"
    counts_blocks = False  # the kernel declares `grid`

    def __init__(
        self, library: Library, signature: "Signature", variant: "Variant", context: Context
    ) -> None:
        self.library = library
        self.signature = signature
        self.variant = variant
        self.handle = get("cuKernelGetFunction", ..., library.kernel)
        self.max_threads = self.max_asked = self.attribute(MAX_THREADS)  # see native/core/plan.h
        self._static_shared = self.attribute(STATIC_SHARED)
        self.max_shared = context.max_shared - self._static_shared
        self.granted_shared = self.attribute(DYNAMIC_SHARED)
        if signature["carveout"] is not None:
            call("cuFuncSetAttribute", self.handle, _CARVEOUT, signature["carveout"])
        if "stack" in signature or "recursive" in signature:
            _reserve_stack(signature.get("stack"))
        if _native.has("cuFuncGetParamInfo"):
            self._check_parameters()

    @property
    def max_large(self) -> int:
        """The largest automatic block of a large launch that has no dynamic shared memory.

        Occupancy favours 1,024 threads, but a multiprocessor then idles while the last warps of a
        block end. Threads that share memory or wait for the grid do gain from a large block.
        Where blocks are counted, their size decides which threads run, so it must not vary.
        """
        together = self.signature["cooperative"] or self._static_shared or self.counts_blocks
        return self.max_asked if together else min(self.max_asked, _LARGE_BLOCK)

    def attribute(self, number: int) -> int:
        return get("cuFuncGetAttribute", ..., number, self.handle)

    def _check_parameters(self) -> None:
        parameters = self.signature["parameters"] + self.variant.get("parameters", [])
        expected = [[each["offset"], each["size"]] for each in parameters]
        found: list[list[int]] = []
        while len(found) < len(expected):  # one more would be an error under compute-sanitizer
            status, *layout = _native.call("cuFuncGetParamInfo", self.handle, len(found), ..., ...)
            if status == _INVALID_VALUE:
                break
            check("cuFuncGetParamInfo", status)
            found.append(layout)
        if found != expected:
            from .errors import wrong_parameters

            raise wrong_parameters(self.variant["entry"], expected, found)


def _reserve_stack(asked: int | None) -> None:
    """The size holds for the whole current context, so it only ever grows.

    The driver sets memory aside for as many threads as the GPU can hold. Where that is too much
    and the author has asked for no size, a smaller one has to do.
    """
    from .errors import CudaError

    size, present = asked or _DEFAULT_STACK, get("cuCtxGetLimit", ..., _LIMIT_STACK_SIZE)
    while size > present:
        try:
            call("cuCtxSetLimit", _LIMIT_STACK_SIZE, size)
            return
        except CudaError as error:
            if asked or error.code != _OUT_OF_MEMORY:
                error.add_note(
                    f"The kernel needs a stack of {size} bytes for every thread that the GPU can "
                    "hold. Free some of its memory, or build the kernel with a smaller 'stack'."
                )
                raise
        size //= 2


def describe_current(id_: int) -> tuple[Context, int, int, int]:
    context = Context(id_)
    return context, context.handle, context.device, context.multiprocessors()


def retain_primary(ordinal: int) -> int:
    """The primary context, started again if it was reset. We hold one reference for good."""
    device = get("cuDeviceGet", ..., ordinal)
    with CaptureRelaxed():
        handle = get("cuDevicePrimaryCtxRetain", ..., device)
        held, _retained[device] = device in _retained, handle
        if held:
            call("cuDevicePrimaryCtxRelease_v2", device)
    return handle
