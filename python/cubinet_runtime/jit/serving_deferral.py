"""Put off all use of NVIDIA's compilers until a kernel misses, so that a hit needs none of them.

Numba compiles a helper once, with the values that its globals have then. So each compilation that
was skipped is kept with its values, and is made up for before a miss that could tell.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ..images import jit_refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .content_walk import Walk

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
        catch_up(self._dispatcher._cubinet_changed)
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

        if walk := content.declare(self, args, return_type):
            _remember(walk, functools.partial(settle, self))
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


def skip(walk: "Walk", types: tuple[Any, ...]) -> None:
    """Note that the JIT would have compiled this kernel now, and with it its helpers."""
    from . import content_captures

    if not walk.helpers():
        return
    dispatcher, frozen = walk.nodes[0].target, walk.frozen()
    function, options = dispatcher.py_func, dispatcher.targetoptions

    def compile_helpers() -> None:
        """With the kernel's own options, since Numba keeps an overload for each set of them."""
        with content_captures.restored(frozen):
            sys.modules["numba.cuda.dispatcher"]._Kernel(function, types, **options)

    _remember(walk, compile_helpers)


def catch_up(helpers: list[Any]) -> None:
    """Compile these changed helpers as the JIT would have by now, since it is about to use them."""
    from . import content

    if not jit_refused():
        content.note_as_mixed(helpers)
        for helper in helpers:
            for replay in content.notes_on(helper).pop(_SKIPPED, ()):
                replay()


def _remember(walk: "Walk", compile_: Callable[[], None]) -> None:
    from . import content

    queues = [content.notes_on(node.target).setdefault(_SKIPPED, []) for node in walk.helpers()]
    lengths = list(map(len, queues))

    @functools.cache
    def replay() -> None:
        """After those that came to any of its helpers first."""
        for queue, length in zip(queues, lengths, strict=True):
            for earlier in queue[:length]:
                earlier()
        with suppress(Exception):  # a wheel serves code that Numba cannot compile, too
            compile_()

    for queue in queues:
        queue.append(replay)


def settle(dispatcher: Any) -> None:
    """Compile the signatures of a device function, with the values that it was declared with."""
    if not vars(dispatcher).get("_cubinet_deferred"):
        return
    from . import content_captures

    numba = sys.modules["numba.cuda.dispatcher"]
    recursion = sys.modules["numba.cuda.core.typeinfer"].register_dispatcher(dispatcher)
    before = dispatcher.overloads, dispatcher._can_compile
    values = content_captures.restored(dispatcher._cubinet_values)
    with numba.global_compiler_lock, recursion, values:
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
