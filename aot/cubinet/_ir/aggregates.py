"""Take out the detours through memory and aggregates by which Numba reaches a field.

They are nine tenths of its IR. Every compiler removes them in the end, but LLVM needs time that
grows with the square of a block's length for it, and does so again for each architecture.

    store {i64, float*} %array, {i64, float*}* %slot
    %field = getelementptr {i64, float*}, {i64, float*}* %slot, i32 0, i32 1
    %data = load float*, float** %field

becomes

    %data = extractvalue {i64, float*} %array, 1

and even that goes if `insertvalue` made %array. Variables that hold one number stay in memory.
"""

from dataclasses import replace

from . import cfg
from .module import Function, Instruction, Module, Value, derived

Path = tuple[int, ...]  # of a field within an aggregate
Places = dict[str, tuple[str, Path]]  # an address -> the `alloca` that it points into, and where


def simplified(module: Module) -> Module:
    """A copy that computes the same. It takes IR with typed pointers, and only once."""
    symbols = {
        name: _Forwarding(each).result() if isinstance(each, Function) else each
        for name, each in module.symbols.items()
    }
    return replace(module, symbols=symbols).copy()


def private_places(instructions: list[Instruction], *, numbers: bool = False) -> Places:
    """The addresses in those aggregates on the stack that only plain loads and stores can see.

    With `numbers`, variables of all other types count too.
    """
    places: Places = {}
    for at in instructions:
        if at.opcode == "alloca" and (numbers or at.element[0] in "{[") and not at.operands:
            places[at.result] = at.result, ()
        elif at.opcode == "getelementptr" and (place := places.get(at.operands[0].name)):
            steps = [index.name for index in at.operands[1:]]
            if steps[:1] == ["0"] and all(map(str.isdigit, steps)):
                places[at.result] = place[0], (*place[1], *map(int, steps[1:]))
    exposed = set()
    for at in instructions:
        operands = at.operands
        if at.opcode in ("load", "store") and not at.flags:
            operands = operands[:-1]
        elif at.result in places:
            continue
        exposed.update([places[name][0] for _, name, _ in operands if name in places])
    return {name: place for name, place in places.items() if place[0] not in exposed}


class _Forwarding:
    """Hands each stored value straight to the loads that follow it in its block."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._places = private_places(function.instructions)
        self._same: dict[str, str] = {}  # a result that is gone -> what stands for it
        self._inserts: dict[str, Instruction] = {}
        self._extracts: dict[tuple[Value, Path], str] = {}  # those of the current block

    def result(self) -> Function:
        blocks = {label: self._block(block) for label, block in self._function.blocks.items()}
        needs: dict[str, list[str]] = {}
        roots: list[str] = []
        for block in blocks.values():
            for at in block:
                names = map(self._current, at.locals)
                if owner := self._owner(at):
                    needs.setdefault(owner, []).extend(names)
                else:
                    roots += names
        live = cfg.reachable(needs, roots)
        for block in blocks.values():
            block[:] = [
                at.renamed(new) if (new := self._replacements(at)) else at
                for at in block
                if not (owner := self._owner(at)) or owner in live
            ]
        return replace(self._function, blocks=blocks)

    def _owner(self, at: Instruction) -> str:
        """The value that it exists for, such as a store's `alloca`. With "" it always stays."""
        if at.opcode in ("load", "store"):
            place = self._places.get(at.operands[-1].name)
            return (at.result or place[0]) if place else ""
        optional = at.opcode in ("insertvalue", "extractvalue") or at.result in self._places
        return at.result if optional else ""

    def _block(self, block: list[Instruction]) -> list[Instruction]:
        held: dict[str, Value] = {}  # the whole contents of each aggregate, where known
        self._extracts = {}
        kept = []
        for at in block:
            if at.opcode == "extractvalue":
                kept += self._extract(at, at.operands[0], at.indices)
                continue
            if at.opcode == "insertvalue":
                self._inserts[at.result] = at
            elif at.opcode in ("load", "store") and at.operands[-1].name in self._places:
                slot, path = self._places[at.operands[-1].name]
                if at.opcode == "load" and slot in held:
                    kept += self._extract(at, held[slot], path)
                    continue
                if not path:
                    held[slot] = at.value if at.result else at.operands[0]
                elif slot in held:
                    name = derived(slot, f"held{len(self._inserts)}")
                    operands = held[slot], at.operands[0]
                    new = Instruction(name, "insertvalue", held[slot].type, operands, indices=path)
                    self._inserts[name], held[slot] = new, new.value
                    kept.append(new)
            kept.append(at)
        return kept

    def _extract(self, at: Instruction, whole: Value, path: Path) -> list[Instruction]:
        """What gives the result of `at` the value of that field: nothing, if it has a name."""
        kind, name = whole.type, self._current(whole.name)
        while path and (insert := self._inserts.get(name)):
            depth = len(insert.indices)
            if insert.indices == path[:depth]:
                (kind, name, _), path = insert.operands[1], path[depth:]
            elif insert.indices[: len(path)] != path:
                name = insert.operands[0].name
            else:
                break
            name = self._current(name)
        whole = Value(kind, name)
        known = self._extracts.setdefault((whole, path), at.result) if path else name
        if known != at.result:
            self._same[at.result] = known
            return []
        place = tuple(pair for pair in at.metadata if pair[0] == "!dbg")
        return [
            Instruction(at.result, "extractvalue", at.type, (whole,), indices=path, metadata=place)
        ]

    def _current(self, name: str) -> str:
        while name in self._same:
            name = self._same[name]
        return name

    def _replacements(self, at: Instruction) -> dict[str, str]:
        return {name: self._current(name) for name in at.locals if name in self._same}
