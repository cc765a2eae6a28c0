"""A flattened kernel, with what the other files need to know about its values and its memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..._ir import cfg, polynomials, types
from ..._ir.module import Function, Instruction, Module, Value
from ..._ir.polynomials import Polynomial, Polynomials
from ..arguments import Argument
from . import obstacles
from .flattening import BLOCK_INDEX, GRID, THREAD
from .obstacles import Obstacle

Axes = frozenset[int]  # of the asked launch
_DERIVES = ("getelementptr", "bitcast", "addrspacecast", "phi", "select")
_CONSTANT = "@"  # the root of all addresses in the module's own data


@dataclass(frozen=True)
class Access:
    """An instruction that reads or writes memory which other threads can see."""

    at: Instruction
    block: str
    kind: Literal["load", "store", "atomic"]
    pointer: Value
    address: Polynomial
    type: str
    size: int  # bytes
    roots: frozenset[str]  # the parameters that the address may come from


class Body:
    """It is a view of the entry as it is now. After a change, make another."""

    def __init__(self, module: Module, entry: str, arguments: Sequence[Argument]) -> None:
        self.module, self.arguments = module, arguments
        self.function = function = module.function(entry)
        self.loops = cfg.loops(function)
        self.definitions = function.definitions()
        self.forms = Polynomials(function, module.types, self.loops)
        self.helpers = obstacles.atomic_helpers(module, entry)
        self._apart = {p.name for p in function.parameters if "noalias" in p.attributes}
        self._roots = _roots(function)
        self.accesses = [
            access
            for label, block in function.blocks.items()
            for at in block
            if (access := self._access(at, label))
        ]
        self.users = users_of(function)
        self._followers: dict[str, set[str]] = {}
        self._logic = {
            name: at.locals
            for name, at in self.definitions.items()
            if at.type == "i1" and at.opcode in ("and", "or", "xor", "select")
        }
        self.axes = [axis for axis, name in enumerate(THREAD) if name in self.users]
        self.sees_blocks = any(name in self.definitions for name in BLOCK_INDEX)

    def axes_of(self, names: Iterable[str]) -> Axes:
        """The axes whose coordinates any of these values is computed from."""
        return frozenset(a for name in names for a in self.axes if self.leads_to(THREAD[a], name))

    def leads_to(self, first: str, second: str) -> bool:
        """Whether the second value is computed from the first."""
        if first not in self._followers:
            self._followers[first] = cfg.reachable(self.users, [first])
        return second in self._followers[first]

    def is_in_loop(self, label: str) -> bool:
        return any(label in loop.blocks for loop in self.loops)

    def strides_by_grid(self, loop: cfg.Loop) -> bool:
        test = self.function.blocks[loop.header][-1].operands[0].name
        return any(self.leads_to(name, test) for name in GRID)

    def may_alias(self, first: Access, second: Access) -> bool:
        return any(
            a == b or not (_CONSTANT in (a, b) or a in self._apart or b in self._apart)
            for a in first.roots
            for b in second.roots
        )

    def argument_at(self, root: str) -> Argument | None:
        return next(
            (a for a in self.arguments if any(v.name == root for _, v in a.parameters)), None
        )

    def is_positional(self, condition: Value) -> bool:
        """Whether a test compares coordinates, so that neighbours agree on it except at an edge."""
        tests = cfg.reachable(self._logic, [condition.name]) - self._logic.keys()
        return all(
            self.definitions[test].opcode == "icmp"
            and all(
                name in THREAD or not self.axes_of([name])
                for operand in self.definitions[test].operands
                for name in polynomials.atoms(self.forms[operand])
            )
            for test in tests
            if self.axes_of([test])
        )

    def _access(self, at: Instruction, label: str) -> Access | None:
        kind: Literal["load", "store", "atomic"]
        if at.opcode == "load":
            kind, pointer, value = "load", at.operands[0], at.type
        elif at.opcode == "store":
            kind, pointer, value = "store", at.operands[1], at.operands[0].type
        elif obstacles.is_atomic(at, self.helpers):
            kind, pointer, value = "atomic", at.operands[0], at.type
        else:
            pointers = (each for each in at.operands if "*" in each.type and at.opcode == "call")
            if any(map(self._shared_roots, pointers)):
                raise Obstacle("it hands an array to code that cubinet cannot see into")
            return None
        if not (roots := self._shared_roots(pointer)):
            return None
        size, _ = types.layout(value, self.module.types)
        return Access(at, label, kind, pointer, self.forms[pointer], value, size, roots)

    def _shared_roots(self, pointer: Value) -> frozenset[str]:
        """Where an address may lead, apart from the thread's own variables."""
        roots = self._roots.get(pointer.name, set()) if pointer.is_local else {_CONSTANT}
        made = [self.definitions[name].opcode for name in roots if name in self.definitions]
        if any(opcode != "alloca" for opcode in made):
            raise Obstacle("cubinet cannot tell which array one of its addresses lies in")
        return frozenset(name for name in roots if name not in self.definitions)


def users_of(function: Function) -> dict[str, list[str]]:
    """The values that are computed from each. A variable is made of what may be put in it."""
    roots = _roots(function)
    variables = {at.result for at in function.instructions if at.opcode == "alloca"}
    users: dict[str, list[str]] = {}
    for at in function.instructions:
        made = [at.result] if at.result else []
        if at.opcode in ("store", "call"):
            made += (r for name in at.locals for r in roots.get(name, ()) if r in variables)
        for name in at.locals:
            users.setdefault(name, []).extend(made)
    return users


def _roots(function: Function) -> dict[str, set[str]]:
    """For each address, those that it may have been derived from and that are not derived."""
    starts = [each.name for each in function.parameters if types.is_pointer(each.type)]
    derived: dict[str, list[str]] = {}
    for at in function.instructions:
        if not types.is_pointer(at.type):
            continue
        if at.opcode not in _DERIVES:
            starts.append(at.result)
            continue
        for kind, name, _ in at.operands:
            if types.is_pointer(kind) and name not in ("null", "undef"):
                derived.setdefault(name if name[0] == "%" else _CONSTANT, []).append(at.result)
    roots: dict[str, set[str]] = {}
    for start in [*starts, _CONSTANT]:
        for name in cfg.reachable(derived, [start]):
            roots.setdefault(name, set()).add(start)
    return roots
