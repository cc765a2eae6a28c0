"""The manifest: all that the launcher knows about a module's kernels.

Wheels in the field hold it, so a key never changes its meaning. A reader ignores keys that it does
not know; a change that an older reader would misread needs a new ``FORMAT``. A launch
never imports this file: it holds types only, for the tool and the run time alike.
"""

from typing import Any, Literal, NotRequired, TypedDict

# A default value: null, a bool, an integer, a list for a tuple, {"float": repr} or
# {"complex": [repr, repr]}. An enum member is stored as its value.
Constant = Any

# An argument's position, then the index in each enclosing tuple: [2, 0] is args[2][0].
Place = list[int]


class Field(TypedDict):
    name: str
    offset: int
    type: "Type"
    shape: list[int]  # empty unless the field is a nested array


class Type(TypedDict):
    """The type of an argument, a tuple member, an array element or a record field."""

    kind: Literal[
        "bool", "int", "uint", "float", "bfloat", "complex", "datetime", "timedelta", "bytes",
        "text", "record", "array", "tuple", "enum", "pointer", "optional", "none", "omitted",
    ]  # fmt: skip
    name: str  # as a signature spells it: "float32", "float32[:, ::1]"
    size: NotRequired[int]  # bytes of one value: the kinds from bool to record
    alignment: NotRequired[int]  # what its address must be a multiple of: the same kinds
    unit: NotRequired[str]  # datetime, timedelta: NumPy's code, such as "ns"
    fields: NotRequired[list[Field]]  # record, by offset
    item: NotRequired["Type"]  # array, enum, optional, and pointer unless it is void
    items: NotRequired[list["Type"]]  # tuple
    ndim: NotRequired[int]  # array
    layout: NotRequired[Literal["C", "F", "A"]]  # array; a pointer with "A" takes any strides
    written: NotRequired[bool]  # array, pointer, record argument: the kernel may store to it
    members: NotRequired[dict[str, Constant]]  # enum, whose `name` is that of its class
    value: NotRequired[Constant]  # omitted: the default that is compiled in


class Parameter(TypedDict):
    """One parameter of the compiled entry point, and which part of an argument fills it.

    value     a scalar or enum, the address in a pointer, or the device address of a record
    real/imag one half of a complex number
    present   1 unless an optional is None, in which case its other parameters are zero
    zero      unused by the kernel
    data, count, itemsize, extent, stride
              of an array; `count` is its number of elements, and a stride is in bytes
    grid, block
              of the launch that was asked for; only among a variant's own, with an empty `place`
    """

    place: Place
    part: Literal[
        "value", "real", "imag", "present", "zero", "data", "count", "itemsize", "extent", "stride",
        "grid", "block",
    ]  # fmt: skip
    axis: NotRequired[int]  # extent, stride, grid, block
    offset: int  # in the parameter buffer
    size: int


class Condition(TypedDict):
    """What a variant assumes, for the launcher to check on each launch.

    disjoint    the array shares no byte with any other array or record argument
    small       the array's extents and element count are below 2**30, and its absolute byte strides
                and the bytes that it spans below 2**31; an integer is in [0, 2**30)
    aligned     the array's address is a multiple of `bytes`
    contiguous  the array has exactly the byte strides of C order, on axes of size 1 too
    equals      the integer, or with an `axis` that extent of the array, is `value`
    multiple    the same is a multiple of `value`, which is a power of two
    long        the same is negative, or at least 16 times `value`, or at least 4 times `value` and
                a multiple of it; `value` is a power of two
    busy        the launch has `value` threads or more for each multiprocessor; has no `place`
    crowded     the launch has `value` threads or more for each element of the array
    small_grid  blocks times threads is below 2**30 on each axis; has no `place`
    mapped      the real launch of the variant's `mapping` is within the limits; has no `place`
    fills       with `mapped`: at least `value` threads are asked for each of the GPU's
                multiprocessors, and they take up three quarters of the real blocks or more
    warp_shape  with `mapped`: the asked block has under 32 threads, or bit 6 * a + b of `value` is
                set, where its warps are 2**a threads wide in x and 2**b in y, or bit 31 + c, where
                it has 2**c threads; all three are rounded down

    An optional that is None meets every condition. A kind that a reader does not know never holds,
    so one that knows no mappings never launches such a variant.
    """

    kind: Literal[
        "disjoint", "small", "aligned", "contiguous", "equals", "multiple", "small_grid", "mapped",
        "fills", "warp_shape", "long", "busy", "crowded",
    ]  # fmt: skip
    place: NotRequired[Place]
    bytes: NotRequired[int]
    axis: NotRequired[int]
    value: NotRequired[int]


class Resources(TypedDict):
    """What one thread, or for `shared` one block, of a cubin's kernel uses."""

    registers: int
    shared: int  # static, in bytes
    local: int  # stack frame, in bytes
    spills: int  # bytes of spill stores
    max_threads: int  # the largest block that can launch


class Cut(TypedDict):
    """A large table that has been cut out of an image, so that it is stored only once."""

    at: int  # where it belongs in what is left of the image
    text: bool  # in PTX it is spelt out, by `tables.as_text`
    sha256: str
    size: int
    offset: NotRequired[int]  # in the bundle's data


class Image(TypedDict):
    """One compiled form of a variant. A `cpu` image is linked in, so the bundle holds no bytes."""

    architecture: str  # "sm_90", "sm_90a", "sm_100f", "compute_90", "lto_90" or "cpu"
    sha256: str
    size: int
    offset: NotRequired[int]  # in the bundle's data; a NUL follows the image
    cuda: NotRequired[list[int]]  # major and minor version of the toolkit that made it
    isa: NotRequired[list[int]]  # PTX: its `.version`
    resources: NotRequired[Resources]  # cubin
    tables: NotRequired[list[Cut]]  # `sha256` and `size` count them
    stored: NotRequired[int]  # with `tables`: the size without them, which is what lies at `offset`


class Mapping(TypedDict):
    """How a variant's real threads cover those that were asked for. Lists are by real axis.

    With ``block=[32, 8, 1], axes=[1, 0, 2], work=[1, 4, 1]``, ``k[(10, 5), (16, 16)]`` asks for
    160 x 80 threads. Real x runs along asked y, in ceil(80 / 32) = 3 blocks, and real y along asked
    x, in ceil(160 / (8 * 4)) = 5. The code decides which asked threads each real one runs, and
    skips those beyond the asked grid, which it learns from its own parameters.
    """

    block: list[int]
    axes: list[int]  # the asked axis that runs along each real one: 0, 1 and 2 in any order
    work: list[int]  # asked threads for each real thread
    wide: NotRequired[bool]  # those along real x are neighbours, and not a real block apart


class Variant(TypedDict):
    name: str  # "general" has no conditions
    entry: str  # the symbol in every image; unique in the module
    conditions: list[Condition]
    images: list[Image]  # with none for a device, it gives way to the next variant there
    mapping: NotRequired[Mapping]  # without one, it is launched as asked
    parameters: NotRequired[list[Parameter]]  # with a mapping: those after the signature's
    tuned: NotRequired[bool]  # `cubinet tune` has chosen its mapping, and not the cost model


class Raise(TypedDict):
    """An exception of a `debug=True` kernel."""

    type: str  # "module:qualified.name"
    base: str  # its nearest built-in class, for when that module is not loaded
    args: list[str | int | bool | None]
    function: str | None
    file: str | None
    line: int | None


class Serves(TypedDict):
    """Which of Numba's dispatchers a signature can stand in for. `jit/content.py` writes it."""

    name: str  # of the Python function; only messages use it
    content: str  # the digest of `parts`
    bytecode: str  # the same with code counted by its bytecode, which holds on one Python only
    types: list[str]  # of the arguments
    parts: dict[str, str]  # each thing that decides the code -> its value or a digest


class Signature(TypedDict):
    text: str  # "(float32, float32[::1])"
    types: list[Type]  # one for each of the kernel's arguments
    parameters: list[Parameter]
    variants: list[Variant]  # the first whose conditions hold runs; the last is "general"
    options: dict[str, Any]  # the decorator's: fastmath, opt, debug, lineinfo, lto, max_registers
    cooperative: bool
    carveout: int | None  # preferred shared memory, in percent; -1 for the driver's default
    # Only with `debug=True`. Keyed by the code in the int32 global `<entry>__errcode__`; the
    # thread is in `<entry>__tidx__` ... `<entry>__ctaidz__`.
    raises: dict[str, Raise] | None
    recursive: NotRequired[bool]  # so its images do not say how much stack they need
    stack: NotRequired[int]  # the bytes for each thread that the author asks for
    # The sizes that decide the length of its innermost loops, as `equals` conditions with no value.
    loop_bounds: NotRequired[list[Condition]]
    notes: NotRequired[list[str]]  # sentences: what the optimiser did, and why it did no more
    # Architecture -> the GPUs whose timings chose its variants. With this key, a variant runs only
    # from the architecture that the general one would run from.
    tuned: NotRequired[dict[str, list[str]]]
    serves: NotRequired[Serves]  # absent if the kernel's content cannot be compared


class Argument(TypedDict):
    name: str
    default: NotRequired[Constant]


class Loop(TypedDict):
    """One signature of the function that a ufunc or a reduction applies."""

    text: str  # "(float32, float32) -> float32"
    types: list[Type]  # of the inputs, then the outputs; a scalar, or a gufunc's core array
    lanes: int  # elements in one wide access
    kernels: dict[str, str]  # "contiguous", "strided" or "reduce" -> the `text` of a signature


class Ufunc(TypedDict):
    """Makes an entry a function, whose signatures the front end has written: see `ufuncs/`."""

    kind: Literal["vectorize", "guvectorize", "reduce"]
    inputs: int  # the first arguments; the outputs follow
    cores: list[list[str]]  # for each input and output, the names of its core axes
    identity: int | None
    loops: list[Loop]
    rank: int  # the most axes that one strided launch covers
    copy: str | None  # the `text` of the signature that copies an array of any type


class Kernel(TypedDict):
    name: str
    doc: str
    file: str  # relative to the project, or to the import root of another package
    line: int
    origin: str | None  # its `from` setting; null when it was found through `sources`
    arguments: list[Argument]
    shapes: dict[str, list[str | int]]  # argument name -> a name or a fixed extent for each axis
    over: list[str]  # for x, y, z: a name in `shapes`, or an integer argument. May be empty.
    grid: NotRequired[list[str]]  # in place of `over`: the same, but blocks cover them
    batched: NotRequired[list[str]]  # arrays whose first axis stands for any number of leading axes
    outputs: NotRequired[list[str]]  # arrays that a call may leave out, in the order of its results
    zeroed: NotRequired[list[str]]  # the outputs that start as zeros when they are left out
    block: list[int] | None  # x, y, z
    captured: dict[str, str]  # global that is frozen into the code -> its value, abridged
    signatures: list[Signature]
    ufunc: NotRequired[Ufunc]


class DeviceFunction(TypedDict):
    """A function with the C ABI, for linking into CUDA C++. Its symbol is its name."""

    name: str
    doc: str
    file: str
    line: int
    arguments: list[Argument]
    text: str
    types: list[Type]
    parameters: NotRequired[list[Parameter]]  # of the C function; 0.1.0 wrote none
    returns: Type
    options: dict[str, Any]  # as a signature's
    captured: dict[str, str]
    images: list[Image]  # PTX and LTO-IR


class Manifest(TypedDict):
    format: int
    module: str
    architectures: list[str]
    tools: dict[str, str]  # name -> version
    options: dict[str, Any]
    sources: dict[str, str]  # file -> SHA-256
    packages: NotRequired[dict[str, str]]  # installed ones that `from` reaches into -> version
    kernels: dict[str, Kernel]
    functions: dict[str, DeviceFunction]
