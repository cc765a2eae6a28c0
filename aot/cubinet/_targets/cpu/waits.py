"""Turn a kernel's waits into suspensions of the coroutine into which they are all inlined."""

import re

from ..._support.errors import BuildError
from . import abi, polling, text
from .abi import Thread, Wait
from .entry import COROUTINE, SUSPENDED
from .flow import Loop, program_order
from .machine import Machine
from .text import NAME, Function, Module, field

_SUSPEND = f"call void @{abi.SUSPEND}()"
_PLACE = f"call i32 @{abi.PLACE}()"
_ROUNDS_BEFORE_PAUSE = 512


def lower(module: Module, machine: Machine) -> Module | None:
    """The module with its coroutine complete, or None if no thread ever waits for another."""
    atomics = polling.updates(module)
    # Only a loop that is part of the coroutine can be made to pause.
    for name in polling.watchers(module):
        module.functions[name].attributes = "nounwind alwaysinline"
    for name in atomics:
        if "%context" not in module.functions[name].header:
            module.functions[name].attributes = "nounwind"
    passes = "always_inliner", "global_dead_code_eliminate", "sroa", "instruction_namer"
    module = text.split(machine.run(text.parse(str(module)), *passes))

    waiting = module.users_of({abi.SUSPEND})
    if waiting - {COROUTINE, "step", "frame_size"}:
        raise BuildError("a barrier or warp operation in a recursive function cannot run on a CPU")
    coroutine = module.functions[COROUTINE]
    order = program_order(coroutine)
    loops = [each for each in order if isinstance(each, Loop)]
    polls = [loop for loop in loops if polling.polls(coroutine, loop, atomics)]
    if not waiting and not polls:
        return None
    _number_places(coroutine, order)
    _pause_in(coroutine, polls)
    _split_at_waits(coroutine)
    for function in module.functions.values():
        function.attributes = "nounwind"
    coroutine.attributes = "nounwind presplitcoroutine"
    return module


def _has(function: Function, loop: Loop, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(line) for label in loop.blocks for line in function.blocks[label])


def _number_places(function: Function, order: list[str | Loop]) -> None:
    """`activemask` reports the lanes that wait at the earliest place.

    So that no lane runs ahead into the next round of a loop, each round starts with such a wait,
    placed after all of those in the loop's body.
    """
    pattern = re.compile(re.escape(_PLACE))
    loops = {each for each in order if isinstance(each, Loop) and _has(function, each, pattern)}
    place = 0
    for item in order:
        if isinstance(item, str):
            block = function.blocks[item]
            for index, line in enumerate(block):
                if _PLACE in line:
                    place += 1
                    block[index] = re.sub(r"= .*", f"= add i32 0, {place}", line)
        elif item in loops:
            place += 1
            stores = {Thread.WAIT: Wait.CONVERGE, Thread.ARGUMENT: place}
            _insert(function.blocks[item.header], _wait(f"round.{place}", stores))


def _pause_in(function: Function, loops: list[Loop]) -> None:
    """A loop that may be waiting for another thread makes way now and then."""
    function.entry[:0] = ["%rounds = alloca i32"]
    function.blocks["run"].insert(1, "store i32 0, ptr %rounds")  # once the frame exists
    for number, loop in enumerate(loops):
        name = f"poll.{number}"
        *stores, _ = _wait(name, {Thread.WAIT: Wait.PAUSE})
        count = [
            f"%{name}.old = load i32, ptr %rounds",
            f"%{name}.new = add i32 %{name}.old, 1",
            f"store i32 %{name}.new, ptr %rounds",
            f"%{name}.rest = urem i32 %{name}.new, {_ROUNDS_BEFORE_PAUSE}",
            f"%{name}.due = icmp eq i32 %{name}.rest, 0",
        ]
        _insert(function.blocks[loop.header], [*count, *stores, f"{_SUSPEND} if %{name}.due"])


def _wait(name: str, stores: dict[Thread, int]) -> list[str]:
    lines = []
    for offset, value in stores.items():
        address = f"%{name}.{offset.name}"
        lines += [field(address, "%thread", offset), f"store i32 {value:d}, ptr {address}"]
    return [*lines, _SUSPEND]


def _insert(block: list[str], lines: list[str]) -> None:
    """Add `lines` at the start of a block, after its phi nodes."""
    start = sum(" = phi " in line for line in block)
    block[start:start] = lines


def _split_at_waits(function: Function) -> None:
    """Each `_SUSPEND`, which may be followed by "if <condition>", ends a block."""
    blocks: dict[str, list[str]] = {}
    last = {}  # of each block, the piece from which its successors are now reached
    for label, lines in function.blocks.items():
        current = blocks[label] = []
        last[label] = label
        for line in lines:
            if _SUSPEND not in line:
                current.append(line)
                continue
            after = last[label] = f"resumed.{len(blocks)}"
            if condition := line.partition(" if ")[2]:
                current.append(f"br i1 {condition}, label %{after}.wait, label %{after}")
                current = blocks[f"{after}.wait"] = []
            current += [
                f"%{after}.how = call i8 @llvm.coro.suspend(token none, i1 false)",
                f"switch i8 %{after}.how, label %{SUSPENDED} [i8 0, label %{after}]",
            ]
            current = blocks[after] = []
    for block in blocks.values():
        for index, line in enumerate(block):
            if " = phi " in line:
                block[index] = re.sub(rf", %({NAME}) \]", lambda at: f", %{last[at[1]]} ]", line)
    function.blocks = blocks
