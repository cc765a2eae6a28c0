"""Prove facts about integers, with llvmlite's LLVM, which is many releases newer than NVVM's.

A copy of the program gets a probe after each value in question: a call that takes the claims about
that value as arguments. The copy is inlined, optimised and thrown away. A claim holds if it has
become the constant `true` in every probe that is left.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

from .._ir.workarounds import clear_in_bulk
from .code import LOCAL, VALUE, Code, Edits, Function, Instruction, render_function

Value = tuple[Function, str]
Question = tuple[Instruction, str]  # a value, with an instruction that mentions it

_PROBE = re.compile(r"call void @probe\.(\d+)\(" + ", ".join([rf"i1 ({VALUE})"] * 3))
_PROBE_ATTRIBUTES = "nounwind willreturn nosync nocallback memory(inaccessiblemem: readwrite)"
_METADATA = re.compile(r"(\s*,? ![\w.]+ !\d+)+\s*$")

# The copy must not lean on what is undefined on paper but works under the JIT: signed overflow,
# an infinity with fastmath, a shift by 64 or more, and a warp operation used as a barrier.
_PROMISES = re.compile(
    r"( = (?:add|sub|mul|shl|f[a-z]+|call|select|phi))"
    r"(?: +(?:nsw|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc))+"
)
_SHIFT = re.compile(rf'^  %"([^"]*)" = ((?:shl|lshr|ashr) (i\d+) .*, {LOCAL})$', re.MULTILINE)
_FROZEN_SHIFT = r'  %"\1:shifted" = \2\n  %"\1" = freeze \3 %"\1:shifted"'
_INTRINSIC = re.compile(r'(?<=@")llvm\.(?=nvvm\.(?!read\.ptx\.sreg\.))')

# A loop inside another gets its bounds only when those of the outer one are known.
_MAX_ROUNDS = 4


@dataclass(frozen=True)
class Proofs:
    """What holds of a value whenever it is computed. Of unreachable code, everything does."""

    asked: frozenset[Value]
    maybe_negative: frozenset[Value]  # for an i1: maybe false
    maybe_wide: frozenset[Value]
    remainder: str  # the optimised copy

    def holds(self, at: Instruction, condition: str) -> bool:
        return self.non_negative(at, condition)

    def non_negative(self, at: Instruction, value: str) -> bool:
        if re.fullmatch(r"-?\d+", value):
            return 0 <= int(value) < 2**63
        return (at.function, value) in self.asked and (
            at.function,
            value,
        ) not in self.maybe_negative

    def fits(self, at: Instruction, value: str) -> bool:
        """Whether an i64 is the sign extension of its low half."""
        if re.fullmatch(r"-?\d+", value):
            return -(2**31) <= int(value) < 2**31
        return (at.function, value) in self.asked and (at.function, value) not in self.maybe_wide


class Prover:
    def __init__(
        self, code: Code, questions: Iterable[Question], meanings: str, closed: bool
    ) -> None:
        """`questions` are about i64 values, or the i1 that a marker returns.

        `meanings` defines the markers. `closed` says that no foreign code calls into this.
        """
        self._code, self._meanings, self._closed = code, meanings, closed
        self._values: list[Value] = []
        self._edits = Edits()
        wanted = {(at.function, value): at for at, value in questions}
        for function in code.functions:
            self._edits.headers[function] = _METADATA.sub("", function.header)
            self._edits.prologues[function] = [
                line
                for kind, name in function.parameters
                if (function, name) in wanted
                for line in self._probe(function, name, kind)
            ]
        for each in code.instructions:
            value = (each.function, each.result)
            if value in wanted and not each.text.startswith("phi"):
                probe = self._probe(*value, "i1" if each.text.startswith("call i1 ") else "i64")
                self._edits.instructions[each] = [str(each), *probe]
            elif '@"llvm.dbg.' in each.text:
                self._edits.instructions[each] = []

    def prove(self, assumptions: list[str]) -> Proofs:
        """`assumptions` are instructions for the top of the entry."""
        module = self._link(assumptions)
        doubts = None
        for _ in range(_MAX_ROUNDS):
            builder = _pass_builder()
            builder.getModulePassManager().run(module, builder)
            text = str(module)
            before, doubts = doubts, self._doubts(text)
            # Only a loop whose direction is still open has its test for overflow left.
            if doubts == before or "call { i" not in text:
                break
        assert doubts
        return Proofs(frozenset(self._values), *doubts, text)

    def open_claims(self, proofs: Proofs, questions: Iterable[Question]) -> list[str]:
        """The claims about these values that are left to run time, as names in `remainder`."""
        values = {(at.function, value) for at, value in questions}
        return [
            claims[0]
            for number, *claims in _PROBE.findall(proofs.remainder)
            if self._values[int(number)] in values
        ]

    def _probe(self, function: Function, name: str, kind: str) -> list[str]:
        number = len(self._values)
        self._values.append((function, name))
        if kind == "i1":
            return [f"call void @probe.{number}(i1 {name}, i1 true, i1 true)"]
        bounds = {
            "sign": "sge i64 {}, 0",
            "low": "sge i64 {}, -2147483648",
            "high": "sle i64 {}, 2147483647",
        }
        claims = ", ".join(f'i1 %"probe:{number}:{claim}"' for claim in bounds)
        return [
            *(
                f'%"probe:{number}:{claim}" = icmp {test.format(name)}'
                for claim, test in bounds.items()
            ),
            f"call void @probe.{number}({claims})",
        ]

    def _doubts(self, text: str) -> tuple[frozenset[Value], frozenset[Value]]:
        probes = [(self._values[int(number)], claims) for number, *claims in _PROBE.findall(text)]
        assert len(probes) == text.count("call void @probe."), "a probe has an unknown form"
        return (
            frozenset(value for value, claims in probes if claims[0] != "true"),
            frozenset(value for value, claims in probes if claims[1:] != ["true", "true"]),
        )

    def _link(self, assumptions: list[str]) -> llvm.ModuleRef:
        entry = self._code.entry
        prologues = {**self._edits.prologues, entry: assumptions + self._edits.prologues[entry]}
        edits = Edits(self._edits.instructions, self._edits.headers, prologues)
        context = llvm.create_context()
        linked, *others = (
            llvm.parse_assembly(self._probed(module, edits), context)
            for module in self._code.modules
        )
        for other in others:
            linked.link_in(other)
        meanings = llvm.parse_assembly(self._meanings, context)
        meanings.triple, meanings.data_layout = linked.triple, linked.data_layout
        linked.link_in(meanings)
        for function in linked.functions:
            if not function.is_declaration and function.name != entry.name:
                function.add_function_attribute("alwaysinline")
                if self._closed or function.name.startswith("cubinet:"):
                    function.linkage = llvm.Linkage.internal
        return linked

    def _probed(self, module: list[str | Function], edits: Edits) -> str:
        parts = []
        for part in module:
            if isinstance(part, Function):
                header, body = render_function(part, edits, with_metadata=False).split("\n", 1)
                # The linker drops a linkonce function that nothing has called yet.
                header = re.sub(r"^define linkonce_odr", "define weak_odr", header)
                header = re.sub(r" (noinline|optnone)\b(?=[^)]*$)", "", header)
                parts += [header, _SHIFT.sub(_FROZEN_SHIFT, _PROMISES.sub(r"\1", body))]
            elif not part.startswith("!") and "llvm.dbg." not in part:
                parts.append(_METADATA.sub("", part) if part.startswith(("@", "declare")) else part)
        text = clear_in_bulk(_INTRINSIC.sub("", "\n".join(parts)))
        probes = re.findall(r"call void @probe\.(\d+)", text)
        return text + "".join(
            f"\ndeclare void @probe.{number}(i1, i1, i1) {_PROBE_ATTRIBUTES}" for number in probes
        )


@cache
def _target_machine() -> llvm.TargetMachine:
    """Any will do: it guides cost models, not proofs."""
    llvm.initialize_native_target()
    llvm.set_option("cubinet", "-disable-lftr")  # it makes `i != n` of `i < n`, and loses the bound
    return llvm.Target.from_default_triple().create_target_machine()


def _pass_builder() -> llvm.PassBuilder:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_interleaving = False
    options.loop_vectorization = options.slp_vectorization = False
    return llvm.create_pass_builder(_target_machine(), options)
