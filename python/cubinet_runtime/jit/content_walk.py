"""Describe a kernel, and all that it reaches, in named parts of plain values."""

import builtins
import enum
import functools
import hashlib
import inspect
import struct
import sys
from types import FunctionType, ModuleType
from typing import Any

from . import content_captures as captures
from . import content_code
from .content_extensions import Extension, extensions
from .content_toolchain import from_toolchain, name_of

# With these, an extension's own Python could read anything.
_UNBOUNDED = ("__import__", "eval", "exec", "globals", "id", "input", "open", "vars")
# These answer from a file, by chance, or from the GPU or the launch at hand.
_READERS = (
    *("numpy.load", "numpy.fromfile", "numpy.genfromtxt", "numpy.memmap", "numpy.random."),
    *("numba.cuda.api.", "numba.cuda.cudadrv.", "numba.cuda.device_init.", "cuda."),
    "numba.cuda.launchconfig.",
)
# Attributes that hold nothing which a description lacks.
_OF_NUMBA = ("py_func", "targetoptions", "locals", "typingctx", "targetctx", "_defn")
# Numba and cubinet keep their books in these, and an author's names may happen to be the same.
_BOOKS = ("doc", "_cache", "_compiler", "_name", "_type", "declared", "frozen", "home", "_pending")
_OF_A_NAMED_TUPLE = ("_fields", "_field_defaults", "_make", "_replace", "_asdict")
_OF_AN_ENUM = ("_name_", "_value_", "_member_names_", "_member_map_")
_SHORT = 44


class Node:
    """A function or class. It is described once, and its users refer to it by its name."""

    def __init__(self, name: str, target: Any, overrides: captures.Overrides) -> None:
        self.name = name  # unique in its walk
        self.target = target
        self.overrides = overrides
        self.parts: dict[str, object] = {}
        self.reached: list[captures.Capture] = []  # what its code names
        self.inlined: list[Node] = []  # helpers with signatures, whose values it takes anew
        self.called = False  # by another node, or by itself


class Walk:
    """`value` describes a value, and `finish` the functions and classes that have been met."""

    def __init__(self, portable: bool = False) -> None:
        self.nodes: list[Node] = []
        self.unknown: list[str] = []  # why the description is not complete
        self._portable = portable
        self._numpy, self._types = sys.modules["numpy"], sys.modules["numba.cuda.types"]
        self._seen: dict[tuple[int, int], Node] = {}
        self._names: dict[str, int] = {}
        self._layers: dict[int, captures.Overrides] = {}
        self._alone: dict[tuple[int, int], dict[str, str]] = {}  # a node's parts under a layer
        self._attributes: set[str] = set()
        self._read_in_python: set[str] = set()  # the attributes that extensions name
        self._open: set[int] = set()
        self._finished = 0
        self._user = Node("", None, {})
        self._where = "a value"

    @functools.cached_property
    def _extensions(self) -> list[Extension]:
        return extensions()

    def opaque(self, value: Any) -> object:
        """For a value that may change the code in a way that no description would show."""
        kind = "the module" if type(value) is ModuleType else "an object of the class"
        name = value.__name__ if type(value) is ModuleType else type(value).__name__
        self.unknown.append(f"{self._where} is {kind} {name}, whose content cannot be compared")
        return None

    def value(self, value: Any) -> object:
        """Goes by `type`, since `isinstance` would run code of the object's own."""
        kind, numpy = type(value), self._numpy
        if value is None or kind in (bool, str):
            return value
        if kind is int:
            return value if value.bit_length() <= 64 else ["int", hex(value)]
        if kind is float:
            return value if value == value else ["nan", struct.pack("<d", value).hex()]
        if kind is complex:
            return ["complex", self.value(value.real), self.value(value.imag)]
        if kind is bytes or value is ...:
            return ["literal", ascii(value)]
        if kind is numpy.ndarray or (issubclass(kind, numpy.generic) and from_toolchain(kind)):
            return self._data(value)
        if kind in (tuple, list, set, frozenset, dict):
            return self._collection(value)
        if kind is slice:
            return ["slice", self.value((value.start, value.stop, value.step))]
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            return [self._node(kind), self.value(tuple(value))]
        if issubclass(kind, enum.Enum):
            return [self._node(kind), value.name, self.value(value.value)]
        if issubclass(kind, numpy.dtype):
            return ["dtype", repr(value), value.isalignedstruct]
        if _derives(kind, self._types.Type):
            return self._numba_type(value)
        if issubclass(kind, ModuleType):
            return ["module", value.__name__] if from_toolchain(value) else self.opaque(value)
        if issubclass(kind, type) and issubclass(value, enum.Enum | tuple | BaseException):
            return self._node(value)
        return self._callable(value)

    def finish(self) -> None:
        added: set[int] = set()
        while True:
            self._describe_new_nodes()
            # Extensions of Numba's own types and functions count as far as the code could use them.
            usable = [
                each
                for each in (self._extensions if self._attributes else ())
                if each.general and id(each) not in added
                if not each.attributes or self._attributes.intersection(each.attributes)
            ]
            if not usable:
                self._refuse_hidden_attributes()
                return
            for each in usable:
                added.add(id(each))
                self._user, self._where = self.nodes[0], "a part of an extension of Numba"
                described = self.value([each.functions, each.subject, each.details])
                self._user.parts[f"extension {len(added)} of Numba"] = [described, each.attributes]

    def parts(self) -> dict[str, str]:
        """All that has been described, each part as a short text."""
        return {
            f"{label} of {node.name}": brief(described)
            for node in self.nodes
            for label, described in node.parts.items()
        }

    def helpers(self) -> list[Node]:
        return [n for n in self.nodes if n.called and captures.python_function(n.target)]

    def frozen(self) -> list[captures.Capture]:
        """The values that compiling the first node would take now, through extensions too.

        A helper with values of its own has taken those at its decorator.
        """
        first, functions, reached = self.nodes[0], [], list[captures.Capture]()
        for node in self.nodes:
            function = captures.python_function(node.target)
            if function and node.overrides is first.overrides and captures.is_authors(function):
                functions.append(function)
                reached += (c for c in node.reached if c.place not in first.overrides)
        reached = [capture for capture in reached if not captures.is_standard_table(capture)]
        return captures.copies(reached, functions) + captures.frozen_of(first.target)

    def _describe_new_nodes(self) -> None:
        while self._finished < len(self.nodes):
            self._user = self.nodes[self._finished]
            self._finished += 1
            self._describe(self._user)

    def _refuse_hidden_attributes(self) -> None:
        """A kernel sees only the members of an enum or a named tuple. An extension sees all."""
        for node in self.nodes if self._read_in_python else ():
            if used := _hidden_attributes(node.target) & self._read_in_python:
                self.unknown.append(f"an extension of Numba may read {node.name}.{min(used)}")

    def _collection(self, value: Any) -> object:
        if id(value) in self._open:
            return self.opaque(value)
        self._open.add(id(value))
        items = [self.value(item) for item in (value.items() if type(value) is dict else value)]
        self._open.remove(id(value))
        if type(value) in (set, frozenset):
            items.sort(key=brief)
        return [type(value).__name__, *items]

    def _data(self, value: Any) -> object:
        array = self._numpy.asarray(value)
        if array.dtype.hasobject:
            return self.opaque(value)
        if array is not value and array.dtype.kind in "biuf" and array.itemsize <= 8:
            return [array.dtype.name, self.value(value.item())]
        layout = array.shape, array.strides, array.flags.aligned
        contents = hashlib.sha256(array.tobytes()).hexdigest()
        return [type(value).__name__, self.value(array.dtype), layout, contents]

    def _numba_type(self, kind: Any) -> object:
        """By `key`, which is what Numba compares two types by."""
        types = self._types
        if not from_toolchain(type(kind)):
            return self.opaque(kind)
        if _derives(type(kind), types.Omitted):
            key = kind.value
        elif _derives(type(kind), types.Dispatcher):
            key = kind.dispatcher
        elif _derives(type(kind), types.Record):
            fields = sorted(kind.fields.items(), key=lambda item: (item[1].offset, item[0]))
            key = [(name, *field) for name, field in fields], kind.size, kind.aligned
        else:
            key = kind.key
        return [type(kind).__name__, self.value(key)]

    def _callable(self, value: Any) -> object:
        function = captures.python_function(value)
        if function is not None and function is not value:
            return self._dispatcher(value)
        if any(value is vars(builtins)[name] for name in _UNBOUNDED):
            return self.opaque(value)
        if name := name_of(value):
            return self.opaque(value) if name.startswith(_READERS) else ["toolchain", name]
        # An overload could read any state of a callable object whose class is the author's.
        stateless = issubclass(type(value), type) or from_toolchain(type(value))
        if function or (stateless and any(each.subject is value for each in self._extensions)):
            return self._node(value)
        return self.opaque(value)

    def _dispatcher(self, dispatcher: Any) -> object:
        """A helper is another function under the frozen values of another caller."""
        overrides, frozen = self._user.overrides, captures.frozen_of(dispatcher)
        if not frozen or dispatcher is self._user.target or not captures.matters(frozen, overrides):
            return self._node(dispatcher)
        own = {capture.place: capture.value for capture in frozen}
        node = self._node(dispatcher, self._layers.setdefault(id(dispatcher), own))
        if not self._user.target or dispatcher.targetoptions.get("inline", "never") == "never":
            return node
        self._user.inlined.append(self._node(dispatcher, overrides))
        return [node, self._user.inlined[-1]]

    def _node(self, target: Any, overrides: captures.Overrides | None = None) -> Node:
        overrides = self._user.overrides if overrides is None else overrides
        function = captures.python_function(target)
        key = id(target), id(overrides) if function and overrides else 0
        if not function and key in self._seen and self._differs(self._seen[key], overrides):
            key = id(target), id(overrides)
        if key not in self._seen:
            name = function.__code__.co_name if function else getattr(target, "__name__", "object")
            count = self._names[name] = self._names.get(name, 0) + 1
            self._seen[key] = Node(name if count == 1 else f"{name}#{count}", target, overrides)
            self.nodes.append(self._seen[key])
        self._seen[key].called |= self._user.target is not None
        return self._seen[key]

    def _differs(self, node: Node, overrides: captures.Overrides) -> bool:
        """Whether the extensions of an object, such as an intrinsic, read other values here."""
        if node.overrides is overrides or all(
            e.subject is not node.target for e in self._extensions
        ):
            return False
        for layer in node.overrides, overrides:
            if (id(node), id(layer)) not in self._alone:
                walk = Walk()
                walk._extensions = self._extensions
                walk._node(node.target, layer)
                walk._describe_new_nodes()
                self._alone[id(node), id(layer)] = walk.parts()
        return self._alone[id(node), id(overrides)] != self._alone[id(node), id(node.overrides)]

    def _describe(self, node: Node) -> None:
        target, function = node.target, captures.python_function(node.target)
        values: dict[str, object] = {}
        if function:
            code = function.__code__
            by_source = self._portable and content_code.of_source(function)
            node.parts["the code"] = by_source or content_code.of_bytecode(code)
            self._attributes |= {"", *captures.names_in(code)}
            if captures.imports(code):
                self.unknown.append(f"{node.name} imports a module, whose values cannot be seen")
            if function.__defaults__ or function.__kwdefaults__:
                values["the defaults"] = function.__defaults__, function.__kwdefaults__
            if function is not target:
                values |= self._options(node)
            else:
                self._read_in_python |= captures.names_in(code)
                if vars(function):
                    values["the attributes"] = vars(function)
            reached = node.reached = captures.direct(function, node.overrides)
            values |= {repr(c.label): c.value for c in sorted(reached, key=lambda c: c.label)}
        elif issubclass(type(target), type):
            values["the definition"] = self._definition(target)
        if function is None or function is target:
            own = [(e.functions, e.details) for e in self._extensions if e.subject is target]
            values |= {"the overloads": own} if own else {}
        for label, value in values.items():
            self._where = f"{label} of {node.name}"
            node.parts[label] = self.value(value)

    def _options(self, node: Node) -> dict[str, object]:
        dispatcher = node.target
        members = vars(dispatcher)
        values: dict[str, object] = {"the kind": "cuda.jit" if is_cuda(dispatcher) else "jit"}
        # Numba's default for `lto` says only whether nvJitLink is installed.
        for name, value in sorted(dispatcher.targetoptions.items()):
            unset = type(value) in (type(None), bool, list, tuple) and not value
            if name != "lto" and not unset and not (type(value) is str and value == "never"):
                values[f"the option {name}"] = value
        if dispatcher.targetoptions.get("link"):
            self.unknown.append(f"{node.name} links code, which cannot be compared")
        # Under functools.wraps, Numba takes the names and defaults of the wrapped function.
        if vars(dispatcher.py_func).keys() & {"__wrapped__", "__signature__"}:
            values["the parameters"] = [
                (name, int(each.kind), [] if each.default is each.empty else [each.default])
                for name, each in inspect.signature(dispatcher.py_func).parameters.items()
            ]
        if members.get("locals"):
            values["the locals"] = members["locals"]
        # A kernel's own signatures only limit its launches. A helper's convert its arguments.
        if node.called and members.get("declared"):
            values["the signatures"] = [(*args, result) for args, result in members["declared"]]
        elif node.called and not members.get("_can_compile", True):
            self.unknown.append(f"{node.name} was compiled before its values could be noted")
        return values

    def _definition(self, kind: Any) -> object:
        if issubclass(kind, enum.Enum):
            members = [(name, member.value) for name, member in kind.__members__.items()]
            return "enum", issubclass(kind, enum.IntEnum), members
        if issubclass(kind, BaseException):
            return [(base.__module__, base.__qualname__) for base in kind.__mro__]
        if hasattr(kind, "_fields"):
            return kind._fields, getattr(kind, "_field_defaults", None), kind.__new__.__defaults__
        return name_of(kind) or self.opaque(kind)


def _hidden_attributes(target: Any) -> set[str]:
    """The names under which a node's object holds values that its description leaves out."""
    if type(target) is FunctionType:
        return set()
    holders, described = [target], {*_OF_NUMBA, *_OF_A_NAMED_TUPLE, *_OF_AN_ENUM}
    if issubclass(type(target), type):
        members = getattr(target, "__members__", {})
        bases = (base for base in target.__mro__ if base.__module__ not in ("enum", "builtins"))
        holders = [*bases, *members.values()]
        described |= {*getattr(target, "_fields", ()), *members}
    else:
        described.update(_BOOKS)
    names = {name for holder in holders for name in getattr(holder, "__dict__", ())}
    return {name for name in names - described if not name.startswith("__")}


def _derives(kind: type, base: type) -> bool:
    """`issubclass` would ask each of the hundreds of classes below an abstract base, and leave two
    objects in the cache of each."""
    return type.__subclasscheck__(base, kind)


def is_cuda(dispatcher: object) -> bool:
    """A kernel can also call a dispatcher that was made for the CPU."""
    return hasattr(type(dispatcher), "forall")


def brief(described: object) -> str:
    """The value itself where it is short, and else a digest. A path is never shown."""
    if type(described) is Node:
        return f"<{described.name}>"
    if described is None or type(described) in (bool, int, float):
        return repr(described)
    text = ascii(described) if type(described) is str else ""
    if text and len(text) <= _SHORT and "/" not in text:
        return text
    return "#" + content_code.digest(described, lambda node: {"node": node.name})
