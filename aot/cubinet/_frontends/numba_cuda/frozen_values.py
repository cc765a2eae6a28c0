"""Check and list the values that a kernel freezes into its code."""

import enum
from types import FunctionType
from typing import Any

import numpy as np

from cubinet_runtime.jit import content_captures
from cubinet_runtime.jit.content_toolchain import from_toolchain

from ..._model.program import Advice
from ..._support.errors import BuildError
from ..._support.paths import Locations
from ..sandbox import stubs
from ..sandbox.guesses import answers
from .patches.dispatcher import globals_as_declared


def refuse_stubs(dispatcher: Any) -> None:
    with globals_as_declared(dispatcher):
        reached = content_captures.transitive(dispatcher.py_func)
    parts = [(f"it captures {capture.label!r}, which", capture.value) for capture in reached]
    for holder in (dispatcher, *(capture.value for capture in reached)):
        function = content_captures.python_function(holder)
        if function is not None and not from_toolchain(function):
            name = function.__name__
            parts.append((f"a default value of {name}", function.__defaults__))
            parts.append((f"an option of {name}", vars(holder).get("targetoptions")))
    for part, value in parts:
        for stub in stubs.within(value):
            raise BuildError(
                f"{part} comes from {stubs.explain(stub)}. "
                "Pass the value as an argument, or set it in a 'setup' function. "
                "If it is a package's constant, install that for the build and do not stub it."
            )


def changed_by_stubs(name: str, dispatcher: Any, locations: Locations) -> list[Advice]:
    """The real function behind a stub might have changed an array or module it was given."""
    return [
        Advice(
            f"{name} captures {capture.label!r}, and a stub took the place of this call. "
            "Check that the real call would not change it.",
            locations.portable(handed[1][0]),
            handed[1][1],
        )
        for capture in content_captures.transitive(dispatcher.py_func)
        if _abridge(capture.value) is not None
        for key in (capture.value, capture.holder, getattr(capture.value, "base", None))
        if (handed := answers.handed_over.get(id(key)))
    ]


def listing(function: FunctionType) -> dict[str, str]:
    """For the manifest. A name that means something else in a callee gets the callee in front."""
    values: dict[str, str] = {}
    for capture in content_captures.transitive(function):
        if hasattr(type(capture.value), "__cuda_array_interface__") or (
            "__cuda_array_interface__" in getattr(capture.value, "__dict__", ())
        ):
            raise BuildError(
                f"it captures the device array {capture.label!r}, whose address would mean "
                "nothing in another process. Pass the array as an argument."
            )
        text = _abridge(capture.value)
        if text is not None and values.setdefault(capture.label, text) != text:
            values[f"{capture.user}: {capture.label}"] = text
    return dict(sorted(values.items()))


def _abridge(value: Any) -> str | None:
    """Data as short text that holds no address; None for code, types and modules."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} array of shape {value.shape}"
    if isinstance(value, tuple):
        text = f"({', '.join(_abridge(item) or '...' for item in value)})"
    elif type(value) in (list, set, dict):
        text = f"{type(value).__name__} of {len(value)}"
    elif isinstance(value, enum.Enum):
        text = f"{type(value).__name__}.{value.name}"
    elif value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
        text = repr(value)
    else:
        return None
    return text if len(text) <= 80 else text[:77] + "..."
