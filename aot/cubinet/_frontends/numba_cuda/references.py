"""Load the kernel that a `from` setting names."""

import dis
import functools
import itertools
import sys
from types import FunctionType
from typing import Any

from numba import cuda
from numba.cuda.dispatcher import CUDADispatcher

from cubinet_runtime.jit import content_captures

from ..._model.settings import KernelSettings
from ..._support.errors import BuildError
from ..sandbox.importer import Importer
from ..sandbox.stubs import Stub, explain
from . import omissions, stand_ins
from .patches.dispatcher import DeferredDispatcher, created


def load(settings: KernelSettings, importer: Importer) -> Any:
    assert settings.origin is not None
    importer.resolve(settings.origin)
    undo_swap(importer)
    value = importer.resolve(settings.origin)
    if settings.factory:
        args, kwargs = (_argument(part, importer) for part in settings.factory)
        before = [(k, c, c.current()) for k in created for c in _captures_of(k)]
        with importer.reporting(repr(settings.origin)):
            value = value(*args, **kwargs)
    value = stand_ins.of(value)
    if isinstance(value, FunctionType) and not _returns_a_value(value):
        value = cuda.jit(value)  # its library applies the decorator at the first launch
    if isinstance(value, Stub):
        raise BuildError(f"{settings.origin} comes from {explain(value)}.")
    if reason := omissions.foreign_kernel(value):
        raise BuildError(f"{settings.origin} cannot be compiled: {reason}")
    if not isinstance(value, CUDADispatcher):
        raise BuildError(
            f"{settings.origin} gives a {type(value).__name__}, not a @cuda.jit function."
            + _hint(value, settings)
        )
    if not isinstance(value, DeferredDispatcher):  # of a library's own subclass
        value = CUDADispatcher(value.py_func, value.targetoptions)
    if settings.factory:
        _spare_other_kernels(value, before)
    return value


@functools.cache
def _captures_of(kernel: Any) -> list[content_captures.Capture]:
    return [] if kernel.targetoptions.get("device") else content_captures.transitive(kernel.py_func)


def _spare_other_kernels(
    product: Any, before: list[tuple[Any, content_captures.Capture, Any]]
) -> None:
    """A factory may hand a value to its kernel in a global, which other kernels read too."""
    own = {id(product), *(id(capture.value) for capture in _captures_of(product))}
    for kernel, capture, value in before:
        if capture.current() is value or id(kernel) in own:
            continue
        if not any(c.holder is capture.holder and c.name == capture.name for c in kernel.frozen):
            kernel.frozen.append(capture._replace(value=value))


def undo_swap(importer: Importer) -> None:
    """A module may define kernels, and then import them and `cuda` from the extension."""
    for extension in map(sys.modules.get, importer.finder.extensions):
        if isinstance(extension, Stub):
            members = {id(stub): name for name, stub in extension._members.items()}
            for dispatcher in reversed(created):
                names, own = dispatcher.py_func.__globals__, dispatcher.py_func.__qualname__
                if id(names.get(own)) in members:
                    names[own] = dispatcher
            named = (vars(sys.modules[n]) for n in importer.finder.targets if n in sys.modules)
            for names in (*named, *(made.py_func.__globals__ for made in created)):
                if members.get(id(names.get("cuda"))) == "cuda":
                    names["cuda"] = cuda


def _argument(value: Any, importer: Importer) -> Any:
    """A TOML value for a factory. A kernel can capture a tuple, and not a list."""
    if isinstance(value, list):
        return tuple(_argument(item, importer) for item in value)
    if not isinstance(value, dict):
        return value
    if ":" in str(value.get("from")) and set(value) <= {"from", "args"}:
        found = importer.resolve(value["from"])
        with importer.reporting(repr(value["from"])):
            return found(*_argument(value["args"], importer)) if "args" in value else found
    return {key: _argument(item, importer) for key, item in value.items()}


def _returns_a_value(function: FunctionType) -> bool:
    steps = [(step.opname, step.argval) for step in dis.get_instructions(function)]
    return any(
        step[0] == "RETURN_VALUE" and before != ("LOAD_CONST", None)
        for before, step in itertools.pairwise(steps)
    )


def _hint(value: Any, settings: KernelSettings) -> str:
    if settings.factory:
        return ""
    for name, member in getattr(value, "__dict__", {}).items():
        if isinstance(member, CUDADispatcher | FunctionType) and not name.startswith("__"):
            return f' If it wraps the kernel, write from = "{settings.origin}.{name}".'
    return " For a factory, give its 'args'." if callable(value) else ""
