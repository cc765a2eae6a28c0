"""Replace the instructions that mean something else on a processor with calls to built-ins."""

import re

from ..._support.errors import BuildError
from .text import NAME, Function, Module

_FAST_MATH = re.compile(r" (?:fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)(?= )")
_MATH_INTRINSIC = re.compile(
    r"(\w+) @llvm\.(pow|exp2?|log(?:2|10)?|sin|cos)\.f(?:32|64)\(",
)
_BINARY = re.compile(
    rf"(%{NAME}) = (shl|[la]shr|[su]div|[su]rem|frem)(?: nuw| nsw| exact)* (\w+) (\S+), (\S+)$"
)
_TO_INTEGER = re.compile(rf"(%{NAME}) = (fpto[su]i) (\w+) (\S+) to (i\d+)$")
_ASSEMBLY = re.compile(r'(.*\bcall) (.+) asm(?: \w+)* "([^"]*)", "[^"]*"\((.*)\)(?: #\d+)?$')

# The inline PTX that Numba itself writes, and the built-in that each becomes.
_KNOWN_PTX = {
    r"activemask\.b32 \$0;": "ptx.activemask",
    r"mov\.u32 \$0, %(lanemask_\w\w|dynamic_smem_size);": r"nvvm.read.ptx.sreg.\1",
    r"nanosleep\.u32 \$0;": "ptx.nanosleep",
    r"brkpt;": "ptx.brkpt",
    r"tanh\.approx\.f32 \$0, \$1;": "__nv_tanhf",
    r"ld\.global\.\w\w\.b\d+ \$0, \[\$1\];": "ptx.load.{types}",
    r"st\.global\.\w\w\.b\d+ \[\$0\], \$1;": "ptx.store.{types}",
    r"cvt\.(?:rn\.f16\.[fsu]\d+|rni\.[su]\d+\.f16|f\d+\.f16) \$0, \$1;": "ptx.{opcode}",
}


def rewrite(module: Module) -> None:
    for function in module.functions.values():
        _hoist_variables(function)
        for block in function.blocks.values():
            block[:] = [_rewrite(module, line) for line in block]


def _hoist_variables(function: Function) -> None:
    """A GPU gives an `alloca` in a loop one slot. A processor would overflow its stack."""
    variables: list[str] = []
    for block in function.blocks.values():
        variables += filter(_is_variable, block)
        block[:] = [line for line in block if not _is_variable(line)]
    function.entry[:0] = variables


def _is_variable(line: str) -> bool:
    return " = alloca " in line and not re.search(r", i\d+ %", line)


def _rewrite(module: Module, line: str) -> str:
    def call(start: str, result: str, name: str, arguments: list[str]) -> str:
        types = ", ".join(argument.rpartition(" ")[0] for argument in arguments)
        module.declare(f"{result} @{name}({types})")
        return f"{start} {result} @{name}({', '.join(arguments)})"

    if found := _ASSEMBLY.match(line):
        start, result, code, listed = found.groups()
        arguments = listed.split(", ") if listed else []
        return call(start, result, _builtin_for(code, result, arguments), arguments)

    # These flags let a processor's optimiser stray much further than NVVM does.
    line = _FAST_MATH.sub("", line)
    if found := _MATH_INTRINSIC.search(line):
        name = f"__nv_{found[2]}{'f' if found[1] == 'float' else ''}"
        arguments = line[found.end() : line.rindex(")")].split(", ")
        return call(line[: found.start()].strip(), found[1], name, arguments)
    if (found := _BINARY.match(line)) and not _is_safe(found[2], found[3], found[5]):
        target, opcode, kind, left, right = found.groups()
        arguments = [f"{kind} {left}", f"{kind} {right}"]
        return call(f"{target} = call", kind, f"op.{opcode}.{kind}", arguments)
    if found := _TO_INTEGER.match(line):
        target, opcode, source, value, kind = found.groups()
        return call(f"{target} = call", kind, f"op.{opcode}.{source}.{kind}", [f"{source} {value}"])
    return line


def _is_safe(opcode: str, kind: str, right: str) -> bool:
    """Whether a constant right operand makes the instruction the same on both."""
    if not right.isdigit():
        return False
    return int(right) < int(kind[1:]) if "sh" in opcode else int(right) > 0


def _builtin_for(code: str, result: str, arguments: list[str]) -> str:
    for pattern, name in _KNOWN_PTX.items():
        if found := re.fullmatch(pattern, code):
            types = ".".join([result, *(argument.split()[0] for argument in arguments)])
            return found.expand(name).format(types=types, opcode=code.split()[0])
    shown = " ".join(re.sub(r"\\0[9AD]", " ", code).split())
    raise BuildError(f"inline PTX ({shown[:60]!r}) cannot run on a CPU")
