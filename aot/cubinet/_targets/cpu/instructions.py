"""Replace the instructions that mean something else on a processor with calls to built-ins."""

import re

from ..._ir.cloning import is_fixed_variable
from ..._ir.module import FAST_MATH, Function, Instruction, Module, Value, derived
from ..._support.errors import BuildError

_MATH_INTRINSICS = {
    f"@llvm.{name}.{kind}": f"__nv_{name}{suffix}"
    for name in ("pow", "exp", "exp2", "log", "log2", "log10", "sin", "cos")
    for kind, suffix in (("f32", "f"), ("f64", ""))
}

# The inline PTX that Numba and cubinet write, and the built-in that each becomes.
_KNOWN_PTX = {
    r"activemask\.b32 \$0;": "ptx.activemask",
    r"mov\.u32 \$0, %(lanemask_\w\w|dynamic_smem_size);": r"nvvm.read.ptx.sreg.\1",
    r"nanosleep\.u32 \$0;": "ptx.nanosleep",
    r"brkpt;": "ptx.brkpt",
    r"tanh\.approx\.f32 \$0, \$1;": "__nv_tanhf",
    r"ld\.global\.\w\w\.b\d+ \$0, \[\$1\];": "ptx.load.{types}",
    r"st\.global\.\w\w\.b\d+ \[\$0\], \$1;": "ptx.store.{types}",
    r"cvt\.(?:rn\.f16\.[fsu]\d+|f\d+\.f16) \$0, \$1;": "ptx.{opcode}",
    r"cvt\.r[nzmp]i\.[su](?:16|32|64)\.f(?:32|64) \$0, \$1;": "ptx.{opcode}",
    r"cvt\.u16\.u32 \$0, \$1;": "ptx.{opcode}",
    r"atom\.(?:cas\.b16 \$0, \[\$1\], \$2, \$3|add\.noftz\.f16 \$0, \[\$1\], \$2);": "ptx.{opcode}",
}


def rewrite(module: Module) -> Module:
    builtins = Module()

    def replace(_: Function, at: Instruction) -> list[Instruction]:
        if at.callee.startswith("@llvm.fmuladd."):  # some processors would fuse it
            product = Instruction(derived(at.result, "product"), "fmul", at.type, at.operands[:2])
            return [
                product,
                Instruction(at.result, "fadd", at.type, (product.value, at.operands[2])),
            ]
        if not (name := _builtin_for(at)):
            # These flags let a processor's optimiser stray much further than NVVM does.
            return [at.without(FAST_MATH) if at.flags else at]
        callee, parameters = f"@{name}", [Value(each.type, "") for each in at.operands]
        builtins.symbols[callee] = Function(callee, at.type, parameters)
        return [Instruction(at.result, "call", at.type, at.operands, callee=callee)]

    module = module.rewritten(replace)
    module.include(builtins)
    for name in _MATH_INTRINSICS:
        module.symbols.pop(name, None)
    for function in module.functions:
        _hoist_variables(function)
    return module


def _hoist_variables(function: Function) -> None:
    """A GPU gives an `alloca` in a loop one slot. A processor would overflow its stack."""
    variables = list(filter(is_fixed_variable, function.instructions))
    for block in function.blocks.values():
        block[:] = [at for at in block if not is_fixed_variable(at)]
    function.entry[:0] = variables


def _builtin_for(at: Instruction) -> str | None:
    if assembly := at.assembly:
        return _builtin_for_ptx(assembly[0], at)
    if at.opcode == "frem" and at.type[0] != "<":
        return f"op.frem.{at.type}"
    return _MATH_INTRINSICS.get(at.callee)


def _builtin_for_ptx(ptx: str, at: Instruction) -> str:
    for pattern, name in _KNOWN_PTX.items():
        if found := re.fullmatch(pattern, ptx):
            kinds = ".".join([at.type, *(operand.type.split()[0] for operand in at.operands)])
            return found.expand(name).format(types=kinds, opcode=ptx.split()[0])
    raise BuildError(f"inline PTX ({' '.join(ptx.split())[:60]!r}) cannot run on a CPU")
