"""Give a thread its own indices, its block's shared arrays and its launch's error code.

On a GPU these are registers and globals. Here many blocks and launches run at once, so each
function that needs them takes the address of a context as an extra argument.
"""

import re
from dataclasses import dataclass
from typing import Any

from ..._support.errors import BuildError
from . import abi, text
from .abi import Context
from .machine import Machine
from .text import NAME, Function, Module, field

_CACHE_LINE = 64
_MOVED = re.compile(r"@((?:shared|raised)\.[\d.]+)")


@dataclass(frozen=True)
class Layout:
    offsets: dict[str, int]  # of each shared array
    static_shared: int
    alignment: int  # enough for every shared and local variable


def lay_out(parsed: Any, module: Module, machine: Machine) -> Layout:
    _check_local_memory(module, machine)
    arrays = [each for each in parsed.global_variables if each.name.startswith("shared.")]
    alignments = {array.name: max([16, *_alignments(str(array))]) for array in arrays}
    offsets, end = {}, 0
    for array in arrays:
        if not array.is_declaration:
            offsets[array.name] = _round_up(end, alignments[array.name])
            end = offsets[array.name] + machine.size_of(array.global_value_type)
    if end > abi.MAX_STATIC_SHARED:
        raise BuildError(
            f"its shared arrays take {end} bytes, but a block can have {abi.MAX_STATIC_SHARED}"
        )
    # Every dynamic array starts at the same place, after the static ones.
    dynamic = [array.name for array in arrays if array.is_declaration]
    end = _round_up(end, max((alignments[name] for name in dynamic), default=1))
    offsets |= dict.fromkeys(dynamic, end)
    code = "\n".join(map(str, module.functions.values()))
    return Layout(offsets, end, max([_CACHE_LINE, *alignments.values(), *_alignments(code)]))


def pass_context(module: Module, layout: Layout) -> None:
    """Add the argument `%context` to the kernel and to each function that needs it."""
    moved = {found[1] for line in module.lines if (found := _MOVED.match(line))}
    users = module.users_of({abi.GET_CONTEXT, *moved}) | {abi.KERNEL}

    def with_context(call: re.Match[str]) -> str:
        if call[1] not in users:
            return call[0]
        return f"@{call[1]}(ptr %context{call[2] or ', '}"

    def edit(line: str) -> str:
        line = line.replace(f"call ptr @{abi.GET_CONTEXT}()", "bitcast ptr %context to ptr")
        return _in_one_space(re.sub(rf"@({NAME})\((\)?)", with_context, _MOVED.sub(r"%\1", line)))

    for function in module.functions.values():
        addresses = _addresses(function, layout)
        function.header = edit(function.header)
        for block in function.blocks.values():
            block[:] = map(edit, block)
        function.entry[:0] = addresses
        # Once all of them are inlined, the context dissolves into registers.
        function.attributes = "nounwind alwaysinline" if function.name in users else "nounwind"
    function = module.functions[abi.KERNEL]
    function.header = function.header.replace("define ", "define internal ", 1)
    module.lines = [_global_in_one_space(line) for line in module.lines if not _MOVED.match(line)]


def _addresses(function: Function, layout: Layout) -> list[str]:
    lines = []
    for name in sorted(set(_MOVED.findall("\n".join(function.instructions())))):
        kind, _, number = name.partition(".")
        offset = layout.offsets[name] if kind == "shared" else 4 * int(number)
        lines += [
            field(f"%{name}.field", "%context", Context[kind.upper()]),
            f"%{name}.base = load ptr, ptr %{name}.field",
            field(f"%{name}", f"%{name}.base", offset),
        ]
    return lines


def _in_one_space(code: str) -> str:
    return re.sub(r" addrspace\(\d+\)", "", code).replace("addrspacecast ", "bitcast ")


def _global_in_one_space(line: str) -> str:
    code, quote, string = line.partition(' c"')  # leave the user's text alone
    return _in_one_space(code) + quote + string


def _check_local_memory(module: Module, machine: Machine) -> None:
    """Past a GPU's limit, a thread could overflow its stack."""
    named_types = [line for line in module.lines if line.startswith("%")]
    for function in module.functions.values():
        arrays = re.findall(r" = alloca (\[.*\]), align", "\n".join(function.entry))
        if not arrays:
            continue
        frame = text.parse(
            "\n".join([*named_types, f"@a = external global {{{','.join(arrays)}}}"])
        )
        size = machine.size_of(frame.get_global_variable("a").global_value_type)
        if size > abi.MAX_LOCAL:
            raise BuildError(
                f"its local arrays take {size} bytes, but a thread can have {abi.MAX_LOCAL}"
            )


def _alignments(code: str) -> list[int]:
    return [int(number) for number in re.findall(r", align (\d+)", code)]


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
