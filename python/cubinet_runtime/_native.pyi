from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Self, SupportsIndex

from _typeshed import ReadableBuffer

_Dimensions = SupportsIndex | Sequence[SupportsIndex]
_Config = (
    tuple[_Dimensions, _Dimensions]
    | tuple[_Dimensions, _Dimensions, Any]
    | tuple[_Dimensions, _Dimensions, Any, SupportsIndex]
)

bundle: memoryview
checked: bool  # it has the checker, and so runs everything on the CPU
element_numbers: dict[str, int]
enums: tuple[str, ...]  # the members of each of C's named enums, in order, with commas between

class Launch:
    """A kernel with its launch configuration. Call it with the kernel's arguments."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def _route(self, routes: dict[bytes, Any], args: tuple[Any, ...], /) -> bytes | None:
        """Launch the kernel that `routes` has under the key of `args`, in this configuration.

        If it has none, nothing is launched and the key is returned: empty if `args` have no key.
        """

class KernelBase:
    def __new__(cls, plan: tuple[object, ...], /) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __getitem__(self, config: _Config, /) -> Launch: ...
    def forall(
        self,
        ntasks: SupportsIndex,
        tpb: SupportsIndex = 0,
        stream: Any = 0,
        sharedmem: SupportsIndex = 0,
    ) -> Launch:
        """Configure a launch with at least `ntasks` threads, in blocks sized by occupancy."""

    def _watch(self, watcher: Callable[..., object], /) -> None:
        """Call it before each launch starts, with what native/binding/watching.c describes."""

    def _launches(self, signature: int, variant: int, /) -> int: ...
    def _layouts(self, args: tuple[Any, ...], inputs: int, /) -> bytes:
        """The key that ufuncs/operands.py reads. Empty for too many or too few `args`."""

class View:
    """A base class for arrays that a launch reads without touching Python.

    Strides are in bytes, `element` comes from elements.py, a `device` of -1 means host memory, and
    a `stream` of -1 means that no stream needs ordering against the launch.
    """

    _stream: int
    def __init__(
        self,
        address: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        element: tuple[int, int],
        device: int,
        stream: int = -1,
        read_only: bool = False,
    ) -> None: ...
    @property
    def _address(self) -> int: ...
    @property
    def _device(self) -> int: ...
    @property
    def _read_only(self) -> bool: ...

def call(name: str, /, *args: int | ReadableBuffer | EllipsisType | None) -> list[int]:
    """Call a function of native/cuda/driver.h without the GIL, if the arguments suit its types.

    Returns its status, then what it wrote for each `...`.
    """

def has(name: str, /) -> bool: ...
def describe_status(status: int, /) -> tuple[str | None, str | None]: ...
def enter_device(device: int, /) -> tuple[Any, int]:
    """Make a context on `device` current (-1: any). Returns it, and how many contexts to pop."""

def device_setting() -> str:
    """The value of CUBINET_DEVICE, or an empty string."""

def shape_block(threads: int, rank: int, /) -> tuple[int, int, int]: ...
def copy_elements(
    target: int,
    source: ReadableBuffer,
    offset: int,
    itemsize: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    /,
) -> None:
    """Copy an array's elements, and no byte between them, from `offset` in `source`."""

def copy_strided(
    to: int,
    from_: int,
    run: int,
    extents: tuple[int, ...],
    to_strides: tuple[int, ...],
    from_strides: tuple[int, ...],
    /,
) -> None:
    """Copy runs of bytes between host addresses. The first axis is the innermost."""

def address_of(buffer: ReadableBuffer, /) -> int:
    """The address of its first element."""

def export_tensor(
    owner: object,
    address: int,
    device: tuple[int, int],
    code_and_bits: tuple[int, int],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    versioned: bool,
    flags: int,
    /,
) -> object:
    """A DLPack capsule that keeps `owner` alive. Strides count elements."""

def offer_to_xla(key: int, twin: KernelBase, /) -> tuple[object, object, object]:
    """Give XLA's handlers a kernel that nothing else launches, unless they have one under `key`.

    Returns the handlers, as capsules: for the CPU, for a GPU, and for a GPU's graphs.
    """

def make_operator(*members: object) -> tuple[Any, Any]:
    """The functions `attempt` and `call` of native/binding/operators.c, which lists `members`."""

def make_ufunc_call(*members: object) -> Callable[..., Any]:
    """The `__call__` of a ufunc. native/binding/ufuncs.c lists `members`, and trusts them."""

def cpu_limits(entry: str, /) -> tuple[int, int, int] | None:
    """The automatic block, largest block and static shared memory of a linked `cpu` kernel."""

def cpu_resident(entry: str, /) -> int:
    """The most threads that the grid of a cooperative `cpu` kernel can have."""
