"""Move a function's variables out of memory and into SSA form, and back again.

    store i32 0, i32* %i                       loop:
    br label %loop                               %now = phi i32 [0, %start], [%next, %loop]
  loop:                             <-->         %next = add i32 %now, 1
    %now = load i32, i32* %i
    %next = add i32 %now, 1
    store i32 %next, i32* %i

LLVM does this too, but llvmlite's would hand back opaque pointers, which CUDA 12 does not read.
"""

from . import cfg, editing, folding, types
from .aggregates import Path, private_places
from .cloning import is_fixed_variable
from .module import Function, Instruction, Value


def simplify(function: Function) -> None:
    """Leave numbers and addresses in SSA form, with constants folded and no dead code.

    It takes several rounds, since Numba keeps the address of one variable in another.
    """
    editing.without_switches(function)
    variables = list(filter(is_fixed_variable, function.instructions))
    for block in function.blocks.values():
        block[:] = [at for at in block if not is_fixed_variable(at)]
    function.entry[:0] = variables
    folding.fold(function)
    while True:
        promoted = _promote(function)
        _Fields(function).split()
        folding.fold(function)
        if not promoted:
            return


def demote(function: Function) -> dict[str, str]:
    """Pass all values between blocks through variables, so that a block can be copied alone.

    Returns the type of each new variable. The caller adds their `alloca`s. Each value keeps its
    name in its own block, and the function's old variables are still named directly.
    """
    fresh, kinds = editing.namer(function), dict[str, str]()
    homes = {
        at.result: label
        for label, block in function.blocks.items()
        for at in block
        if at.result and at.opcode != "alloca"
    }
    for block in function.blocks.values():
        for position in range(editing.phi_count(block)):
            at, slot = block[position], fresh()
            kinds[slot], block[position] = at.type, editing.load(at.result, at.type, slot)
            for source, value in editing.incoming(at).items():
                function.blocks[source].insert(-1, editing.store(Value(at.type, value), slot))
    slots: dict[str, str] = {}
    for label, block in function.blocks.items():
        loaded: dict[str, str] = {}
        loads = []
        for kind, name, _ in (operand for at in block for operand in at.operands):
            if homes.get(name, label) != label and name not in loaded:
                slot = slots[name] = slots.get(name) or fresh()
                kinds[slot], loaded[name] = kind, fresh()
                loads.append(editing.load(loaded[name], kind, slot))
        block[:] = [*loads, *(editing.substituted(at, loaded) for at in block)]
    for block in function.blocks.values():
        block[-1:-1] = [
            editing.store(at.value, slots[at.result]) for at in block if at.result in slots
        ]
    return kinds


def _promote(function: Function) -> bool:
    """Remove the variables that only plain loads and stores see. An aggregate stays whole."""
    places = private_places(function.instructions, numbers=True)
    if not places:
        return False
    kinds = {at.result: at.element for at in function.entry if at.opcode == "alloca"}
    fresh, backward = editing.namer(function), cfg.predecessors(cfg.successors(function))
    same: dict[str, str] = {}
    ends: dict[str, dict[str, str]] = {}  # what each block leaves in each variable that it names
    pending: list[tuple[str, str, str]] = []  # a block, a variable, and its value at the start

    def held(label: str, slot: str) -> str:
        if slot not in ends[label]:
            ends[label][slot] = fresh()
            pending.append((label, slot, ends[label][slot]))
        return ends[label][slot]

    for label, block in function.blocks.items():
        ends[label], kept = {}, []
        for at in block:
            if at.opcode not in ("load", "store") or at.operands[-1].name not in places:
                kept += [] if at.result in places else [at]
                continue
            slot, path = places[at.operands[-1].name]
            if path:
                operands = Value(kinds[slot], held(label, slot)), *at.operands[:-1]
                if at.result:
                    new = Instruction(at.result, "extractvalue", at.type, operands)
                else:
                    new = Instruction(fresh(), "insertvalue", kinds[slot], operands)
                    ends[label][slot] = new.result
                kept.append(new._replace(indices=path))
            elif at.result:
                same[at.result] = held(label, slot)
            else:
                ends[label][slot] = at.operands[0].name
        block[:] = kept
    while pending:
        label, slot, name = pending.pop()
        values = {source: held(source, slot) for source in backward[label]}
        if len(values) > 1:
            function.blocks[label].insert(0, editing.phi(name, kinds[slot], values))
        else:
            same[name] = next(iter(values.values()), "undef")
    editing.substitute(function, same)
    return True


class _Fields:
    """Follows each number that is taken out of an aggregate back to where it was put in."""

    def __init__(self, function: Function) -> None:
        self._function, self._fresh = function, editing.namer(function)
        self._definitions = function.definitions()
        self._known: dict[tuple[str, Path], str] = {}
        self._after: dict[str, list[Instruction]] = {}  # what is to follow each aggregate
        self._pending: list[tuple[Instruction, Path, Value]] = []

    def split(self) -> None:
        same = {
            at.result: self._field(at.operands[0], at.indices, at.type)
            for at in self._function.instructions
            if at.opcode == "extractvalue" and not types.is_aggregate(at.type)
        }
        while self._pending:
            at, path, field = self._pending.pop()
            operands = tuple(
                Value(field.type, self._field(each, path, field.type))
                if each.type == at.type
                else each
                for each in at.operands
            )
            new = Instruction(field.name, at.opcode, field.type, operands)
            self._after.setdefault(at.result, []).append(new)
        first = self._after.pop("", [])  # fields of constants and parameters
        for block in self._function.blocks.values():
            kept = (at for at in block if at.result not in same)
            block[:] = [new for at in kept for new in (at, *self._after.get(at.result, ()))]
        self._function.entry[:0] = first
        editing.substitute(self._function, same)

    def _field(self, whole: Value, path: Path, kind: str) -> str:
        while path and (at := self._definitions.get(whole.name)):
            if at.opcode == "extractvalue":
                whole, path = at.operands[0], at.indices + path
            elif at.opcode != "insertvalue":
                break
            elif path[: len(at.indices)] == at.indices:
                whole, path = at.operands[1], path[len(at.indices) :]
            else:
                whole = at.operands[0]
        if not path or whole.name == "undef":
            return whole.name
        if whole.name == "zeroinitializer":
            return types.zero(kind)
        if (whole.name, path) not in self._known:
            name = self._known[whole.name, path] = self._fresh()
            at = self._definitions.get(whole.name)
            if at and at.opcode in ("phi", "select"):
                self._pending.append((at, path, Value(kind, name)))
            else:
                new = Instruction(name, "extractvalue", kind, (whole,), indices=path)
                self._after.setdefault(whole.name if at else "", []).append(new)
        return self._known[whole.name, path]
