"""A run-time kernel in the place of one of Numba's compiled kernels."""

import functools
import math
import operator
import sys
import threading
from collections.abc import Callable
from typing import Any

from .failures import as_numbas, is_out_of_range

LEGACY_STREAM = 1  # to our launcher, 0 would mean the stream of the arrays
_CONSTANT_BYTES = 2  # an attribute of a function

latest = threading.local()  # `overload` is the one that this thread has launched last


def handle_of(stream: Any) -> int:
    """The handle of the stream that Numba keeps in a launch configuration."""
    return (int(stream.handle) if stream else 0) or LEGACY_STREAM


def _wrapped(type_: Any, value: Any) -> Any:
    """A number that does not fit its type, as the JIT passes it. Our launcher would refuse it."""
    import ctypes

    types = sys.modules["numba.cuda.types"]
    if isinstance(type_, types.BaseTuple):
        return tuple(map(_wrapped, type_, value))
    if isinstance(type_, types.Integer):
        return getattr(ctypes, f"c_{type_}")(value).value
    return ctypes.c_float(value).value if type_ == types.float32 else value


class Overload:
    """Has what Numba and its users read from a `_Kernel`.

    What only Numba's compiler has, such as typed IR, comes from a kernel that the JIT makes when it
    is first asked for. That kernel is never launched.
    """

    launch_config_sensitive = objectmode = False
    entry_point = None

    def __init__(
        self,
        kernel: Any,
        provider: object,
        dispatcher: Any,
        argtypes: tuple[Any, ...],
        jit: Callable[[str], Any],
    ) -> None:
        self.kernel = kernel
        self.py_func = dispatcher.py_func
        self.argtypes = self.argument_types = argtypes
        self.signature = sys.modules["numba.cuda.types"].void(*argtypes)
        self.debug = bool(dispatcher.targetoptions.get("debug"))
        self.extensions = dispatcher.targetoptions.get("extensions") or []
        (signature,) = kernel._entry["signatures"]
        self.cooperative = signature["cooperative"]
        self._general = signature["variants"][-1]
        self.watched = hasattr(provider, "launching")  # so launches must take no route yet
        self._provider: Any = provider
        self._jit = jit

    def bind(self) -> None:
        """The launcher loads a kernel at its first launch."""

    def launch(
        self, args: tuple[Any, ...], griddim: Any, blockdim: Any, stream: Any = 0, shared: int = 0
    ) -> None:
        self.run(lambda: self.kernel[griddim, blockdim, handle_of(stream), shared], args, stream)

    def run(self, configure: Callable[[], Any], args: tuple[Any, ...], stream: Any) -> None:
        afterwards: list[Callable[[], object]] = []
        if self.extensions:
            pairs = zip(self.argtypes, args, strict=True)
            args = tuple(self._prepared(*pair, stream, afterwards) for pair in pairs)
        args = self._with_inputs_copied(args)
        if self.watched:
            with sys.modules["numba.cuda.dispatcher"].global_compiler_lock:
                if self.watched:  # unless another thread came first
                    self.kernel, self.watched = self._provider.launching(self.kernel, args)
                    self._general = self.kernel._entry["signatures"][0]["variants"][-1]
        try:
            try:
                configure()(*args)
            except OverflowError as error:
                if not is_out_of_range(error):
                    raise
                configure()(*map(_wrapped, self.argtypes, args))
        except Exception as error:
            raise as_numbas(error) from error.__cause__
        for step in afterwards:
            step()
        latest.overload = self

    def _with_inputs_copied(self, value: Any) -> Any:
        """A kernel's writes to a host array in `cuda.In` are lost. On `cpu` that takes a copy."""
        if isinstance(value, tuple):
            members = list(map(self._with_inputs_copied, value))
            return value if all(map(operator.is_, members, value)) else tuple(members)
        hint, numpy = sys.modules["numba.cuda.args"].In, sys.modules["numpy"]
        on_host = isinstance(value, hint) and type(value.value) in (numpy.ndarray, numpy.void)
        return value.value.copy("K") if on_host and self._on_cpu() else value

    def _prepared(self, type_: Any, value: Any, stream: Any, afterwards: list[Any]) -> Any:
        for extension in reversed(self.extensions):
            type_, value = extension.prepare_args(type_, value, stream=stream, retr=afterwards)
        if isinstance(value, tuple) and hasattr(type_, "types"):
            pairs = zip(type_.types, value, strict=True)
            return tuple(self._prepared(*pair, stream, afterwards) for pair in pairs)
        return value

    @property
    def regs_per_thread(self) -> int:
        return self._usage("registers")

    @property
    def shared_mem_per_block(self) -> int:
        return self._usage("shared")

    @property
    def local_mem_per_thread(self) -> int:
        return self._usage("local")

    @property
    def max_threads_per_block(self) -> int:
        return self._usage("max_threads")

    @property
    def const_mem_size(self) -> int:
        if self._on_cpu():
            return 0
        with self._runtime("contexts").OnDevice(None) as context:
            return int(self.kernel._load(0, -1, context).attribute(_CONSTANT_BYTES))

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        threads = math.prod(blockdim) if isinstance(blockdim, tuple) else blockdim
        if self._on_cpu():
            return int(self._runtime("_native").cpu_resident(self._general["entry"]) // threads)
        query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        with self._runtime("contexts").OnDevice(None) as context:
            function = self.kernel._load(0, -1, context)
            blocks = self._runtime("driver").get(query, ..., function.handle, threads, dynsmemsize)
            return int(blocks * context.attribute(self._runtime("driver")._MULTIPROCESSORS))

    @property
    def entry_name(self) -> str:
        """The kernel's symbol in the text of `_codelibrary.get_asm_str()`."""
        return self._ptx[0]

    @property
    def _codelibrary(self) -> "_Library":
        return _Library(self)

    @functools.cached_property
    def _ptx(self) -> tuple[str, str]:
        """The entry and the PTX of the general variant, which takes Numba's parameters."""
        capability = sys.modules["numba.cuda"].get_current_device().compute_capability
        stored = {
            level: name
            for name in (image["architecture"] for image in self._general["images"])
            if (digits := name.removeprefix("compute_")).isdigit()
            and (level := divmod(int(digits), 10)) <= tuple(capability)
        }
        if stored:
            return self._general["entry"], self.kernel.image(stored[max(stored)]).decode()
        if make := getattr(self._provider, "ptx_for", None):
            return self._general["entry"], make(self.kernel).decode()
        numbas = self._jit(
            "The program asks for its PTX, and it was built with none for this GPU. Add "
            '"compute_{}{}" to `architectures`.'.format(*capability)
        )
        return numbas.entry_name, numbas._codelibrary.get_asm_str()

    @functools.cached_property
    def _numbas(self) -> Any:
        return self._jit("")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in vars(Overload):
            raise AttributeError(name)
        return getattr(self._numbas, name)

    def _usage(self, key: str) -> int:
        return int(self.kernel.info()[0][key] or 0)

    def _on_cpu(self) -> bool:
        return bool(self._runtime("routing").runs_on_cpu(self.kernel))

    def _runtime(self, name: str) -> Any:
        """A module of the kernel's own copy of the run time, which may not be this one."""
        package = type(self.kernel).__module__.rpartition(".")[0]
        return __import__(f"{package}.{name}", fromlist=["_"])


class _Library:
    """Stands for a kernel's code library, from which some programs take PTX to launch it."""

    def __init__(self, overload: Overload) -> None:
        self._overload = overload

    def get_asm_str(self, cc: object = None) -> str:
        return self._overload._ptx[1] if cc is None else self._overload.inspect_asm(cc)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._overload._numbas._codelibrary, name)
