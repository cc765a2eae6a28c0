"""Work out which arguments a kernel may store to. When unsure, the answer is "written".

Numba's read-only types would not do: an atomic on a read-only array compiles. So this follows each
address through the IR, and calls an argument read-only if its address only ever feeds loads.
"""

import re
from collections import defaultdict

from llvmlite import binding as llvm

from .._model.manifest import Parameter, Place, Type
from .._model.program import Program
from .workarounds import clear_in_bulk

_VALUE = re.compile(r'%(?:"[^"]*"|[-\w$.]+)')
_INSTRUCTION = re.compile(rf"\s+(?:({_VALUE.pattern}) = )?(?:(?:must|no)?tail )?(\w+)(.*)")
_READS = {"load", "icmp", "fcmp", "br", "switch"}
_DERIVES = {
    "getelementptr", "bitcast", "addrspacecast", "ptrtoint", "inttoptr", "phi", "select", "freeze",
    "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "trunc", "zext", "sext",
    "insertvalue", "extractvalue",
}  # fmt: skip
_READING_CALL = re.compile(r'@llvm\.(assume|nvvm\.ldg\.)|asm [a-z ]*"ld\.[^;"]*;"')
_COPY = re.compile(r"@llvm\.mem(?:cpy|move)[^(]*\(([^,]*),")


def mark(arguments: list[Type], parameters: list[Parameter], program: Program) -> None:
    """Set `written` on each array, pointer and record among `arguments`."""
    written = _written_parameters(program)
    for index, parameter in enumerate(parameters):
        kind = _type_at(arguments, parameter["place"])
        if "written" in kind and parameter["part"] in ("data", "value"):
            kind["written"] = written is None or index in written


def _type_at(arguments: list[Type], place: Place) -> Type:
    kind: Type = {"kind": "tuple", "name": "", "items": arguments}
    for index in place:
        if kind["kind"] != "tuple":
            break
        kind = kind["items"][index]
        if kind["kind"] in ("optional", "enum"):
            kind = kind["item"]
    return kind


def _written_parameters(program: Program) -> set[int] | None:
    try:
        header, *body = _inlined_entry(program)
    except RuntimeError:  # IR that NVVM may take, but llvmlite does not
        return None
    derived: dict[str, list[str]] = defaultdict(list)  # value -> the values that it is made from
    escaping: list[str] = []
    for match in filter(None, map(_INSTRUCTION.match, body)):
        result, opcode, operands = match.groups()
        if opcode in _DERIVES:
            derived[result] += _VALUE.findall(operands)
        elif opcode == "call" and (copy := _COPY.search(operands)):
            escaping += _VALUE.findall(copy[1])
        elif opcode not in _READS and not (opcode == "call" and _READING_CALL.search(operands)):
            escaping += _VALUE.findall(operands)
    reached = set(escaping)
    while escaping:
        for source in derived.pop(escaping.pop(), ()):
            reached.add(source)
            escaping.append(source)
    return {index for index, name in enumerate(_VALUE.findall(header)) if name in reached}


def _inlined_entry(program: Program) -> list[str]:
    """The entry point's lines, with its calls inlined and its variables in registers."""
    context = llvm.create_context()
    module, *others = (llvm.parse_assembly(_inlinable(text), context) for text in program.modules)
    for other in others:
        module.link_in(other)
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    lines = str(module.get_function(program.entry)).splitlines()
    return lines[next(i for i, line in enumerate(lines) if line.startswith("define")) :]


def _inlinable(module: str) -> str:
    # LLVM reports debug information of NVVM's age as invalid, on the standard error stream.
    module = re.sub(
        r"^.*@\"llvm\.dbg\..*$|^!llvm\.(dbg\.cu|module\.flags) .*$", "", module, flags=re.M
    )
    module = re.sub(r",? !dbg !\d+", "", clear_in_bulk(module))
    return re.sub(
        r"^(define .*\))((?: +[a-z]+)*) *(\{?)$", r"\1 alwaysinline \3", module, flags=re.M
    )
