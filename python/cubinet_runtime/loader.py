"""Load the best image of a kernel's variant into a context."""

from _thread import RLock

from . import _native, driver, images

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .driver import Context
    from .kernel import Kernel

    Entry = dict[str, Any]

MAX_THREADS, STATIC_SHARED, LOCAL, REGISTERS, DYNAMIC_SHARED, _CARVEOUT = 0, 1, 3, 4, 8, 9
_INVALID_VALUE = 1
# The driver cannot use this image, but might use another.
_IMAGE_FAULTS = {200, 209, 218, 221, 222, 223, 300, 500}

# Waiting for it releases the GIL, so racing first launches load once and cannot deadlock.
_loading = RLock()


class Library:
    """An image that the driver holds, for every context."""

    def __init__(self, code: memoryview, entry: str) -> None:
        self.handle = driver.get("cuLibraryLoadData", ..., code, None, None, 0, None, None, 0)
        try:
            self.kernel = driver.get("cuLibraryGetKernel", ..., self.handle, entry.encode() + b"\0")
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        _native.call("cuLibraryUnload", self.handle)  # after a failure, which is the one to report


class Function:
    """A variant in one context, with the image that it came from and those that were rejected."""

    def __init__(
        self, library: Library, signature: "Entry", variant: "Entry", context: "Context"
    ) -> None:
        self.library = library
        self.signature = signature
        self.variant = variant
        self.image: Entry = {}
        self.rejected: list[tuple[Entry, str]] = []
        self.handle = driver.get("cuKernelGetFunction", ..., library.kernel)
        self.max_threads = self.attribute(MAX_THREADS)
        self.max_shared = context.max_shared - self.attribute(STATIC_SHARED)
        self.granted_shared = self.attribute(DYNAMIC_SHARED)
        if signature["carveout"] is not None:
            driver.call("cuFuncSetAttribute", self.handle, _CARVEOUT, signature["carveout"])
        if _native.has("cuFuncGetParamInfo"):
            self._check_parameters()

    def attribute(self, number: int) -> int:
        return driver.get("cuFuncGetAttribute", ..., number, self.handle)

    def _check_parameters(self) -> None:
        expected = [[each["offset"], each["size"]] for each in self.signature["parameters"]]
        found: list[list[int]] = []
        while len(found) <= len(expected):
            status, *layout = _native.call("cuFuncGetParamInfo", self.handle, len(found), ..., ...)
            if status == _INVALID_VALUE:
                break
            driver.check("cuFuncGetParamInfo", status)
            found.append(layout)
        if found != expected:
            from .errors import wrong_parameters

            raise wrong_parameters(self.variant["entry"], expected, found)


def load_for_launch(
    kernel: "Kernel", signature: int, variant: int, context: "Context"
) -> tuple[Function, int, int, int, int]:
    function = load(kernel, signature, variant, context)
    return (
        function,
        function.handle,
        function.max_threads,
        function.max_shared,
        function.granted_shared,
    )


def load(kernel: "Kernel", signature_index: int, index: int, context: "Context") -> Function:
    """`context` must be current."""
    signature = kernel._entry["signatures"][signature_index]
    variant = signature["variants"][index]
    key = variant["entry"], context.id
    with _loading:
        function = kernel._functions.get(key)
        if function is None:
            with driver.CaptureRelaxed():
                function = _load_best(kernel, signature, variant, context)
            if variant is not signature["variants"][-1]:
                # Whether a launch is accepted must not depend on which variant its arrays suit.
                general = _general_limit(kernel, signature_index, function, context)
                function.max_threads = min(function.max_threads, general)
            kernel._functions[key] = function
        if "isa" in function.image:
            kernel._module.warn_once(
                "ptx",
                f"{kernel.__module__} has no cubin that runs on {context}, so the driver compiles "
                f"its PTX, which slows each kernel's first launch. To avoid that, build it with "
                f"{images.architecture_of(context.capability)} among its architectures.",
            )
    return function


def _general_limit(kernel: "Kernel", signature: int, like: Function, context: "Context") -> int:
    for image in like.signature["variants"][-1]["images"]:
        if image["architecture"] == like.image["architecture"] and "resources" in image:
            return int(image["resources"]["max_threads"])
    return load(kernel, signature, -1, context).max_threads


def _load_best(
    kernel: "Kernel", signature: "Entry", variant: "Entry", context: "Context"
) -> Function:
    if signature["cooperative"] and not context.cooperative:
        from .errors import not_cooperative

        raise not_cooperative(kernel.__name__, str(context))
    version = driver.get("cuDriverGetVersion", ...)
    no_jit = images.jit_refused()
    candidates, rejected = images.choose(variant["images"], context.capability, version, no_jit)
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

    from .errors import no_image

    raise no_image(kernel.__name__, str(context), context.capability, version, rejected)


def _load_image(
    kernel: "Kernel", signature: "Entry", variant: "Entry", image: "Entry", context: "Context"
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
