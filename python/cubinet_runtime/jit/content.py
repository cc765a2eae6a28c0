"""What a Numba kernel is, by its content: all that decides its code, whatever it is called.

    content = describe(dispatcher)    # raises OpaqueError if some part cannot be compared
    content.parts                     # {"the code of axpy": ..., "'SCALE' of helper": "2.0", ...}
    content.digest
    spell(argument_type)

Two dispatchers with one digest give the same code for argument types that are spelled alike.
These files use Numba and NumPy only through `sys.modules`: whoever has a dispatcher has both.
"""

import sys
from collections.abc import Sequence
from types import FunctionType
from typing import Any, NamedTuple

from . import content_captures as captures
from . import content_code
from .content_walk import Node, Walk, brief, is_cuda

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..manifest import Serves

_NOTE = "_cubinet_compiled_with"
_COPY_FOR_CUDA = "_CUDATypingContext__dispatcher"  # where Numba keeps that of an `@njit` function


class OpaqueError(Exception):
    """The kernel depends on something that no description would show. The message says what."""


class ChangedError(OpaqueError):
    """Numba keeps a compiled helper, so which values it has depends on what was compiled before."""

    def __init__(self, helpers: list[Any]) -> None:
        name = helpers[0].__name__
        super().__init__(f"the values that {name} uses have changed since a kernel first called it")
        self.helpers = helpers


class Content(NamedTuple):
    parts: dict[str, str]
    digest: str


def describe(dispatcher: Any, *, portable: bool = True, live: bool = True) -> Content:
    """Call this when the JIT would compile the kernel.

    Args:
        portable: Code that has a source file counts by that, and so is the same on every Python.
            Otherwise it counts by its bytecode, which is much quicker.
        live: The program is running, where Numba compiles a helper once and keeps it. So note each
            helper's values, and refuse one whose values have changed since. A build starts afresh.
    """
    return content_of(walked(dispatcher, portable=portable), live=live)


def content_of(walk: Walk, *, live: bool = True) -> Content:
    if live and (changed := _note_helpers(walk)):
        raise ChangedError(changed)
    if walk.unknown:
        raise OpaqueError(walk.unknown[0])
    parts = walk.parts()
    if sys.modules["numba.cuda.core.config"].BOUNDSCHECK:
        parts["NUMBA_BOUNDSCHECK"] = "1"
    return Content(parts, content_code.digest(list(parts.items())))


def spell(kind: Any) -> str:
    """A Numba type as text. Different types never read alike. Raises OpaqueError."""
    types = sys.modules["numba.cuda.types"]
    item = kind.dtype if type(kind) is types.Array else kind
    if type(item) in (types.Boolean, types.Integer, types.Float, types.Complex):
        return str(kind.name)
    walk = Walk(portable=True)
    described = walk.value(kind)
    walk.finish()
    if walk.unknown:
        raise OpaqueError(f"the argument type {kind} cannot be compared")
    name = type(kind).__name__ if walk.nodes or " at 0x" in kind.name else kind.name
    return f"{name} {brief([described, walk.parts()])}"


def serves(dispatcher: Any, types: Sequence[Any], *, live: bool = True) -> "Serves":
    """What the manifest says of the code for these argument types. Raises OpaqueError."""
    content = describe(dispatcher, live=live)
    return {
        "name": dispatcher.py_func.__code__.co_name,
        "content": content.digest,
        "bytecode": describe(dispatcher, portable=False, live=False).digest,
        "types": list(map(spell, types)),
        "parts": content.parts,
    }


def declare(
    dispatcher: Any, types: Sequence[Any], returns: Any, *, live: bool = True
) -> Walk | None:
    """Call this where the JIT compiles a signature that is given to the decorator.

    In a running program, the first signature gives the function's walk.
    """
    members, walk = vars(dispatcher), None
    if not members.get("declared"):
        members.update(declared=[], frozen=captures.freeze(dispatcher.py_func))
        if live:
            walk = walked(dispatcher)
            members["_cubinet_changed"] = _note_helpers(walk)
            note_as_mixed(members["_cubinet_changed"])
            # For `settle`. Only an extension leads to values that are not frozen yet.
            extended = any(type(node.target) is FunctionType for node in walk.nodes)
            members["_cubinet_values"] = walk.frozen() if extended else members["frozen"]
    members["declared"].append((types, returns))
    return walk


def notes_on(helper: Any) -> dict[str, Any]:
    """A plain function's attributes are content. Its notes are where every wheel finds them."""
    numba = vars(sys.modules["numba.cuda.dispatcher"])
    notes: dict[Any, dict[str, Any]] = numba.setdefault("_cubinet_notes", {})
    return notes.setdefault(helper, {}) if type(helper) is FunctionType else vars(helper)


def note_as_mixed(helpers: list[Any]) -> None:
    """Numba may compile these for new types with changed values, which a change back leaves."""
    for helper in helpers:
        notes_on(helper)[_NOTE] = "mixed"


def walked(dispatcher: Any, extra: object = None, *, portable: bool = False) -> Walk:
    """The whole walk, which goes on past what is opaque. `extra` becomes one more part."""
    walk = Walk(portable)
    try:
        walk.value(dispatcher)
        if extra is not None:
            walk.nodes[0].parts["the request"] = walk.value(extra)
        walk.finish()
    except RecursionError:
        walk.unknown.append("its code or values are nested too deeply")
    return walk


def _note_helpers(walk: Walk) -> list[Any]:
    """Returns those whose values are not the ones that were noted first."""
    changed = []
    for node in walk.helpers():
        members = notes_on(node.target)
        if members.get("declared"):
            continue
        values = _own_values(node)
        compiled = node.target if is_cuda(node.target) else members.get(_COPY_FOR_CUDA)
        if _NOTE not in members and getattr(compiled, "overloads", None):
            walk.unknown.append(f"{node.name} was compiled before its values could be noted")
        elif members.setdefault(_NOTE, values) != values:
            changed.append(node.target)
    return changed


def _own_values(node: Node) -> str:
    """A digest that is the same in every walk of this process. What it inlines is its own."""
    nodes = [node]
    for each in nodes:
        nodes += [other for other in each.inlined if other not in nodes]
    values = [item for each in nodes for item in each.parts.items() if item[0].startswith("'")]
    return content_code.digest(values, lambda other: id(other.target))
