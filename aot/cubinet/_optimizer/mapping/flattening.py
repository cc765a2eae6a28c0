"""Make one plain function of a kernel, which knows its thread only by `cuda.grid`.

    %a = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    %b = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
    %c = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    %i = add i32 (mul i32 %a, %b), %c

becomes `%"asked:thread.x"`, which `joining` defines. Where the code uses %a or %c alone, they are
recovered by a division by the asked block, which is among six new parameters.
"""

from ..._ir import cfg, cloning, editing, folding, loop_forms, polynomials, ssa
from ..._ir.module import Function, Instruction, Module, Value
from ..._ir.parser import code
from .. import fusing
from ..edits import copy
from . import obstacles
from .obstacles import REGISTER, Obstacle

THREAD, BLOCK_INDEX, GRID, BLOCK, _WITHIN = (
    tuple(f'%"asked:{name}.{axis}"' for axis in "xyz")
    for name in ("thread", "ctaid", "nctaid", "ntid", "tid")
)
_REGISTERS = {
    f"{REGISTER}{name}.{axis}": value
    for name, values in {
        "tid": _WITHIN,
        "ntid": BLOCK,
        "ctaid": BLOCK_INDEX,
        "nctaid": GRID,
    }.items()
    for axis, value in zip("xyz", values, strict=True)
}
_LONGEST = 20_000  # instructions, with all calls inlined
_MOST_PASSES = 12  # each writes out one short loop


def flattened(module: Module, entry: str) -> Module:
    """A copy whose entry calls no device function, and is in SSA form with one `ret`."""
    helpers = obstacles.atomic_helpers(module, entry)
    if _length(module, entry, helpers, {}) > _LONGEST:
        raise Obstacle("it is very long")
    whole = module.rewritten(_plain_call, "call")
    for name in helpers:
        whole.function(name).attributes = ("noinline",)
    whole = cloning.inline(whole, entry)
    whole.symbols |= {name: module.symbols[name] for name in helpers}
    function = whole.function(entry)
    if {at.callee for at in function.instructions} & ({f.name for f in whole.functions} - helpers):
        raise Obstacle("it calls a function that cannot be inlined")

    end = '%"asked:end"'
    for block in function.blocks.values():
        if block[-1].opcode in ("ret", "unreachable"):
            block[-1] = editing.jump(end)
    function.blocks[end] = code("ret void")
    for thread, index, size, within in zip(THREAD, BLOCK_INDEX, BLOCK, _WITHIN, strict=True):
        before = f'{within[:-1]}.before"'
        function.entry[:0] = code(
            f"{index} = udiv i32 {thread}, {size}",
            f"{before} = mul nsw i32 {index}, {size}",
            f"{within} = sub nsw i32 {thread}, {before}",
        )
    ssa.simplify(function)
    _cancel_blocks(function, whole)
    tidy(function)
    _write_out_short_loops(function)
    return whole


def _write_out_short_loops(function: Function) -> None:
    """Unless NVVM would then choose which product to fuse by another order of the operands."""
    trial = function.copy()
    for _ in range(_MOST_PASSES):
        loops = cfg.loops(trial)
        inner = (loop for loop in loops if not any(other.blocks < loop.blocks for other in loops))
        if not any(loop_forms.write_out(trial, loop) for loop in inner):
            break
        tidy(trial)
    if all(each.kind == "reused" for each in fusing.doubts(trial)):
        function.blocks = trial.blocks


def tidy(function: Function) -> None:
    """Bring a function into the form that the analyses read."""
    ssa.simplify(function)
    if not loop_forms.normalise(function):
        raise Obstacle("one of its loops has two ways in")
    loop_forms.hoist(function)
    folding.merge_repeats(function)
    folding.fold_instructions(function)
    ends = [label for label, block in function.blocks.items() if block[-1].opcode == "ret"]
    if not ends or len(cfg.post_dominators(function, ends[0])) != len(function.blocks) - 1:
        raise Obstacle("one of its loops never ends")


def _length(module: Module, name: str, helpers: set[str], known: dict[str, int]) -> int:
    if name not in known:
        known[name] = 0  # for a recursive call
        symbol = module.symbols.get(name)
        body = symbol.instructions if isinstance(symbol, Function) and name not in helpers else []
        known[name] = len(body) + sum(_length(module, at.callee, helpers, known) for at in body)
    return known[name]


def _plain_call(_: Function, at: Instruction) -> list[Instruction] | None:
    if at.callee in _REGISTERS:
        return copy(at.result, Value("i32", _REGISTERS[at.callee]))
    if at.callee == "@cubinet_widen":  # its casts are about to be folded, so it has done its job
        return [Instruction(at.result, "sext", "i64", at.operands)]
    if obstacles.is_shim(at) and at.result and at.type == "i32":
        return [at._replace(result=""), *copy(at.result, Value("i32", "0"))]
    return [] if at.callee.startswith("@llvm.dbg.") else None


def _cancel_blocks(function: Function, module: Module) -> None:
    """Compute anew each sum from which the block's index cancels out."""
    forms, fresh = polynomials.Polynomials(function, module.types), editing.namer(function)
    kinds = {each.name: each.type for each in function.parameters}
    kinds |= {at.result: at.type for at in function.instructions}

    def has_index(value: Value) -> bool:
        return any(name in BLOCK_INDEX for name in polynomials.atoms(forms[value]))

    def anew(at: Instruction) -> list[Instruction]:
        lines, total = [], "0"
        for term, coefficient in forms[at.value].items():
            product = str(coefficient)
            for name in term:
                low = fresh()
                cast = "trunc i64" if kinds.get(name) == "i64" else "bitcast i32"
                lines.append(f"{low} = {cast} {name} to i32")
                lines.append(f"{(made := fresh())} = mul i32 {product}, {low}")
                product = made
            lines.append(f"{(made := fresh())} = add i32 {total}, {product}")
            total = made
        return [*code(*lines), *copy(at.result, Value("i32", total))]

    def cancels(at: Instruction) -> bool:
        is_sum = at.type == "i32" and at.opcode in ("add", "sub")
        return is_sum and any(map(has_index, at.operands)) and not has_index(at.value)

    for block in function.blocks.values():
        block[:] = [new for at in block for new in (anew(at) if cancels(at) else [at])]
