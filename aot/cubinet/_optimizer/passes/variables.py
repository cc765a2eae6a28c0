"""Keep an int64 variable in 32 bits if all that is stored in it is proved to fit."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ..code import LOCAL, VALUE, Code, Edits, Instruction, derived
from ..dataflow import reachable
from ..prover import Proofs, Question, Value

_LOAD = rf"load i64, i64\* ({LOCAL})"
_STORE = rf"store i64 ({VALUE}), i64\* ({LOCAL})"
_PASSES_ON = r'(add|sub|mul|insertvalue|extractvalue|call i64 @"cubinet:(wrap|offset)")[ (].*'


class Variables:
    """Those that are only ever loaded and stored."""

    def __init__(self, code: Code) -> None:
        self._code = code
        loads = [(at, (at.function, found[1])) for at, found in code.matching(_LOAD)]
        stores = [(at, found[1], (at.function, found[2])) for at, found in code.matching(_STORE)]
        other_uses = Counter(
            (at.function, name) for at in code.instructions for name in re.findall(LOCAL, at.text)
        )
        other_uses.subtract(variable for *_, variable in loads + stores)
        self._allocations: dict[Value, Instruction] = {
            (at.function, at.result): at
            for at, _ in code.matching("alloca i64")
            if not other_uses[at.function, at.result]
        }
        self._loads = [load for load in loads if load[-1] in self._allocations]
        self._stores = [store for store in stores if store[-1] in self._allocations]

    def questions(self) -> Iterator[Question]:
        return ((at, value) for at, value, _ in self._stores)

    def narrow(self, proofs: Proofs, edits: Edits) -> None:
        wide = self._wide(proofs)
        for variable, at in self._allocations.items():
            if variable not in wide:
                edits.instructions[at] = [f"{at.result} = alloca i32"]
        for number, (at, value, variable) in enumerate(self._stores):
            if variable not in wide:
                low = derived(variable[1], str(number))
                edits.instructions[at] = [
                    f"{low} = trunc i64 {value} to i32",
                    f"store i32 {low}, i32* {variable[1]}",
                ]
        for at, variable in self._loads:
            if variable not in wide:
                edits.instructions[at] = [
                    f"{at.temporary('32')} = load i32, i32* {variable[1]}",
                    f"{at.result} = sext i32 {at.temporary('32')} to i64",
                ]

    def wide_counts(self, proofs: Proofs) -> set[Value]:
        """All that is computed from the 64-bit counter of a `while` loop.

        These must stay wide: cut down in each iteration, the counter would be hidden from NVVM.
        """
        users: dict[Value, list[Value]] = defaultdict(list)
        for at, variable in self._loads:
            users[variable].append((at.function, at.result))
        for at, value, variable in self._stores:
            users[at.function, value].append(variable)
        for at, _ in self._code.matching(_PASSES_ON):
            for operand in re.findall(LOCAL, at.text):
                users[at.function, operand].append((at.function, at.result))
        counters = [each for each in self._wide(proofs) if each in reachable(users, users[each])]
        return reachable(users, counters)

    def _wide(self, proofs: Proofs) -> set[Value]:
        return {variable for at, value, variable in self._stores if not proofs.fits(at, value)}
