"""Turn a kernel's waits into suspensions of the coroutine into which they are all inlined."""

from ..._ir import cfg, cloning
from ..._ir.cfg import Loop
from ..._ir.module import Function, Instruction, Module
from ..._ir.parser import code
from ..._support.errors import BuildError
from . import abi, polling
from .abi import Thread, Wait
from .entry import COROUTINE, SUSPENDED, Entry, with_coroutine
from .machine import Machine
from .storage import CONTEXT, field

_SUSPEND = f"@{abi.SUSPEND}"  # here it may take a condition
_PLACE = f"@{abi.PLACE}"
_ROUNDS_BEFORE_PAUSE = 512


def lower(module: Module, entry: Entry, machine: Machine) -> Module | None:
    """The module with a coroutine for each thread, or None if no thread ever waits for another."""
    module, atomics = module.copy(), polling.updates(module)
    # Only a loop that is part of the coroutine can be made to pause.
    for function in map(module.function, polling.watchers(module)):
        stays = function.name in atomics and CONTEXT not in function.parameters
        function.attributes = ("nounwind",) if stays else ("nounwind", "alwaysinline")
    module = with_coroutine(module, entry)
    module = machine.run(module, "always_inliner", "global_dead_code_eliminate", "sroa")

    waiting = module.users_of([_SUSPEND])
    if waiting - {f"@{COROUTINE}", "@step", "@frame_size"}:
        raise BuildError("a barrier or warp operation in a recursive function cannot run on a CPU")
    coroutine = module.function(f"@{COROUTINE}")
    order = cfg.program_order(coroutine)
    loops = [each for each in order if isinstance(each, Loop)]
    polls = [loop for loop in loops if polling.polls(coroutine, loop, atomics)]
    if not waiting and not polls:
        return None
    _number_places(coroutine, order)
    _pause_in(coroutine, polls)
    _split_at_waits(coroutine)
    for function in module.functions:
        function.attributes = ("nounwind",)
    coroutine.attributes = ("nounwind", "presplitcoroutine")
    return module


def _number_places(function: Function, order: list[str | Loop]) -> None:
    """`activemask` reports the lanes that wait at the earliest place.

    So that no lane runs ahead into the next round of a loop, each round starts with such a wait,
    placed after all of those in the loop's body.
    """
    place, numbered = 0, set()
    for item in order:
        if isinstance(item, str):
            block = function.blocks[item]
            for index, at in enumerate(block):
                if at.callee == _PLACE:
                    place += 1
                    numbered.add(item)
                    (block[index],) = code(f"{at.result} = add i32 0, {place}")
        elif item.blocks & numbered:
            place += 1
            stores = _stores(f"round{place}", {Thread.WAIT: Wait.CONVERGE, Thread.ARGUMENT: place})
            _insert(function.blocks[item.header], [*stores, f"call void {_SUSPEND}()"])


def _pause_in(function: Function, loops: list[Loop]) -> None:
    """A loop that may be waiting for another thread makes way now and then."""
    function.entry[:0] = code('%":rounds" = alloca i32')
    function.blocks["%run"][1:1] = code('store i32 0, ptr %":rounds"')  # once the frame exists
    for number, loop in enumerate(loops):
        old, new, rest, due = (f'%"poll{number}:{part}"' for part in ("old", "new", "rest", "due"))
        lines = [
            f'{old} = load i32, ptr %":rounds"',
            f"{new} = add i32 {old}, 1",
            f'store i32 {new}, ptr %":rounds"',
            f"{rest} = urem i32 {new}, {_ROUNDS_BEFORE_PAUSE}",
            f"{due} = icmp eq i32 {rest}, 0",
            *_stores(f"poll{number}", {Thread.WAIT: Wait.PAUSE}),
            f"call void {_SUSPEND}(i1 {due})",
        ]
        _insert(function.blocks[loop.header], lines)


def _stores(name: str, values: dict[Thread, int]) -> list[str]:
    lines = []
    for offset, value in values.items():
        address = f'%"{name}:{offset.name}"'
        lines += [field(address, "%thread", offset), f"store i32 {value:d}, ptr {address}"]
    return lines


def _insert(block: list[Instruction], lines: list[str]) -> None:
    """Add `lines` at the start of a block, after its phi nodes."""
    start = sum(at.opcode == "phi" for at in block)
    block[start:start] = code(*lines)


def _split_at_waits(function: Function) -> None:
    """Each call of `_SUSPEND` ends a block."""
    for label, block in list(function.blocks.items()):
        for position in reversed([n for n, at in enumerate(block) if at.callee == _SUSPEND]):
            number = len(function.blocks)
            wait, how, after = (f'%"wait{number}:{part}"' for part in ("now", "how", "after"))
            cloning.split(function, label, position + 1, after)
            (due,) = block[position].operands or ["i1 true"]
            function.blocks[label][-1:] = code(f"br {due}, label {wait}, label {after}")
            function.blocks[wait] = code(
                f"{how} = call i8 @llvm.coro.suspend(token none, i1 false)",
                f"switch i8 {how}, label %{SUSPENDED} [i8 0, label {after}]",
            )
