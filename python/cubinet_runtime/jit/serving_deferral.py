"""Put off all use of NVIDIA's compilers until a kernel misses, so that a hit needs none of them.

Numba compiles a helper once, with the values that its globals have then. So each compilation that
was skipped is kept with its values, and is made up for before a miss that could tell.
"""

import functools
import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from ..images import jit_refused

_SKIPPED = "_cubinet_skipped"  # of a helper: the skipped compilations that would have reached it


class Deferred:
    """In a device function's `overloads`, for a signature that the decorator would compile."""

    entry_point = None

    def __init__(self, dispatcher: Any, types: tuple[Any, ...], returns: Any) -> None:
        self._dispatcher, self._types = dispatcher, types
        if returns is not None:  # which is all that @vectorize asks
            self.signature = returns(*types)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        settle(self._dispatcher)
        return getattr(self._dispatcher.overloads[self._types], name)


def attach() -> None:
    """Once for the process, however many wheels ask."""
    numba: Any = sys.modules["numba.cuda.dispatcher"]
    decorators: Any
    decorators, dispatcher = sys.modules["numba.cuda.decorators"], numba.CUDADispatcher
    if hasattr(numba, "_cubinet_deferral"):
        return
    vars(numba)["_cubinet_deferral"] = True
    compile_device, get_call_template = dispatcher.compile_device, dispatcher.get_call_template
    make_kernel, have_linker = numba._Kernel.__init__, functools.cache(decorators._have_nvjitlink)

    @functools.wraps(compile_device)
    def defer(self: Any, args: tuple[Any, ...], return_type: Any = None) -> Any:
        if sys._getframe(1).f_globals is not vars(decorators):
            return compile_device(self, args, return_type)
        from . import content

        content.declare(self, args, return_type)
        if not self.overloads:
            _remember(self.frozen, functools.partial(settle, self))
        self._cubinet_deferred = True
        return self.overloads.setdefault(args, Deferred(self, args, return_type))

    @functools.wraps(get_call_template)
    def call(self: Any, args: Any, kws: Any) -> Any:
        settle(self)
        return get_call_template(self, args, kws)

    @functools.wraps(make_kernel)
    def compile_kernel(self: Any, *args: Any, **options: Any) -> None:
        make_kernel(self, *args, **options | {"lto": options.get("lto", False) and have_linker()})

    def current_device() -> Any:
        """`specialize` asks, if only for a key. A kernel may be served on `cpu`, with no GPU."""
        try:
            return get_device()
        except sys.modules["numba.cuda.cudadrv.error"].CudaSupportError:
            if sys._getframe(1).f_code.co_name != "specialize":
                raise
            return SimpleNamespace(compute_capability=None)

    get_device, numba.get_current_device = numba.get_current_device, current_device
    dispatcher.compile_device, dispatcher.get_call_template = defer, call
    numba._Kernel.__init__ = compile_kernel
    # Every decorator would load nvJitLink for its default of `lto`, and `is_available` NVVM.
    decorators._have_nvjitlink = lambda: True
    vars(sys.modules["numba.cuda.device_init"])["nvvm"] = SimpleNamespace(is_available=lambda: True)


def skip(dispatcher: Any, types: tuple[Any, ...]) -> None:
    """Note that the JIT would have compiled this kernel now, and with it its helpers."""
    from . import content_captures

    function = dispatcher.py_func
    frozen = content_captures.freeze(function)

    @functools.cache
    def compile_helpers() -> None:
        numba = sys.modules["numba.cuda.dispatcher"]
        capability = numba.get_current_device().compute_capability
        with content_captures.restored(frozen):
            numba.compile_cuda(function, numba.types.void, types, cc=capability)

    _remember(frozen, compile_helpers)


def catch_up(helpers: Iterable[Any]) -> None:
    """Compile these helpers as the JIT would have done by now, since it is about to use them."""
    for helper in () if jit_refused() else helpers:
        for compile_ in vars(helper).pop(_SKIPPED, ()):
            compile_()


def _remember(frozen: list[Any], compile_: Callable[[], None]) -> None:
    from . import content_captures

    for helper in content_captures.dispatchers_among(frozen):
        vars(helper).setdefault(_SKIPPED, []).append(compile_)


def settle(dispatcher: Any) -> None:
    """Compile the signatures of a device function, with the values that it was declared with."""
    if not vars(dispatcher).get("_cubinet_deferred"):
        return
    from . import content_captures

    numba = sys.modules["numba.cuda.dispatcher"]
    recursion = sys.modules["numba.cuda.core.typeinfer"].register_dispatcher(dispatcher)
    before = dispatcher.overloads, dispatcher._can_compile
    with numba.global_compiler_lock, recursion, content_captures.restored(dispatcher.frozen):
        dispatcher.overloads, dispatcher._can_compile = type(before[0])(), True
        dispatcher._cubinet_deferred = False
        try:
            for types, returns in dispatcher.declared:
                dispatcher.compile_device(types, returns)
        except BaseException:
            dispatcher.overloads, dispatcher._cubinet_deferred = before[0], True
            raise
        finally:
            dispatcher._can_compile = before[1]
