"""Prove facts about integers, with llvmlite's LLVM, which is many releases newer than NVVM's.

A copy of the module gets a probe after each value in question: a call that takes the claims about
that value as arguments. The copy is inlined, optimised and thrown away. A claim holds if it has
become the constant `true` in every probe that is left, or if `intervals` can show that it is.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import llvmlite.binding as llvm

from .._ir.module import FAST_MATH, Function, Instruction, Module, Value
from .._ir.parser import code, parse
from .._ir.workarounds import for_llvm, hide_intrinsics, to_llvm
from .facts import Key, Proofs
from .intervals import Intervals

_PROBE = parse(
    "declare void @probe.(i1, i1, i1) "
    "nounwind willreturn nosync nocallback memory(inaccessiblemem: readwrite)"
).function("@probe.")
_CLAIMS = {"sign": ("sge", 0), "low": ("sge", -(2**31)), "high": ("sle", 2**31 - 1)}

# A loop inside another gets its bounds only when those of the outer one are known.
_MAX_ROUNDS = 4

# The time of LLVM's whole pipeline grows with the square of a function's length, or faster. So a
# module of more instructions than this gets a few cheap passes, which prove less.
_LONG = 50_000
_PIECE = 100  # instructions in a block of such a module


class Prover:
    def __init__(
        self, module: Module, entry: str, questions: Iterable[Key], meanings: Module, closed: bool
    ) -> None:
        """`questions` are about i64 or i1 values, and `meanings` defines the markers.

        `closed` says that no foreign code calls into the module.
        """
        self._entry = entry
        self.long = sum(1 for _ in module.instructions()) > _LONG
        self._wanted = set(questions)
        self._probes: dict[str, Key] = {}
        module = hide_intrinsics(for_llvm(module), but=("@llvm.nvvm.read.ptx.sreg.",))
        module.nodes = {}
        for function in module.functions:
            probes = [at for value in function.parameters for at in self._probe(function, value)]
            for block in function.blocks.values():
                block[:] = [new for at in block for new in self._probed(function, at)]
            function.entry[:0] = probes
            if self.long:
                _cut_blocks(function)
        module.symbols |= meanings.copy().symbols
        for function in module.functions:
            if function.name != entry:
                internal = (
                    closed or function.name in meanings.symbols or "internal" in function.flags
                )
                function.flags = ("internal" if internal else "weak_odr",)
                function.attributes = ("alwaysinline",)
        module.symbols |= {name: replace(_PROBE, name=name) for name in self._probes}
        self._module = module

    def prove(self, assumptions: list[Instruction]) -> Proofs:
        """`assumptions` go to the top of the entry."""
        module = self._module.copy()
        module.function(self._entry).entry[:0] = assumptions
        parsed = to_llvm(module)
        if self.long:
            _cheap_passes().run(parsed, _pass_builder())
            return self._read(parse(str(parsed)))
        proofs = None
        for _ in range(_MAX_ROUNDS):
            builder = _pass_builder()
            with _bounds_kept():
                builder.getModulePassManager().run(parsed, builder)
            before, proofs = proofs, self._read(parse(str(parsed)))
            # Only a loop whose direction is still open has its test for overflow left.
            calls = proofs.remainder.instructions("call")
            if not any(at.type.startswith("{i") for _, at in calls):
                break
            if before and (before.non_negative, before.fitting) == (
                proofs.non_negative,
                proofs.fitting,
            ):
                break
        assert proofs
        return proofs

    def _probed(self, function: Function, at: Instruction) -> list[Instruction]:
        """The copy must hold no poison, from which LLVM would conclude whatever suits it.

        `edge_cases` has defined all but a counter's overflow and an infinity with fastmath.
        """
        if at.flags or at.metadata:
            at = at.without({"nsw", *FAST_MATH})._replace(metadata=())
        return [at] if at.opcode == "phi" else [at, *self._probe(function, at.value)]

    def _probe(self, function: Function, value: Value) -> list[Instruction]:
        if (function.name, value.name) not in self._wanted:
            return []
        number = len(self._probes)
        name = f"{_PROBE.name}{number}"
        self._probes[name] = function.name, value.name
        if value.type == "i1":
            return code(f"call void {name}(i1 {value.name}, i1 true, i1 true)")
        tests = [
            Instruction(
                f'%"probe:{number}:{claim}"',
                "icmp",
                "i1",
                (Value("i64", value.name), Value("i64", str(bound))),
                (test,),
            )
            for claim, (test, bound) in _CLAIMS.items()
        ]
        claims = tuple(test.value for test in tests)
        return [*tests, Instruction("", "call", "void", claims, callee=name)]

    def _read(self, remainder: Module) -> Proofs:
        doubts: dict[Key, list[str]] = {}
        wide = set()
        for function in remainder.functions:
            intervals = None if self.long else Intervals(function)
            for label, block in function.blocks.items():
                for call in (at for at in block if at.callee in self._probes):
                    sign, low, high = (
                        claim.name == "true" or bool(intervals and intervals.holds(claim, label))
                        for claim in call.operands
                    )
                    key = self._probes[call.callee]
                    if not sign:
                        doubts.setdefault(key, []).append(call.operands[0].name)
                    if not (low and high):
                        wide.add(key)
        asked = frozenset(self._probes.values())
        return Proofs(asked.difference(doubts), asked - wide, remainder, doubts)


def _cut_blocks(function: Function) -> None:
    """LLVM walks a whole block whenever it asks which of two instructions comes first."""
    blocks: dict[str, list[Instruction]] = {}
    ends = {}
    for label, block in function.blocks.items():
        fixed = max((n for n, at in enumerate(block) if at.opcode in ("phi", "alloca")), default=0)
        start, name = 0, label
        for stop in range(fixed + _PIECE, len(block), _PIECE):
            following = f'%"piece:{len(blocks)}"'
            blocks[name] = [*block[start:stop], *code(f"br label {following}")]
            start, name = stop, following
        blocks[name], ends[label] = block[start:], name
    for block in blocks.values():
        block[:] = [at.renamed(ends) if at.opcode == "phi" else at for at in block]
    function.blocks = blocks


@contextmanager
def _bounds_kept() -> Iterator[None]:
    """LLVM would make `i != n` of `i < n`. The option is global, and would change `cpu` code."""
    llvm.set_option("cubinet", "-disable-lftr=true")
    try:
        yield
    finally:
        llvm.set_option("cubinet", "-disable-lftr=false")


@cache
def _target_machine() -> llvm.TargetMachine:
    """Any will do: it guides cost models, not proofs."""
    llvm.initialize_native_target()
    return llvm.Target.from_default_triple().create_target_machine()


def _cheap_passes() -> llvm.ModulePassManager:
    """They follow constants, known bits and simple tests, but make no analysis of loops."""
    manager = llvm.create_new_module_pass_manager()
    manager.add_always_inliner_pass()
    manager.add_sroa_pass()
    manager.add_sccp_pass()
    manager.add_instruction_combine_pass()
    manager.add_simplify_cfg_pass()  # last, since it joins the blocks again
    return manager


def _pass_builder() -> llvm.PassBuilder:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_interleaving = False
    options.loop_vectorization = options.slp_vectorization = False
    return llvm.create_pass_builder(_target_machine(), options)
