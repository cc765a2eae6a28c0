"""What a front end hands on: NVVM IR, and all else that decides the images made from it.

Captures store a `Spec`, so a new field needs a default, and none is renamed: see capture.py.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakValueDictionary

from .._support.cache import digest
from .declaration import Declaration
from .manifest import Argument, Condition, Mapping, Parameter, Raise, Serves, Type, Ufunc


@dataclass(frozen=True)
class LinkInput:
    """Foreign code from ``link=``, or a helper library of the front end."""

    name: str
    kind: str  # "cu", "ptx", "cubin", "fatbin", "o", "a" or "ltoir"
    data: bytes
    builtin: bool = False  # supplied by the front end, not by the author


@dataclass(frozen=True)
class Table:
    """Constant data that is too large for IR, which only declares `symbol` in global memory."""

    sha256: str
    data: bytes = field(repr=False)  # a whole number of 64-bit words

    @property
    def symbol(self) -> str:
        return TABLE_PREFIX + self.sha256

    def __reduce__(self) -> tuple[object, ...]:
        return _shared_table, (self.sha256, self.data)


TABLE_PREFIX = "cubinet_table_"
_tables: WeakValueDictionary[str, Table] = WeakValueDictionary()


def _shared_table(sha256: str, data: bytes) -> Table:
    """Each signature comes from a process of its own, with a copy."""
    return _tables.setdefault(sha256, Table(sha256, data))


@dataclass(frozen=True)
class Options:
    fastmath: bool = False
    opt: bool = True
    debug: bool = False
    lineinfo: bool = False
    lto: bool = True
    max_registers: int | None = None


@dataclass(frozen=True)
class Program:
    """One entry point with all that it calls, for any architecture."""

    entry: str
    modules: tuple[str, ...]  # NVVM IR as text, with canonical names; the entry's module is first
    options: Options = Options()
    links: tuple[LinkInput, ...] = ()
    include_dirs: tuple[str, ...] = ()  # for "cu" inputs
    cooperative: bool = False
    recursive: bool = False  # so no compiler can tell how much stack it needs
    tables: tuple[Table, ...] = ()
    sites: str = ""  # only if it is to be checked: the JSON that `_model.checks` describes

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is the same wherever the environment and the project lie."""
        return digest(replace(self, include_dirs=()))


@dataclass(frozen=True)
class Specialization:
    """The code of one variant."""

    name: str
    conditions: list[Condition]
    program: Program
    # With one, the entry also takes the asked grid and block: see `offsets.of_asked_launch`.
    mapping: Mapping | None = None
    architectures: tuple[str, ...] | None = None  # those of the build's to compile it for, or all
    excluded: tuple[str, ...] = ()  # but for these architectures, and kinds of them
    # If the cost model chose it: an image is dropped if its registers keep resident less than this
    # share of the warps of the next variant without a mapping.
    least_occupancy: float | None = None

    def __post_init__(self) -> None:
        if self.mapping:
            block, axes, work = self.mapping["block"], self.mapping["axes"], self.mapping["work"]
            complete = sorted(axes) == [0, 1, 2] and len(block) == len(work) == 3
            if not complete or min(block + work) < 1 or block[2] > 64 or math.prod(block) > 1024:
                raise ValueError(f"variant {self.name} has an impossible mapping: {self.mapping}")


@dataclass(frozen=True)
class Advice:
    """Something for the author to fix that does not stop the build."""

    message: str
    file: str | None = None
    line: int | None = None
    # Only for a warning that a comment can silence:
    topic: str = ""  # its name in that comment
    cause: str = ""  # the part of the message that is the same for every kernel
    lines: tuple[int, ...] = ()  # all that it is about


@dataclass(frozen=True)
class Lowered:
    """One signature of a kernel or device function, as it leaves the front end."""

    text: str
    types: list[Type]  # all that could be written counts as written, until the optimiser looks
    returns: Type
    parameters: list[Parameter]
    program: Program
    optimize: bool  # the program holds markers, which only the optimiser can expand
    carveout: int | None
    raises: dict[str, Raise] | None
    advice: list[Advice]
    linked_files: list[str]  # absolute paths of the author's `link=` files and their headers
    serves: Serves | None = None  # None where the content cannot be compared
    seen: list[list[Condition]] = field(default_factory=list)  # see sightings.py


@dataclass(frozen=True)
class Spec:
    """A kernel, or an exported device function, with all of its signatures."""

    name: str
    doc: str
    file: str
    line: int
    origin: str | None
    device: bool
    arguments: list[Argument]
    declaration: Declaration  # without `signatures` and `types`, which hold Numba's objects
    captured: dict[str, str]
    signatures: list[Lowered]
    from_capture: bool = False  # nobody chose its architectures, so one may fail to hold it
    ufunc: Ufunc | None = None  # its signatures are then kernels around the author's function

    def where(self, signature: str = "") -> str:
        return f"{self.file}:{self.line}: {self.name}{signature}"


@dataclass(frozen=True)
class LoweredModule:
    """All that a front end hands on. It is plain data, and later stages need nothing else."""

    specs: list[Spec]
    advice: list[Advice]
    sources: dict[str, str]  # the project's files that were imported -> SHA-256
    dependencies: list[str]  # absolute paths of all files whose change calls for a rebuild
    packages: dict[str, str] = field(default_factory=dict)  # as in the manifest
