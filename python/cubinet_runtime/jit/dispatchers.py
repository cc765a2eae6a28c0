"""The changes to Numba's dispatchers. hook.py makes them once it knows the release.

The first launch with some kinds of arguments takes Numba's own path, which types them and chooses
an overload. The launcher then keeps a *route* from those kinds to that kernel, and later launches
take it without Numba: see native/binding/routes.c.
"""

import functools
import inspect
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

from ..images import jit_refused
from . import ufuncs
from .failures import as_numbas, is_out_of_range
from .imports import when_imported
from .overloads import LEGACY_STREAM, Overload, handle_of, latest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .providers import Provider

_MAX_ROUTES = 256  # of one dispatcher, in a program that makes classes without end

_warned: set[tuple[str, str]] = set()
_specializing = threading.local()  # `original` is the dispatcher whose copy is being compiled


class Routes(dict[bytes, Any]):
    """A dispatcher's kernels, by the launcher's key for the arguments."""

    first: Any = None  # a kernel of the launcher whose keys these are: each wheel has its own

    def learn(self, key: bytes | None, overload: Overload) -> None:
        if overload.extensions or overload.watched or not hasattr(overload.kernel, "_launches"):
            return
        if self.first is None:
            self.first = overload.kernel
        if key and type(overload.kernel) is type(self.first):
            if len(self) >= _MAX_ROUTES:
                self.clear()
            self[key] = overload.kernel


def attach(providers: "list[Provider]") -> None:
    numba = sys.modules["numba.cuda.dispatcher"]
    dispatcher = numba.CUDADispatcher
    _wrap(dispatcher, "__init__", functools.partial(_create, providers))
    _wrap(dispatcher, "compile", functools.partial(_compile, providers))
    _wrap(dispatcher, "specialize", _specialize)
    for name in "add_overload", "_reset_overloads", "disable_compile":
        _wrap(dispatcher, name, _change_overloads)
    when_imported("numba.cuda.deviceufunc", ufuncs.attach)
    when_imported("numba.cuda.vectorizers", ufuncs.attach_reduce)
    # Numba caches the configuration too, but behind a Python frame.
    dispatcher.__getitem__ = functools.lru_cache(dispatcher.__getitem__)
    dispatcher._cubinet_forall_routes = None
    numba.ForAll._cubinet_call, numba.ForAll.__call__ = numba.ForAll.__call__, _forall
    numba._LaunchConfiguration._cubinet_launch = None
    numba._LaunchConfiguration.__call__ = _launch
    _wrap(numba._LaunchConfiguration, "__getstate__", _state)


def _wrap(cls: type, name: str, replacement: Callable[..., Any]) -> None:
    """Make a method call `replacement`, with the original before its arguments."""
    original = getattr(cls, name)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(cls, name, method)


def _routes(dispatcher: Any, name: str = "_cubinet_routes") -> Routes:
    """Those of `forall` are apart, since it launches the kernels of `specialize`."""
    if (routes := vars(dispatcher).get(name)) is None:
        routes = vars(dispatcher).setdefault(name, Routes())
    return routes  # type: ignore[no-any-return]


def _create(providers: "list[Provider]", create: Any, self: Any, *args: Any, **kwargs: Any) -> None:
    create(self, *args, **kwargs)
    original = getattr(_specializing, "original", None)
    if original is not None and original.py_func is self.py_func:
        self._cubinet_original, _specializing.original = original, None
        return
    for provider in providers:
        if created := getattr(provider, "created", None):
            created(self)


def _specialize(specialize: Any, self: Any, *args: Any) -> Any:
    _specializing.original = self
    try:
        return specialize(self, *args)
    finally:
        _specializing.original = None


def _change_overloads(change: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    """Numba may now choose another overload for the same arguments."""
    result = change(self, *args, **kwargs)
    _routes(self).clear()
    return result


def _compile(providers: "list[Provider]", compile_: Any, self: Any, sig: Any) -> Any:
    numba = sys.modules["numba.cuda.dispatcher"]
    argtypes, returns = numba.sigutils.normalize_signature(sig)
    with numba.global_compiler_lock:
        settled = self.specialized or argtypes in self.overloads or not self._can_compile
        if settled or self.targetoptions.get("device") or returns not in (None, numba.types.none):
            return compile_(self, sig)
        original = vars(self).get("_cubinet_original", self)
        if jit_refused():  # the compiler of `cubinet run` would hide what a wheel lacks
            providers = [p for p in providers if hasattr(p, "precompiled")] or providers
        for provider in providers:
            if (kernel := provider.kernel_for(original, argtypes)) is not None:
                jit = functools.partial(_jit_kernel, self.py_func, argtypes, self.targetoptions)
                overload = Overload(kernel, provider, self, argtypes, jit)
                self._cache_misses[sig] += 1
                self.add_overload(overload, argtypes)
                return overload
        if len(argtypes) != (count := len(inspect.signature(self.py_func).parameters)):
            given = f"{len(argtypes)} argument types given"  # Numba's error, and no miss
            raise TypeError(f"Signature mismatch: {given}, but function takes {count} arguments")
        asked = (p.why_not(original, argtypes) for p in providers if hasattr(p, "why_not"))
        _leave_to_jit(self.py_func, argtypes, " ".join(dict.fromkeys(filter(None, asked))))
        return compile_(self, sig)


def _jit_kernel(function: Any, argtypes: tuple[Any, ...], options: Any, reason: str) -> Any:
    """Numba's own kernel. Without a reason it is only to be read, which is no miss."""
    if reason:
        _leave_to_jit(function, argtypes, reason)
    return sys.modules["numba.cuda.dispatcher"]._Kernel(function, argtypes, **options)


def _leave_to_jit(function: Any, argtypes: tuple[Any, ...], reason: str) -> None:
    """Warn once for each kernel and signature, or raise if the JIT is forbidden."""
    from ..errors import FallbackWarning, NoImageError

    name = f"{function.__module__}.{function.__qualname__}({', '.join(map(str, argtypes))})"
    if jit_refused():
        problem = f"{name} would be compiled by Numba's JIT, which CUBINET_NO_JIT forbids."
        raise NoImageError(f"{problem} {reason}".rstrip())
    if reason and (name, reason) not in _warned:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(("numba.", __name__)):
            frame, level = frame.f_back, level + 1
        message = f"{name} is compiled by Numba's JIT. {reason}"
        warnings.warn(message, FallbackWarning, stacklevel=level)
        _warned.add((name, reason))


def _launch(self: Any, *args: Any) -> None:
    """`kernel[grid, block](*args)`. `self` is Numba's launch configuration."""
    key = None
    known = self._cubinet_launch or _configure(self)
    if known and not self.pre_launch_callbacks:
        try:
            if (key := known[0](known[1], args)) is None:
                return
        except Exception as error:
            if not is_out_of_range(error):
                raise as_numbas(error) from error.__cause__
    latest.overload = None
    dispatcher = self.dispatcher
    dispatcher.call(args, self)
    # After a kernel of the JIT's, it could be one that an argument's own code has launched.
    own = (overload := latest.overload) and dispatcher.overloads.get(overload.argtypes) is overload
    if own and not dispatcher._launch_config_sensitive:
        _routes(dispatcher).learn(key, overload)


def _configure(self: Any) -> tuple[Any, Routes] | None:
    routes = _routes(self.dispatcher)
    if routes.first is not None:
        try:
            ours = routes.first[self.griddim, self.blockdim, handle_of(self.stream), self.sharedmem]
        except Exception as error:
            raise as_numbas(error) from error.__cause__
        self._cubinet_launch = ours._route, routes
    return self._cubinet_launch  # type: ignore[no-any-return]


def _state(state: Any, self: Any) -> dict[str, Any]:
    return {name: value for name, value in state(self).items() if name != "_cubinet_launch"}


def _forall(self: Any, *args: Any) -> None:
    """`kernel.forall(n)(*args)`. Our launcher sizes the block, for our code."""
    if self.ntasks == 0:
        return
    dispatcher, stream, handle, key = self.dispatcher, self.stream, LEGACY_STREAM, None
    routes = dispatcher._cubinet_forall_routes or _routes(dispatcher, "_cubinet_forall_routes")
    if stream:
        stream = sys.modules["numba.cuda.cudadrv.driver"]._to_core_stream(stream)
        handle = handle_of(stream)
    shape = self.ntasks, self.thread_per_block, handle, self.sharedmem
    if routes.first is not None:
        try:
            if (key := routes.first.forall(*shape)._route(routes, args)) is None:
                return
        except Exception as error:
            if not is_out_of_range(error):
                raise as_numbas(error) from error.__cause__
    specialized = dispatcher if dispatcher.specialized else dispatcher.specialize(*args)
    overload = next(iter(specialized.overloads.values()))
    if isinstance(overload, Overload):
        overload.run(lambda: overload.kernel.forall(*shape), args, stream)
        routes.learn(key, overload)
    else:
        self._cubinet_call(*args)
