"""What a kernel's values are made of: each integer and address as a polynomial.

The front end keeps variables in memory, where nothing can be followed. So LLVM puts those of a
copy into registers, and leaves its blocks as they are. The copy is only read.

In the second loop of `for k in range(n): total += a[i, k]`, with `i = cuda.grid(1)`, the address is

    data + 4 * columns * ntid.x * ctaid.x + 4 * columns * tid.x + 4 * round

where `round` counts that loop's rounds, and is named by the label of its header. Each name in a
polynomial is an *atom*. Polynomials hold modulo 2**32, so casts between i32 and i64 do not show.
"""

import functools
from collections.abc import Iterable

import llvmlite.binding as llvm

from .._ir import cfg, cloning, types
from .._ir.module import BINARY, CASTS, FAST_MATH, Function, Instruction, Module, Value
from .._ir.parser import parse
from .._ir.polynomials import Polynomial, combined, multiplied
from .._ir.workarounds import for_llvm, hide_intrinsics, to_llvm
from .communication import is_arithmetic
from .edits import HELPERS, copy

REGISTER = "@nvvm.read.ptx.sreg."  # the atom of a special register is this and its name
ALONG_X = frozenset({f"{REGISTER}tid.x", f"{REGISTER}laneid"})
PER_THREAD = ALONG_X | {f"{REGISTER}tid.y", f"{REGISTER}tid.z"}
MEMORY = "memory"  # among a value's sources if it comes from a load or an unknown call

_WATCH = "@watch."
_PURE = BINARY | CASTS | {"select", "getelementptr", "extractvalue", "freeze", "fneg"}
_PURE_CALLS = (REGISTER, "@llvm.smax.", "@llvm.smin.", "@llvm.umax.", "@llvm.umin.", "@llvm.abs.")
_MOST_TERMS = 64


def flattened(module: Module, entry: str) -> Module:
    """A copy in which the entry holds its callees, but for the helpers that must stay calls."""
    module = module.copy()
    kept = [f for f in module.functions if f.name in HELPERS or (f.name != entry and is_atomic(f))]
    attributes = {function.name: function.attributes for function in kept}
    for function in kept:
        function.attributes = ("noinline",)
    module = cloning.inline(module, entry)
    for name, old in attributes.items():
        module.function(name).attributes = old
    return module.rewritten(_without_status, "call")


def _without_status(_: Function, at: Instruction) -> list[Instruction] | None:
    """Arithmetic on 16-bit floats never raises, so it is no way out of a loop."""
    if is_arithmetic(at.callee) and at.result:
        return [at._replace(result=""), *copy(at.result, Value(at.type, "0"))]
    return None


def is_atomic(function: Function) -> bool:
    """Whether it is an atomic that the front end makes of a loop of compare-and-swaps."""
    body = function.instructions
    swaps = any(at.opcode == "cmpxchg" for at in body)
    return swaps and any(at.opcode == "load" and "volatile" in at.flags for at in body)


class Sketch:
    """Of the entry alone, so its callees are inlined first. Blocks that cannot run are gone."""

    def __init__(self, module: Module, entry: str, watched: Iterable[str]) -> None:
        """`watched` names the results that `value` will be asked for."""
        names = list(dict.fromkeys(watched))
        self._types = module.types
        self.function = _pruned(_in_registers(module, entry, names))
        self._values: dict[str, Value] = {}
        self.homes: dict[str, str] = {}  # the block of each result
        for label, block in self.function.blocks.items():
            for at in block:
                if at.callee.startswith(_WATCH):
                    self._values[names[int(at.callee.removeprefix(_WATCH))]] = at.operands[0]
            block[:] = (at for at in block if not at.callee.startswith(_WATCH))
            self.homes |= {at.result: label for at in block if at.result}
        self.definitions = self.function.definitions()
        self.uses = self.function.uses()
        self.loops = {loop.header: loop for loop in cfg.loops(self.function)}  # inner ones first
        self.above = cfg.dominators(self.function)
        self._polynomials: dict[str, Polynomial] = {}
        self._atoms: dict[str, str] = {}  # a result -> the first that computes the same
        self._first: dict[object, str] = {}
        for item in cfg.program_order(self.function):
            for at in self.function.blocks[item] if isinstance(item, str) else ():
                if at.result:
                    self._add(at)

    def value(self, watched: Value) -> Value | None:
        """What stands for it here, or None if it is never computed."""
        if watched.is_local and watched not in self.function.parameters:
            own = (p for p in self.function.parameters if p.name == watched.name)
            return self._values.get(watched.name) or next(own, None)
        return watched

    def polynomial(self, value: Value) -> Polynomial:
        if value.integer is not None:
            return combined((value.integer, {(): 1}))
        return self._polynomials.get(value.name, {(value.name,): 1})

    def sources(self, names: Iterable[str]) -> set[str]:
        """All values that these may depend on, and `MEMORY`. It is a guide, and no proof."""
        return cfg.reachable(self._inputs, names)

    def is_constant_in(self, loop: cfg.Loop, atom: str) -> bool:
        pending, seen = [atom], set()
        while pending:
            name = pending.pop()
            if name in loop.blocks:
                return False
            if self.homes.get(name) in loop.blocks and name not in seen:
                if not _is_pure(self.definitions[name]):
                    return False
                seen.add(name)
                pending += self.definitions[name].locals
        return True

    def dominators(self, label: str) -> list[str]:
        """That block, and all that every path to it goes through."""
        found = [label]
        while found[-1] in self.above:
            found.append(self.above[found[-1]])
        return found

    @functools.cached_property
    def _inputs(self) -> dict[str, list[str]]:
        found = {}
        for name, at in self.definitions.items():
            found[name] = [v.name for v in at.operands if v.type != "label"]
            if at.callee.startswith(REGISTER):
                found[name].append(at.callee)
            elif at.opcode == "phi":  # it also depends on the way that led to it
                end = self.function.blocks[self.above[self.homes[name]]][-1]
                found[name] += [v.name for v in end.operands if v.type != "label"]
            elif not _is_pure(at):
                found[name].append(MEMORY)
        return found

    def _add(self, at: Instruction) -> None:
        atom = at.callee if at.callee.startswith(REGISTER) else at.result
        if _is_pure(at) and atom == at.result:
            operands = tuple(self._atoms.get(v.name, v.name) for v in at.operands)
            atom = self._first.setdefault(at._replace(result="", operands=operands), atom)  # type: ignore[arg-type]
        self._atoms[at.result] = atom
        found = self._expanded(at) if at.type in ("i32", "i64", "ptr") else None
        small = found is not None and len(found) <= _MOST_TERMS and all(len(t) < 8 for t in found)
        self._polynomials[at.result] = found if small and found is not None else {(atom,): 1}

    def _expanded(self, at: Instruction) -> Polynomial | None:
        if at.opcode == "phi":
            return self._counter(at)
        given = [self.polynomial(operand) for operand in at.operands]
        if at.opcode in ("sext", "zext", "trunc"):
            return given[0] if at.operands[0].type in ("i32", "i64") else None
        if at.opcode in ("add", "sub") or (at.opcode == "or" and "disjoint" in at.flags):
            return combined((1, given[0]), (-1 if at.opcode == "sub" else 1, given[1]))
        if at.opcode == "xor" and at.operands[1].integer == -1:
            return combined((-1, given[0]), (1, given[1]))
        if at.opcode == "mul":
            return multiplied(*given)
        if at.opcode == "shl" and 0 < (amount := at.operands[1].integer or 0) < 32:
            return combined((2**amount, given[0]))
        if at.opcode in ("ashr", "and"):
            return self._low_half(at)
        if at.opcode == "getelementptr" and [v.type for v in at.operands[1:]] == ["i64"]:
            return combined((1, given[0]), (types.layout(at.element, self._types)[0], given[1]))
        return None

    def _low_half(self, at: Instruction) -> Polynomial | None:
        """LLVM writes a cast to i32 and back as a mask, or as two shifts."""
        value, number = at.operands[0], at.operands[1].integer
        if at.opcode == "and":
            return self.polynomial(value) if number == 2**32 - 1 else None
        made = self.definitions.get(value.name)
        if not made or made.opcode != "shl" or made.operands[1].integer != 32:
            return None
        if number is None or not 0 <= number <= 32:
            return None
        return combined((2 ** (32 - number), self.polynomial(made.operands[0])))

    def _counter(self, phi: Instruction) -> Polynomial | None:
        """`start + step * round`, for a value to which each round adds the same constant."""
        loop = self.loops.get(self.homes[phi.result])
        if not loop or len(phi.operands) != 4:
            return None
        start, first, following, last = phi.operands
        if first.name in loop.blocks:
            start, first, following, last = following, last, start, first
        made = self.definitions.get(following.name)
        if first.name in loop.blocks or not made or made.opcode != "add":
            return None
        if made.operands[0].name != phi.result or (step := made.operands[1].integer) is None:
            return None
        return combined((1, self.polynomial(start)), (step, {(loop.header,): 1}))


def _is_pure(at: Instruction) -> bool:
    return at.opcode in _PURE or at.callee.startswith(_PURE_CALLS)


def _in_registers(module: Module, entry: str, watched: list[str]) -> Function:
    """The entry, with a call `@watch.N(value)` after each of `watched`."""
    module = hide_intrinsics(for_llvm(module))
    module.nodes = {}
    numbers = {name: number for number, name in enumerate(watched)}
    for function in module.functions:
        function.attributes = ("alwaysinline",) if function.name in HELPERS else ("noinline",)
        for block in function.blocks.values():
            old, calls = list(block), list[Instruction]()
            block.clear()
            for at in old:
                if at.opcode != "phi":
                    block += calls
                    calls.clear()
                plain = at.flags or at.metadata  # with fastmath, LLVM would fold more than NVVM
                block.append(at.without(FAST_MATH)._replace(metadata=()) if plain else at)
                if function.name == entry and at.result in numbers:
                    name = f"{_WATCH}{numbers[at.result]}"
                    calls.append(Instruction("", "call", "void", (at.value,), callee=name))
                    module.symbols[name] = Function(name, "void", [Value(at.type, "")])
    parsed, manager = to_llvm(module), llvm.create_new_module_pass_manager()
    manager.add_always_inliner_pass()
    for _ in range(3):  # an iterator holds the address of its counter, and `zip` holds iterators
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    manager.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return parse(str(parsed)).function(entry)


def _pruned(function: Function) -> Function:
    """Without the branches that are never taken, and the phis that this leaves with one value."""
    for block in function.blocks.values():
        end = block[-1]
        if end.opcode == "br" and end.operands[0].name in ("true", "false"):
            block[-1] = end._replace(
                operands=(end.operands[1 + (end.operands[0].name == "false")],)
            )
    graph = cfg.successors(function)
    live = cfg.reachable(graph, [next(iter(graph))])
    function.blocks = {label: block for label, block in function.blocks.items() if label in live}
    same: dict[str, str] = {}
    for label, block in function.blocks.items():
        for position, at in enumerate(block):
            if at.opcode != "phi":
                break
            pairs = zip(at.operands[::2], at.operands[1::2], strict=True)
            kept = [(v, b) for v, b in pairs if b.name in live and label in graph[b.name]]
            block[position] = at._replace(operands=tuple(v for pair in kept for v in pair))
            if len(kept) == 1:
                same[at.result] = kept[0][0].name
    for name in same:
        while same[name] in same:
            same[name] = same[same[name]]
    for block in function.blocks.values() if same else ():
        block[:] = (at.renamed(same) for at in block if at.result not in same)
    return function
