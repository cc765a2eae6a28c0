"""Tell a listener of each launch, with its types. Numba has no event for that."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.typing.typeof import typeof

# Takes a kernel, the types of its arguments, and whether its decorator has fixed those.
Note = Callable[[Any, tuple[Any, ...], bool], None]


def watch_dispatcher(before: Callable[[], None], note: Note) -> Any:
    """Hook the JIT's launches, and return the class of its kernels."""
    from numba.cuda.dispatcher import CUDADispatcher

    call, specialize = CUDADispatcher.call, CUDADispatcher.specialize

    def calling(self: Any, *args: Any) -> Any:
        before()
        try:
            return call(self, *args)
        finally:
            # A device function's overloads are here too, and have no `launch`.
            if not vars(self).get("_cubinet_is_copy"):
                for arguments, overload in list(self.overloads.items()):
                    if hasattr(overload, "launch"):
                        note(self, arguments, not self._can_compile)

    def specializing(self: Any, *args: Any) -> Any:
        """`forall` goes through here, as do libraries that launch by their own means."""
        before()
        copy = specialize(self, *args)
        copy._cubinet_is_copy = True
        note(self, next(iter(copy.overloads)), not self._can_compile)
        return copy

    CUDADispatcher.call, CUDADispatcher.specialize = calling, specializing
    return CUDADispatcher


def watch_simulator(before: Callable[[], None], note: Note) -> Any:
    """Hook the simulator's launches, and return the class of its kernels."""
    from numba.cuda.simulator import kernel as simulator

    call, jit = simulator.FakeCUDAKernel.__call__, cuda.jit

    def calling(self: Any, *args: Any) -> Any:
        if self._device or simulator._kernel_context:
            return call(self, *args)
        before()
        result = call(self, *args)
        arguments = tuple(map(_simulated_type, args))
        note(self, arguments, vars(self).get("_cubinet_is_eager", False))
        return result

    @functools.wraps(jit)
    def decorating(func_or_sig: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The simulator forgets a decorator's signatures, which would convert the arguments."""
        result = jit(func_or_sig, *args, **kwargs)
        if func_or_sig is None or isinstance(result, simulator.FakeCUDAKernel):
            return result

        def decorate(function: Any) -> Any:
            kernel = result(function)
            kernel._cubinet_is_eager = True
            return kernel

        return decorate

    simulator.FakeCUDAKernel.__call__, cuda.jit = calling, decorating
    return simulator.FakeCUDAKernel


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
