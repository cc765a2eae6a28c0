"""Lead all threads to one copy of a barrier, where Python's compiler has made two.

Threads at two copies of a barrier or of a warp operation wait for each other for ever. Python
copies the test of a `while` to the end of the loop, while `continue` goes back to the first one:

    while cuda.syncthreads_or(busy):
        if not busy:
            continue

It also copies the last few instructions of a function into each branch that ends there.
"""

import builtins
import dis
import inspect
from collections.abc import Iterator
from typing import Any

from numba.cuda.core import bytecode

_NEVER_WAIT = ("builtins", "math", "cmath", "numpy")
_SKIPPED = ("NOP", "EXTENDED_ARG", "NOT_TAKEN")
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_JUMPS = frozenset(dis.hasjrel)


class _Jump(bytecode.ByteCodeInst):  # type: ignore[misc]
    """Takes the place of an instruction, and leads anywhere."""

    def __init__(self, old: Any, target: int) -> None:
        opcode = old.opcode if old.is_jump else dis.opmap["JUMP_FORWARD"]
        super().__init__(old.offset, opcode, old.arg, old.next)
        self.lineno, self.target = old.lineno, target

    def get_jump_target(self) -> int:
        return self.target


def install() -> None:
    read = bytecode.ByteCode.__init__

    def read_and_join(code: Any, func_id: Any) -> None:
        read(code, func_id)
        shift = bytecode._FIXED_OFFSET
        for place, target in _Flow(func_id.func).detours():
            code.table[place + shift] = _Jump(code.table[place + shift], target + shift)
            code.labels = sorted({*code.labels, target + shift})

    bytecode.ByteCode.__init__ = read_and_join


class _Flow:
    """A function's instructions, by their positions in the list."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self.code = list(dis.get_instructions(function.__code__))
        self.index = {each.offset: number for number, each in enumerate(self.code)}

    def detours(self) -> Iterator[tuple[int, int]]:
        """The offset of each instruction that is to become a jump, and that of its target."""
        for first, last, run in self._copies():
            if not self._may_wait(run):
                continue
            target = self.code[last].offset
            if run[-1].opname in _ENDS and not any(each.opcode in _JUMPS for each in run):
                yield run[0].offset, target
            for each in self.code[first + len(run) : last]:
                if each.opcode in _JUMPS and self._at(self.index[each.argval]) == first:
                    yield each.offset, target

    def _copies(self) -> Iterator[tuple[int, int, list[dis.Instruction]]]:
        """Where a piece of source starts, where its last copy does, and its instructions."""
        keys = [(each.positions, each.opname, each.arg) for each in self.code]
        latest = {key: number for number, key in enumerate(keys)}
        end = 0
        for first, key in enumerate(keys):
            last = latest[key]
            if end <= first < last and self._at(first) == first:
                copied, end = self._matched(first, last), first
                while end in copied or (copied and self.code[end].opname in _SKIPPED):
                    end += 1
                if copied:
                    yield first, last, self.code[first:end]

    def _matched(self, first: int, second: int) -> set[int]:
        """The first way's instructions up to where two ways meet, if both do the same."""
        pairs: set[tuple[int, int]] = set()
        pending = [(first, second)]
        while pending:
            one, other = map(self._at, pending.pop())
            if one != other and (one, other) not in pairs:
                (action, following), (twin, others) = self._step(one), self._step(other)
                if action != twin:
                    return set()
                pairs.add((one, other))
                pending += zip(following, others, strict=True)
        return {one for one, _ in pairs}

    def _at(self, number: int) -> int:
        """The first instruction from here on that does anything."""
        for _ in self.code:  # `while True: pass` has none
            each = self.code[number]
            if each.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD")):
                number = self.index[each.argval]
            elif each.opname in _SKIPPED:
                number += 1
            else:
                break
        return number

    def _step(self, number: int) -> tuple[object, list[int]]:
        """What an instruction does, whichever way round its test is, and those that follow."""
        each = self.code[number]
        if each.opcode not in _JUMPS:
            return (each.opname, each.arg), [] if each.opname in _ENDS else [number + 1]
        name = each.opname.replace("_FORWARD", "").replace("_BACKWARD", "")
        following = [self.index[each.argval], number + 1]
        positive = name.replace("FALSE", "TRUE").replace("NOT_NONE", "NONE")
        if name.startswith("POP_JUMP") and name != positive:
            return positive, following[::-1]
        return name, following

    def _may_wait(self, run: list[dis.Instruction]) -> bool:
        """Whether it calls anything but Python's and NumPy's own functions."""
        known = vars(builtins) | self.function.__globals__
        harmless = {
            _start(each)
            for each in run
            if each.opname == "LOAD_GLOBAL" and _home(known.get(each.argval)) in _NEVER_WAIT
        } - {None}
        # A call starts where its function's name does, unlike an argument such as `np.inf`.
        return any(each.opname in _CALLS and _start(each) not in harmless for each in run)


def _home(value: Any) -> str | None:
    return value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)


def _start(instruction: dis.Instruction) -> tuple[int | None, int] | None:
    where = instruction.positions
    return (where.lineno, where.col_offset) if where and where.col_offset is not None else None
