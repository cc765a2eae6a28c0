"""Follow each value that a shuffle gives, to see whether one from an absent lane is ever used.

To shuffle from an absent lane is no error: many reductions do, in lanes whose result is dropped.
So each value that depends on a shuffle gets an *origin* beside it, which is 0 unless an absent
lane went into it. Arithmetic and further shuffles pass the origin on. Storing the value, indexing
with it or branching on it is a use. A branch that only chooses between values passes it on too.

    %sum = fadd float %own, %shuffled
    %"sum:origin" = select i1 %"shuffled is suspect", i32 %"shuffled:origin", i32 %"own:origin"
"""

import itertools

from ...._ir import cfg, linking
from ...._ir.module import Function, Instruction, Module, Value, derived
from ...._ir.parser import code, parse
from ...._ir.symbol_names import SHARED
from ...._model import checks
from ..machine import Machine
from ..source import KERNEL
from .helpers import CHECK
from .words import WRITE

_SHUFFLE = "@nvvm.shfl.sync.i32"
_GENERIC, _SHARED = "@cubinet.check.generic", f"ptr addrspace({SHARED})"
_OFFERED = 2  # among its arguments
_EFFECTS = ("store", "load", "br", "switch", "ret", "atomicrmw", "cmpxchg", "call", "alloca")
_PURE = ("@__", "@_Z", "@op.", "@ptx.cvt", "@llvm.")  # libdevice, 16-bit floats and the like
_INDEX = f"@{checks.INDEX}"
# A choice between two values becomes a `select`, and is then no branch.
_PASSES = ("always_inliner", *("sroa", "instruction_combine", "simplify_cfg") * 3)

_HELPERS = f"""
declare void {CHECK}offer(i64)
declare i64 {CHECK}received()
declare void {CHECK}absent(i64, i64) cold noreturn

define internal void @cubinet.check.use(i64 %origin, i64 %site) {{
start:
  %sound = icmp eq i64 %origin, 0
  br i1 %sound, label %done, label %absent
done:
  ret void
absent:
  call void {CHECK}absent(i64 %origin, i64 %site)
  unreachable
}}
"""


def follow(module: Module, machine: Machine) -> Module:
    if _SHUFFLE not in module.symbols:
        return module
    module = module.rewritten(_hide_shared, "addrspacecast")
    module.include(parse(f"declare ptr {_GENERIC}({_SHARED}) nounwind willreturn memory(none)"))
    for function in module.functions:
        function.attributes = ("noinline" if function.name.startswith(_INDEX) else "alwaysinline",)
    module = linking.pruned(machine.run(module, *_PASSES).rewritten(_show_shared, "call"), KERNEL)
    _Origins(module.function(KERNEL)).add()
    module.include(parse(_HELPERS))
    return module


def _hide_shared(_: Function, at: Instruction) -> list[Instruction] | None:
    """LLVM would fold a shared array's address into constants, and `storage` has to replace it."""
    if at.type == "ptr" and at.operands[0].type == _SHARED:
        return [at._replace(opcode="call", callee=_GENERIC)]
    return None


def _show_shared(_: Function, at: Instruction) -> list[Instruction] | None:
    if at.callee == _GENERIC:
        return code(f"{at.result} = addrspacecast {_SHARED} {at.operands[0].name} to ptr")
    return None


def _passes_on(at: Instruction) -> bool:
    """Whether all that it does is to compute its result."""
    if at.opcode == "call":
        return bool(at.result) and at.callee.startswith(_PURE)
    return at.opcode not in _EFFECTS


def _joins(function: Function) -> dict[str, str]:
    """For each block whose branch only chooses between values, the block whose phis get them."""
    graph = cfg.successors(function)
    rank = {label: number for number, label in enumerate(cfg.forward_order(function))}

    def join_of(start: str) -> str | None:
        ahead, last = set(graph[start]), rank[start]
        while len(ahead) > 1:
            later = [label for label in ahead if rank[label] > last]  # others start a loop's round
            if not later:
                return None
            label = min(later, key=rank.__getitem__)
            *body, end = function.blocks[label]
            if end.opcode != "br" or not all(map(_passes_on, body)):
                return None
            ahead, last = ahead - {label} | set(graph[label]), rank[label]
        return ahead.pop()

    return {label: join for label in rank if len(graph[label]) > 1 and (join := join_of(label))}


def _phis(block: list[Instruction]) -> list[Instruction]:
    return [at for at in block if at.opcode == "phi"]


class _Origins:
    def __init__(self, function: Function) -> None:
        self._function = function
        users: dict[str, list[str]] = {}
        for at in filter(_passes_on, function.instructions):
            if not (at.opcode == "extractvalue" and at.type == "i1"):  # was the lane in range?
                for name in at.locals:
                    users.setdefault(name, []).append(at.result)
        joins = _joins(function)
        tests = {label: function.blocks[label][-1].operands[0].name for label in joins}
        for label, join in joins.items():
            users.setdefault(tests[label], []).extend(
                at.result for at in _phis(function.blocks[join])
            )
        sources = [at.result for at in function.instructions if at.callee == _SHUFFLE]
        self._suspects = cfg.reachable(users, sources) - {""}
        self._joins = {label: joins[label] for label in joins if tests[label] in self._suspects}
        # A variable for each join holds the origin of the tests on the way there.
        self._choices = {join: f'%":choice{n}"' for n, join in enumerate(self._joins.values())}
        self._names = (f'%":origin{number}"' for number in itertools.count())
        self._out: list[Instruction] = []

    def add(self) -> None:
        for label, block in self._function.blocks.items():
            self._out, phis = [], _phis(block)
            self._merge(phis, self._choices.get(label))
            for position, at in enumerate(block[len(phis) :], len(phis)):
                if at is block[-1] and label in self._joins:
                    self._choose(at, self._choices[self._joins[label]])
                else:
                    self._rewrite(at, block[position : position + 3])
            self._function.blocks[label] = self._out
        for choice in self._choices.values():
            self._function.entry[:0] = code(f"{choice} = alloca i64", f"store i64 0, ptr {choice}")

    def _choose(self, branch: Instruction, choice: str) -> None:
        origin = self._either([self._new(f"load i64, ptr {choice}"), self._of(branch.operands[0])])
        self._out += [*code(f"store i64 {origin}, ptr {choice}"), branch]

    def _merge(self, phis: list[Instruction], choice: str | None) -> None:
        self._out += phis
        merged = {at.value: next(self._names) for at in phis if at.result in self._suspects}
        for at in phis:
            if at.value in merged:
                origins = (
                    v if v.type == "label" else Value("i64", self._of(v)) for v in at.operands
                )
                self._out.append(Instruction(merged[at.value], "phi", "i64", tuple(origins)))
        chosen = self._new(f"load i64, ptr {choice}") if choice else "0"
        if choice:
            self._out += code(f"store i64 0, ptr {choice}")
        for value, name in merged.items():
            origin = self._either([chosen, name])
            self._out += code(f"{self._of(value)} = add i64 {origin}, 0")

    def _of(self, value: Value) -> str:
        return derived(value.name, "origin") if value.name in self._suspects else "0"

    def _new(self, text: str) -> str:
        self._out += code(f"{(name := next(self._names))} = {text}")
        return name

    def _either(self, origins: list[str]) -> str:
        first, *others = [each for each in origins if each != "0"] or ["0"]
        for other in others:
            sound = self._new(f"icmp eq i64 {first}, 0")
            first = self._new(f"select i1 {sound}, i64 {other}, i64 {first}")
        return first

    def _rewrite(self, at: Instruction, following: list[Instruction]) -> None:
        operands = list(at.operands)
        if at.callee == _SHUFFLE:
            self._out += code(f"call void {CHECK}offer(i64 {self._of(operands.pop(_OFFERED))})")
        if not _passes_on(at) and (origin := self._either(list(map(self._of, operands)))) != "0":
            self._out += code(f"call void @cubinet.check.use(i64 {origin}, {_site_in(following)})")
        self._out.append(at)
        if at.result not in self._suspects:
            return
        own = self._of(at.value)
        if at.callee == _SHUFFLE:
            self._out += code(f"{own} = call i64 {CHECK}received()")
        else:
            origin = self._computed(at)
            self._out += code(f"{own} = add i64 {origin}, 0")

    def _computed(self, at: Instruction) -> str:
        origins = list(map(self._of, at.operands))
        if at.opcode == "select" and at.operands[0].type == "i1":
            chosen = self._new(f"select {at.operands[0]}, i64 {origins[1]}, i64 {origins[2]}")
            if at.type != "i1" or not {"true", "false"} & {each.name for each in at.operands[1:]}:
                return self._either([origins[0], chosen])
        origin = self._either(origins)
        # In `valid and value > 0`, a sound operand can settle the result.
        for operand, decisive in _settling(at):
            sound = self._new(f"icmp eq i64 {self._of(operand)}, 0")
            decides = self._new(f"icmp eq {operand}, {decisive}")
            settled = self._new(f"select i1 {sound}, i1 {decides}, i1 false")
            origin = self._new(f"select i1 {settled}, i64 0, i64 {origin}")
        return origin


def _settling(at: Instruction) -> list[tuple[Value, str]]:
    """The operands of a logical `and` or `or`, each with the value by which it alone decides."""
    if at.type != "i1" or at.opcode not in ("and", "or", "select"):
        return []
    if at.opcode != "select":
        return [(each, "false" if at.opcode == "and" else "true") for each in at.operands]
    test, first, second = at.operands
    if first.name in ("true", "false"):
        return [(test, "true"), (second, first.name)]
    return [(test, "false"), (first, second.name)]


def _site_in(following: list[Instruction]) -> Value:
    """That of the check which comes with a use, or -1."""
    for at in following:
        if at.callee.startswith((_INDEX, WRITE)):
            return at.operands[1]
        if at.callee in (f"{CHECK}write", f"{CHECK}move"):
            return at.operands[3]
    return Value("i64", "-1")
