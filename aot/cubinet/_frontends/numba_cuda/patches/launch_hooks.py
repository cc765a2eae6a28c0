"""Tell `cubinet record` what `cubinet run` does not: of launches, and of Numba's simulator."""

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.typing.typeof import typeof

from cubinet_runtime.jit import content_captures


class Listener(Protocol):
    def created(self, kernel: Any) -> None: ...

    def compiled(self, kernel: Any, arguments: tuple[Any, ...] | None, declared: bool) -> None: ...

    def launching(self, kernel: Any) -> None:
        """Called before a kernel's first launch, and before some later ones."""


def watch_dispatcher(listener: Listener, busy: Callable[[], AbstractContextManager[None]]) -> None:
    """Numba compiles inside `busy()`."""
    from numba.cuda.dispatcher import CUDADispatcher

    def announced(method: Any) -> Any:
        @functools.wraps(method)
        def launching(self: Any, *args: Any) -> Any:
            listener.launching(self)
            return method(self, *args)

        return launching

    def enclosed(method: Any) -> Any:
        @functools.wraps(method)
        def compiling(*args: Any, **kwargs: Any) -> Any:
            with busy():
                return method(*args, **kwargs)

        return compiling

    # `forall` goes through `specialize`, as do libraries that launch by their own means.
    CUDADispatcher.call = announced(CUDADispatcher.call)
    CUDADispatcher.specialize = announced(CUDADispatcher.specialize)
    CUDADispatcher.compile = enclosed(CUDADispatcher.compile)
    CUDADispatcher.compile_device = enclosed(CUDADispatcher.compile_device)


def is_eager(kernel: Any) -> bool:
    """Whether its decorator has fixed its signatures, or is compiling them now."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "numba.cuda.decorators":
        frame = frame.f_back
    return frame is not None or not kernel._can_compile


def watch_simulator(listener: Listener) -> None:
    from numba.cuda.simulator import kernel as simulator

    kind, jit = simulator.FakeCUDAKernel, cuda.jit
    initialize, call = kind.__init__, kind.__call__

    def initializing(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        listener.created(self)

    def calling(self: Any, *args: Any) -> Any:
        if self._device or simulator._kernel_context:
            return call(self, *args)
        listener.launching(self)
        result = call(self, *args)
        eager = vars(self).get("_cubinet_is_eager", False)
        listener.compiled(self, tuple(map(_simulated_type, args)), eager)
        return result

    @functools.wraps(jit)
    def decorating(func_or_sig: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The simulator forgets a decorator's signatures, and the values at that moment."""
        result = jit(func_or_sig, *args, **kwargs)
        if func_or_sig is None or isinstance(result, kind):
            return result

        def decorate(function: Any) -> Any:
            kernel = result(function)
            kernel._cubinet_is_eager = True
            kernel.frozen = content_captures.freeze(function)
            if not kernel._device:
                listener.compiled(kernel, None, True)
            return kernel

        return decorate

    kind.__init__, kind.__call__, cuda.jit = initializing, calling, decorating


def _simulated_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([*map(_simulated_type, value)], type(value))
    if type(value).__name__ in ("In", "Out", "InOut"):
        value = value.value
    if type(value).__name__ == "FakeCUDAArray":
        value = value._ary
    try:
        return typeof(value if not isinstance(value, np.ndarray) else np.asarray(value))
    except Exception:
        return types.pyobject
