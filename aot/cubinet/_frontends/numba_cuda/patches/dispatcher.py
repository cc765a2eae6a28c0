"""Note what `@cuda.jit(signature)` would compile at import, and leave it for later.

The JIT freezes a function's globals at that moment, so they are noted too, and put back for the
compilation. Otherwise a global that is assigned again further down would change the kernel.
"""

import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import CodeType, FrameType
from typing import Any

from numba.core import bytecode as cpu_bytecode
from numba.cuda import decorators
from numba.cuda.core import bytecode, targetconfig, typeinfer
from numba.cuda.core.compiler_lock import global_compiler_lock
from numba.cuda.descriptor import cuda_target
from numba.cuda.dispatcher import CUDADispatcher
from numba.cuda.typing.templates import AbstractTemplate

from cubinet_runtime.jit import content, content_captures, serving_deferral

from ...._support.patches import replaced
from ...sandbox.stubs import Stub, explain
from . import extension_values

created: list["DeferredDispatcher"] = []  # in a build
alive: weakref.WeakSet[Any] = weakref.WeakSet()  # in a running program, which may drop them


class DeferredDispatcher(CUDADispatcher):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if isinstance(args[0], Stub):
            raise TypeError(f"the function for @cuda.jit comes from {explain(args[0])}")
        super().__init__(*args, **kwargs)
        self.declared: list[tuple[tuple[Any, ...], Any]] = []  # argument types, return type
        self.frozen: list[content_captures.Capture] = []
        self.home = _running_module()
        self._pending = False
        (alive.add if isinstance(self, LiveDispatcher) else created.append)(self)

    def enable_caching(self) -> None:
        """`cache=True` asks the driver for its version, and writes beside the sources."""

    def compile(self, sig: tuple[Any, ...]) -> None:
        self._declare(sig, None)

    def compile_device(self, args: tuple[Any, ...], return_type: Any = None) -> Any:
        # Either a caller is being compiled, or @vectorize wants the type of the result.
        if targetconfig.ConfigStack() or sys._getframe(2).f_code.co_name == "_compile_core":
            return super().compile_device(args, return_type)
        self._pending = True
        return self._declare(args, return_type)

    def disable_compile(self, val: bool = True) -> None:
        """The decorator calls this after its signatures. `get_call_template` makes up for it."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        if self._pending:
            self._pending = False
            with globals_as_declared(self), typeinfer.register_dispatcher(self):
                for argument_types, return_type in self.declared:
                    super().compile_device(argument_types, return_type)
            super().disable_compile()
        return super().get_call_template(args, kws)

    def _declare(self, argument_types: tuple[Any, ...], return_type: Any) -> None:
        live = isinstance(self, LiveDispatcher)
        content.declare(self, argument_types, return_type, live=live)
        if not live and len(self.declared) == 1:
            self.frozen += extension_values.freeze(self)


class LiveDispatcher(DeferredDispatcher):
    """Compiles its signatures at once, as a running program expects, and notes them as well.

    With `check_device`, a device function's signature is only checked, by our compiler. Numba's
    compiles it later, if anything but a kernel of ours comes to need it.
    """

    check_device: Callable[[Any, tuple[Any, ...], Any], None] | None = None

    def compile(self, sig: Any) -> Any:
        return CUDADispatcher.compile(self, sig)

    def specialize(self, *args: Any) -> Any:
        """Numba compiles the copy with the values of now, also if the decorator has frozen some."""
        if not self.declared:
            return CUDADispatcher.specialize(self, *args)
        with global_compiler_lock, replaced(self, "frozen", []):
            return CUDADispatcher.specialize(self, *args)

    def recompile(self) -> None:
        self.declared, self.frozen = [], []
        CUDADispatcher.recompile(self)
        self.disable_compile(not self._can_compile)

    def disable_compile(self, val: bool = True) -> None:
        CUDADispatcher.disable_compile(self, val)
        if not self.targetoptions.get("device"):  # a kernel's signatures are now fixed, or free
            self.declared, self.frozen = [], []
            for argument_types in self.overloads if val else ():
                self._declare(argument_types, None)

    def compile_device(self, args: tuple[Any, ...], return_type: Any = None) -> Any:
        if not targetconfig.ConfigStack() and (args, return_type) not in self.declared:
            self._declare(args, return_type)
            if self.check_device and sys._getframe(1).f_globals is vars(decorators):
                self.check_device(self, args, return_type)
                self._cubinet_deferred = True
                deferred = serving_deferral.Deferred(self, args, return_type)
                return self.overloads.setdefault(args, deferred)
        return CUDADispatcher.compile_device(self, args, return_type)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        serving_deferral.settle(self)
        return super().get_call_template(args, kws)


LiveDispatcher.__name__ = CUDADispatcher.__name__  # Numba's messages and type names show it


def install(kind: type[DeferredDispatcher] = DeferredDispatcher) -> None:
    """Have `@cuda.jit` make dispatchers of this class."""
    decorators.CUDADispatcher = kind


def defer_all() -> None:
    """Also those that come from no decorator, such as an unpickled or a copied one."""

    def new(kind: type, *_: Any, **__: Any) -> Any:
        kind = DeferredDispatcher if kind is CUDADispatcher else kind
        return super(CUDADispatcher, CUDADispatcher).__new__(kind)

    CUDADispatcher.__new__ = staticmethod(new)


def compile_other_code(instead: Callable[[CodeType], CodeType]) -> None:
    """Have all of Numba compile `instead(code)` for a function with that code."""
    for module in (bytecode, cpu_bytecode):
        module.get_code_object = lambda f: instead(f.__code__) if hasattr(f, "__code__") else None


def forget_compiled_helpers() -> None:
    """Go back to what a build starts from. Helpers that the JIT has compiled hold no markers.

    Nor do they have our corrections. In a build, they are those that `@vectorize` has called.
    """
    for each in created:
        if each.overloads:
            each._pending, each._can_compile, each.overloads = bool(each.declared), True, {}
    for each in alive:
        if isinstance(each, LiveDispatcher):
            each._pending = bool(each.declared) and not each._can_compile
            each._can_compile, each._cubinet_deferred = True, False
        if each._can_compile:
            each.overloads = {}
    cuda_target.target_context.cached_internal_func.clear()
    templates = [AbstractTemplate]
    for template in templates:
        templates += template.__subclasses__()
        for name in ("_impl_cache", "_compiled_overloads", "_overload_cache"):
            vars(template).get(name, {}).clear()


def globals_as_declared(dispatcher: object) -> AbstractContextManager[None]:
    return content_captures.restored(content_captures.frozen_of(dispatcher))


def _running_module() -> dict[str, Any] | None:
    """The globals of the module whose import led here, through any factory."""
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and "__spec__" in frame.f_globals):
        frame = frame.f_back
    return frame.f_globals if frame else None
