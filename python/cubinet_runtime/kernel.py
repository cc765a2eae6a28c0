"""Make a kernel from its manifest entry, and load its best images. The launch is in C."""

import sys
from _thread import RLock

from . import _native, driver, elements, images
from .driver import Context, Function, Library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from inspect import Signature as PythonSignature
    from typing import Any, Self

    from .interfaces import Module
    from .manifest import Condition, Image, Parameter, Signature, Type, Variant
    from .manifest import Kernel as Entry
    from .ops.description import Description
    from .ops.description import Parameter as Declared

    Index = dict[tuple[int, ...], int]  # the node at each place

# The manifest's names that C does not tell apart.
_SYNONYMS = {"datetime": "time", "timedelta": "time", "real": "value"}

# The driver cannot use this image, but might use another.
_IMAGE_FAULTS = {200, 209, 218, 221, 222, 223, 300, 302, 303, 500, 801}

# Waiting for it releases the GIL, so racing first launches load once and cannot deadlock.
_loading = RLock()


class Kernel(_native.KernelBase):
    """A compiled kernel: `k[grid, block, stream, shmem](...)`, `k.forall(n)(...)` or `k(...)`."""

    def __new__(cls, module: "Module", entry: "Entry") -> "Self":
        return super().__new__(cls, _plan(entry))

    def __init__(self, module: "Module", entry: "Entry") -> None:
        self.__name__: str = entry["name"]
        self.__qualname__ = self.__name__
        self.__module__ = module.name
        self.__doc__ = entry["doc"] or None
        self._module = module
        self._entry = entry
        self._libraries: dict[tuple[str, str], Library] = {}  # by entry and architecture
        self._functions: dict[tuple[str, int], Function | None] = {}  # by entry and context
        if watcher := sys.modules.get("_cubinet_watcher"):  # under `cubinet tune`
            watcher.watch(self)

    @property
    def signatures(self) -> tuple[str, ...]:
        """The argument types that it was compiled for."""
        return tuple(signature["text"] for signature in self._entry["signatures"])

    @property
    def parameters(self) -> "tuple[Declared, ...]":
        """For each argument: its name, types and shape, and whether it is written or an output."""
        from .ops.description import parameters_of

        return parameters_of(self._entry)

    @property
    def __signature__(self) -> "PythonSignature":
        from .ops.description import python_signature

        return python_signature(self.parameters)

    def torch_op(
        self,
        name: str,
        *,
        backward: "Any" = None,
        names: "Mapping[str, str | None] | None" = None,
        autocast: "Any" = None,
    ) -> "Any":
        """Register the kernel as an operator of PyTorch, and return that.

        Args:
            name: Such as "mylib::rms".
            backward: The kernel for its gradients. Its arguments are this kernel's by name, and
                `grad_y` or `dy` is the gradient of `y`.
            names: For arguments of `backward`, the names that they should have had.
            autocast: What `torch.autocast` casts the inputs to. True is the region's dtype, False
                is nothing, and a dtype is itself. None casts only if no signature takes them.
        """
        from .ops.torch import torch_op

        return torch_op(self, name, backward=backward, names=names, autocast=autocast)

    def jax_op(self, **options: "Any") -> "Callable[..., Any]":
        """The kernel as a function of JAX's arrays, which works under jit, grad and vmap."""
        from .ops.jax import jax_op

        return jax_op(self, **options)

    def _describe(self, inputs: "Sequence[Any]") -> "Description":
        from .ops.description import describe

        return describe(self, inputs)

    def info(self, device: int | None = None) -> "list[dict[str, Any]]":
        """For each signature: the image that runs on `device` and why, and what it needs."""
        from .info import describe

        return describe(self, device)

    def image(
        self, architecture: str, signature: str | None = None, variant: str = "general"
    ) -> bytes:
        """The cubin, PTX or LTO-IR for an architecture such as "sm_90", "compute_90" or "lto_90".

        `signature` is one of `signatures`, and is needed if there are several.
        """
        from .exports import kernel_image

        return kernel_image(self, architecture, signature, variant)

    def _load(self, signature: int, variant: int, context: Context) -> Function | None:
        return load(self, signature, variant, context)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        arguments = ", ".join(argument["name"] for argument in self._entry["arguments"])
        return f"<kernel {self.__module__}.{self.__name__}({arguments})>"


def _plan(kernel: "Entry") -> tuple[object, ...]:
    """The manifest entry, flattened into the tuples that native/binding/plan.c reads."""
    arguments = kernel["arguments"]
    extents = extents_of(kernel)
    symbols = list(dict.fromkeys(size for _, _, size in extents if isinstance(size, str)))
    over = [symbols.index(name) for name in kernel["over"] or kernel.get("grid", ())]
    names, shapes = [argument["name"] for argument in arguments], kernel["shapes"]
    outputs = [names.index(name) for name in kernel.get("outputs", ())]
    roles = "".join(_role(kernel, position, outputs) for position in range(len(names)))
    defaults = [
        (elements.constant(each["default"]),) if "default" in each else () for each in arguments
    ]
    return (
        tuple(map(sys.intern, names)),
        tuple((None,) if role == "o" else each for role, each in zip(roles, defaults, strict=True)),
        tuple(_signature(signature, outputs) for signature in kernel["signatures"]),
        tuple(
            (position, axis, *((symbols.index(size), 0) if isinstance(size, str) else (-1, size)))
            for position, axis, size in extents
        ),
        len(symbols),
        len(over),
        (*over, 0, 0, 0)[:3],
        tuple(kernel["block"] or (0, 0, 0)),
        "grid" in kernel,
        tuple(
            (position, len(shapes[name]), symbols.index(str(shapes[name][0])))
            for position, name in enumerate(names)
            if name in kernel.get("batched", ())
        ),
        tuple((position, names[position] in kernel.get("zeroed", ())) for position in outputs),
        roles,
        "o" in roles.rstrip("o"),
        any(
            image["architecture"] == "cpu"
            for signature in kernel["signatures"][:1]
            for image in signature["variants"][-1]["images"]
        ),
    )


def _role(kernel: "Entry", position: int, outputs: list[int]) -> str:
    """The letter of `roles` in native/binding/binding.h."""
    if position in outputs:
        return "o"
    types = (signature["types"][position] for signature in kernel["signatures"])
    return "a" if outputs and all(type_["kind"] == "array" for type_ in types) else "-"


def extents_of(kernel: "Entry") -> list[tuple[int, int, str | int]]:
    """Position, axis, and name or fixed size of each declared extent. An integer's axis is -1."""
    names = [argument["name"] for argument in kernel["arguments"]]
    extents = [
        (position, axis, size)
        for position, name in enumerate(names)
        for axis, size in enumerate(kernel["shapes"].get(name, ()))
    ]
    used = {*kernel["over"], *kernel.get("grid", ()), *(size for _, _, size in extents)}
    return extents + [
        (position, -1, name)
        for position, name in enumerate(names)
        if name in used and any(_is_integer(s["types"][position]) for s in kernel["signatures"])
    ]


def _is_integer(type_: "Type") -> bool:
    if type_["kind"] == "optional":
        return _is_integer(type_["item"])
    return type_["kind"] in ("int", "uint") or type(type_.get("value")) is int


def _signature(signature: "Signature", outputs: list[int]) -> tuple[object, ...]:
    nodes: list[tuple[object, ...]] = []
    index: Index = {(): -1}
    for position, type_ in enumerate(signature["types"]):
        _add_node(type_, (position,), nodes, index, position in outputs)
    parameters = tuple(_parameter(each, index) for each in signature["parameters"])
    variants = tuple(_variant(each, signature, index) for each in signature["variants"])
    debug = signature["raises"] is not None
    return tuple(nodes), parameters, variants, signature["cooperative"], debug


def _variant(variant: "Variant", signature: "Signature", index: "Index") -> tuple[object, ...]:
    own, mapping = variant.get("parameters", ()), variant.get("mapping")
    return (
        variant["entry"],
        tuple(_condition(each, index) for each in variant["conditions"]),
        tuple(_parameter(each, index) for each in own),
        sum(last["offset"] + last["size"] for last in (own or signature["parameters"])[-1:]),
        *(tuple(mapping[key]) for key in ("block", "axes", "work") if mapping),
    )


def _number(prefix: str, name: str, unknown: str = "") -> int:
    """The number in native/core/plan.h of one of the manifest's names."""
    key = prefix + _SYNONYMS.get(name, name).upper()
    return elements.ENUMS[key if key in elements.ENUMS or not unknown else prefix + unknown]


def _parameter(parameter: "Parameter", index: "Index") -> tuple[int, ...]:
    part, node = _number("PART_", parameter["part"]), index[tuple(parameter["place"])]
    return node, part, parameter.get("axis", 0), parameter["offset"]


def _condition(condition: "Condition", index: "Index") -> tuple[int, ...]:
    kind = _number("IF_", condition["kind"], "UNKNOWN")  # which never holds
    node, size = index[tuple(condition.get("place", ()))], condition.get("bytes", 1)
    return kind, node, size, condition.get("axis", 0), condition.get("value", 0)


def _add_node(
    type_: "Type",
    place: tuple[int, ...],
    nodes: list[tuple[object, ...]],
    index: "Index",
    output: bool = False,
) -> None:
    optional = type_["kind"] == "optional"
    if optional:
        type_ = type_["item"]
    constant: list[object] = []
    if type_["kind"] == "enum":
        constant = [(type_["name"], tuple(map(elements.constant, type_["members"].values())))]
        type_ = type_["item"]
    elif type_["kind"] == "omitted":
        constant = [elements.constant(type_["value"])]

    own = index[place] = len(nodes)
    nodes.append(())
    members = type_.get("items", ())
    for position, member in enumerate(members):
        _add_node(member, (*place, position), nodes, index)

    kind = type_["kind"]
    item = type_.get("item", type_)
    sizes = {"array": type_.get("ndim"), "record": 0, "tuple": len(members)}
    nodes[own] = (
        _number("NODE_", kind, "UNSUPPORTED"),
        sizes.get(kind, type_.get("size", 0)),
        len(nodes) - own - 1,
        item.get("alignment", 1),
        type_.get("layout", "C"),
        type_.get("written", True),
        optional,
        output,
        elements.from_manifest(item),
        *constant,
    )


def load_for_launch(
    kernel: Kernel, signature: int, variant: int, context: Context
) -> tuple[object, ...]:
    if (function := load(kernel, signature, variant, context)) is None:
        return ()
    limits = function.max_threads, function.max_asked, function.max_shared, function.granted_shared
    return function, function.handle, *limits, function.max_large


def load(kernel: Kernel, signature_index: int, index: int, context: Context) -> Function | None:
    """None if the variant has no image for `context`, which must be current.

    For the general variant, that is an error.
    """
    signature = kernel._entry["signatures"][signature_index]
    variant = signature["variants"][index]
    key = variant["entry"], context.id
    with _loading:
        if key not in kernel._functions:
            with driver.CaptureRelaxed():
                function = _load_best(kernel, signature, variant, context)
            if function:
                function.counts_blocks = "grid" in kernel._entry
            if function and variant is not signature["variants"][-1]:
                # Whether a launch is accepted must not depend on which variant its arrays suit.
                most = _general_limit(kernel, signature_index, function, context)
                function.max_asked = most if "mapping" in variant else min(most, function.max_asked)
            kernel._functions[key] = function
        function = kernel._functions[key]
        if function and "isa" in function.image:
            kernel._module.warn_once(
                "ptx",
                f"{kernel.__module__} has no cubin that runs on {context}, so the driver compiles "
                f"its PTX, which slows each kernel's first launch. To avoid that, build it with "
                f"{images.architecture_of(context.capability)} among its architectures.",
            )
    return function


def _general_limit(kernel: Kernel, signature: int, like: Function, context: Context) -> int:
    for image in like.signature["variants"][-1]["images"]:
        if image["architecture"] == like.image["architecture"] and "resources" in image:
            return int(image["resources"]["max_threads"])
    general = load(kernel, signature, -1, context)
    assert general
    return general.max_threads


def _load_best(
    kernel: Kernel, signature: "Signature", variant: "Variant", context: Context
) -> Function | None:
    if signature["cooperative"] and not context.cooperative:
        from .errors import not_cooperative

        raise not_cooperative(kernel.__name__, str(context))
    version = driver.get("cuDriverGetVersion", ...)
    no_jit = images.jit_refused()
    candidates, rejected = images.choose_for(
        variant, signature, context.capability, version, no_jit
    )
    for image in candidates:
        try:
            function = _load_image(kernel, signature, variant, image, context)
        except RuntimeError as error:
            from .errors import CudaError

            if not isinstance(error, CudaError) or error.code not in _IMAGE_FAULTS:
                raise
            rejected.append((image, f"{error.call} failed with {error.name}. {error.advice}"))
        else:
            function.image, function.rejected = image, rejected
            return function
    if variant is not signature["variants"][-1]:
        return None

    from .errors import no_image

    raise no_image(kernel.__name__, str(context), context.capability, version, rejected)


def _load_image(
    kernel: Kernel, signature: "Signature", variant: "Variant", image: "Image", context: Context
) -> Function:
    key = variant["entry"], image["architecture"]
    if key in kernel._libraries:
        return Function(kernel._libraries[key], signature, variant, context)
    library = Library(kernel._module.bundle.image(image), variant["entry"])
    try:
        function = Function(library, signature, variant, context)
    except BaseException:
        library.discard()
        raise
    kernel._libraries[key] = library
    return function
