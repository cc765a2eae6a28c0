"""The values that a kernel reaches through an extension of Numba, such as an `@overload`.

The JIT runs the extension at the kernel's decorator, so these are frozen there as well.
"""

from types import FunctionType
from typing import Any

from cubinet_runtime.jit import content, content_captures
from cubinet_runtime.jit.content_extensions import extensions


def freeze(dispatcher: Any) -> list[content_captures.Capture]:
    """Those that the dispatcher has not frozen yet.

    An extension may keep books, so its lists, sets and dicts stay live, as does what it assigns.
    """
    if not extensions():
        return []
    targets = (node.target for node in content.walked(dispatcher).nodes)
    functions = [each for each in targets if type(each) is FunctionType]
    assigned = {name for each in functions for name in content_captures.assigned_in(each.__code__)}
    found = {
        capture.place: capture
        for function in functions
        for capture in content_captures.freeze(function)
        if capture.name not in assigned and type(capture.value) not in (list, set, dict)
    }
    taken = {capture.place for capture in dispatcher.frozen}
    return [capture for place, capture in found.items() if place not in taken]
