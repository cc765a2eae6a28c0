"""Give a thread its own indices, its block's shared arrays and its launch's error code.

On a GPU these are registers and globals. Here many blocks and launches run at once, so each
function that needs them takes the address of a context as an extra argument.
"""

from dataclasses import dataclass

from ..._ir import types
from ..._ir.module import Function, Instruction, Module, Value, derived
from ..._ir.parser import code
from ..._ir.tokens import in_one_space
from ..._support.errors import BuildError
from . import abi
from .abi import Context
from .source import KERNEL

CONTEXT = Value("ptr", '%":context"')

_CACHE_LINE = 64
_MOVED = ("@shared.", "@raised.")


@dataclass(frozen=True)
class Layout:
    offsets: dict[str, int]  # of each shared array
    static_shared: int
    alignment: int  # enough for every shared and local variable


def field(name: str, base: str, offset: int) -> str:
    """The instruction that makes `name` the address `offset` bytes past `base`."""
    return f"{name} = getelementptr inbounds i8, ptr {base}, i64 {offset:d}"


def lay_out(module: Module) -> Layout:
    _check_local_memory(module)
    arrays = [each for each in module.variables if each.name.startswith("@shared.")]
    alignments = {array.name: max(16, array.align) for array in arrays}
    offsets, end = {}, 0
    for array in arrays:
        if array.initializer:
            offsets[array.name] = _round_up(end, alignments[array.name])
            end = offsets[array.name] + types.layout(array.type, module.types)[0]
    if end > abi.MAX_STATIC_SHARED:
        raise BuildError(
            f"its shared arrays take {end} bytes, but a block can have {abi.MAX_STATIC_SHARED}"
        )
    # Every dynamic array starts at the same place, after the static ones.
    dynamic = [array.name for array in arrays if not array.initializer]
    end = _round_up(end, max((alignments[name] for name in dynamic), default=1))
    offsets |= dict.fromkeys(dynamic, end)
    accesses = (at.align for _, at in module.instructions())
    return Layout(offsets, end, max([_CACHE_LINE, *alignments.values(), *accesses]))


def pass_context(module: Module, layout: Layout) -> Module:
    """Add the parameter `CONTEXT` to the kernel and to each function that needs it."""
    moved = {name: f'%":{name[1:]}"' for name in module.symbols if name.startswith(_MOVED)}
    users = module.users_of([f"@{abi.GET_CONTEXT}", *moved]) | {KERNEL}

    def edit(_: Function, at: Instruction) -> list[Instruction]:
        if at.callee == f"@{abi.GET_CONTEXT}":
            return [Instruction(at.result, "bitcast", "ptr", (CONTEXT,))]
        at = at._replace(operands=(CONTEXT, *at.operands)) if at.callee in users else at
        return [at.renamed(moved) if moved.keys() & at.symbols else at]

    edited = module.rewritten(edit)
    for function in edited.functions:
        for name in sorted(moved.keys() & module.function(function.name).symbols):
            function.entry[:0] = _address(name, moved[name], layout)
        function.attributes = ("nounwind",)
        if function.name in users:
            function.parameters.insert(0, CONTEXT)
            function.attributes += ("alwaysinline",)  # so the context dissolves into registers
    edited.symbols = {name: each for name, each in edited.symbols.items() if name not in moved}
    return _in_one_space(edited)


def _in_one_space(module: Module) -> Module:
    """A processor has one address space."""

    def generic(value: Value) -> Value:
        return Value(in_one_space(value.type), in_one_space(value.name), value.attributes)

    def edit(_: Function, at: Instruction) -> list[Instruction] | None:
        if not any("addrspace" in each.type + each.name for each in (at.value, *at.operands)):
            return None
        at = at._replace(type=in_one_space(at.type), operands=tuple(map(generic, at.operands)))
        return [at._replace(opcode="bitcast") if at.opcode == "addrspacecast" else at]

    module = module.rewritten(edit)
    for name, symbol in module.symbols.items():
        if isinstance(symbol, Function):
            symbol.returns = in_one_space(symbol.returns)
            symbol.parameters = list(map(generic, symbol.parameters))
        else:
            kind, initializer = in_one_space(symbol.type), in_one_space(symbol.initializer)
            module.symbols[name] = symbol._replace(space=0, type=kind, initializer=initializer)
    return module


def _address(name: str, local: str, layout: Layout) -> list[Instruction]:
    kind, _, number = name[1:].partition(".")
    offset = layout.offsets[name] if kind == "shared" else 4 * int(number)
    place, base = derived(local, "field"), derived(local, "base")
    return code(
        field(place, CONTEXT.name, Context[kind.upper()]),
        f"{base} = load ptr, ptr {place}",
        field(local, base, offset),
    )


def _check_local_memory(module: Module) -> None:
    """Past a GPU's limit, a thread could overflow its stack."""
    for function in module.functions:
        arrays = [
            at.element for at in function.entry if at.opcode == "alloca" and at.element[0] == "["
        ]
        size, _ = types.layout(f"{{{', '.join(arrays)}}}", module.types)
        if size > abi.MAX_LOCAL:
            raise BuildError(
                f"its local arrays take {size} bytes, but a thread can have {abi.MAX_LOCAL}"
            )


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
