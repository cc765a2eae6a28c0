"""32-bit arithmetic wherever it is proved to give the same result.

Numba computes in int64, for which a GPU has neither registers nor instructions.
"""

from collections.abc import Iterator, Sequence

from ..arguments import Argument
from ..code import VALUE, Code, Edits, Instruction, derived
from ..prover import Proofs, Question, Value

# NVVM turns sext(trunc(a) * trunc(b)) back into 64-bit arithmetic, if it meets that before it has
# found that a and b were 32 bits wide all along. A call keeps the two apart until it is inlined.
_WIDEN = '@"cubinet_widen"'
_ASSUME = "@llvm.assume"
HELPERS = {
    _ASSUME: f"declare void {_ASSUME}(i1)",
    _WIDEN: f"define internal i64 {_WIDEN}(i32 %low)\n"
    "{\n  %whole = sext i32 %low to i64\n  ret i64 %whole\n}",
}

_ARITHMETIC = rf"(add|sub|mul|and|or|xor)(?: nsw)? i64 ({VALUE}), ({VALUE})"
_COMPARISON = rf"icmp (\w+) i64 ({VALUE}), ({VALUE})"
_DIVISION = rf"[su](div|rem) i64 ({VALUE}), ({VALUE})"
_TO_FLOAT = rf"sitofp i64 ({VALUE}) to (\w+)"


def questions(code: Code) -> Iterator[Question]:
    for at, found in code.matching(_ARITHMETIC):
        yield from ((at, value) for value in (at.result, found[2], found[3]))
    for pattern in (_COMPARISON, _DIVISION):
        for at, found in code.matching(pattern):
            yield from ((at, found[2]), (at, found[3]))
    for at, found in code.matching(_TO_FLOAT):
        yield at, found[1]


def narrow(code: Code, proofs: Proofs, edits: Edits, wide: set[Value]) -> None:
    """Worth it only if offsets are narrow too, or else each result must be widened again."""

    def worth_it(at: Instruction, *operands: str) -> bool:
        return all(
            proofs.fits(at, value) and (at.function, value) not in wide for value in operands
        )

    for at, found in code.matching(_ARITHMETIC):
        operation, *operands = found.groups()
        if worth_it(at, at.result, *operands):
            flag = " nsw" if operation in ("add", "sub", "mul") else ""
            step = "{int} = " + operation + flag + " {T} {0}, {1}"
            edits.instructions[at] = compute(at, [step], operands, narrow=True)
    for at, found in code.matching(_COMPARISON):
        test, *operands = found.groups()
        if worth_it(at, *operands):
            step = "{result} = icmp " + test + " {T} {0}, {1}"
            edits.instructions[at] = compute(at, [step], operands, narrow=True)


def narrow_costly(code: Code, proofs: Proofs, edits: Edits) -> None:
    """Conversions and divisions, which are always worth it."""
    for at, found in code.matching(_TO_FLOAT):
        if proofs.fits(at, found[1]):
            step = "{result} = sitofp {T} {0} to " + found[2]
            edits.instructions[at] = compute(at, [step], [found[1]], narrow=True)
    for at, found in code.matching(_DIVISION):
        operation, *operands = found.groups()
        if all(proofs.non_negative(at, value) for value in operands):
            fit = all(proofs.fits(at, value) for value in operands)
            step = "{int} = u" + operation + " {T} {0}, {1}"
            edits.instructions[at] = compute(at, [step], operands, narrow=fit)


def narrow_parameters(code: Code, small: list[Argument], edits: Edits) -> None:
    """Cut small sizes down at the top of the kernel, where an assumption holds them.

    Cut down where they are used, they keep NVVM from merging `0 < i < n - 1` into one branch.
    """
    prologue = edits.prologues.setdefault(code.entry, [])
    for argument in small:
        for kind, name in argument.sizes:
            if kind == "i64":
                whole, low, sign = (derived(name, part) for part in ("whole", "low", "sign"))
                edits.replace_parameter(code.entry, name, whole)
                prologue += [
                    f"{low} = trunc i64 {whole} to i32",
                    f"{sign} = icmp sge i32 {low}, 0",
                    f"call void {_ASSUME}(i1 {sign})",
                    f"{name} = sext i32 {low} to i64",
                ]


def divides(code: Code) -> bool:
    return any(code.matching(_DIVISION))


def narrow_divisions(code: Code, proofs: Proofs) -> int:
    return sum(
        all(
            proofs.fits(at, value) and proofs.non_negative(at, value)
            for value in found.groups()[1:]
        )
        for at, found in code.matching(_DIVISION)
    )


def compute(
    at: Instruction, steps: list[str], operands: Sequence[str], *, narrow: bool
) -> list[str]:
    """Instructions that give the result of `at`, from the low halves of `operands` if `narrow`.

    In a step, {T} is the integer type, {0}, {1}, ... are the operands, {t} and {u} are temporaries,
    and the result is {int} if it is an integer of that type, or else {result}.
    """
    names = {"t": at.temporary("t"), "u": at.temporary("u"), "result": at.result}
    if not narrow:
        return [step.format(*operands, T="i64", int=at.result, **names) for step in steps]
    halves = [at.temporary(str(number)) for number in range(len(operands))]
    lines = [
        f"{half} = trunc i64 {whole} to i32" for half, whole in zip(halves, operands, strict=True)
    ]
    lines += (step.format(*halves, T="i32", int=at.temporary("32"), **names) for step in steps)
    if steps[-1].startswith("{int}"):
        lines.append(f"{at.result} = call i64 {_WIDEN}(i32 {at.temporary('32')})")
    return lines
