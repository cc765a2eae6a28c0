"""Work out which arguments a kernel may store to. When unsure, the answer is "written".

A front end's read-only types would not do: an atomic on a read-only array compiles. So this follows
each address through the IR, and calls an argument read-only if its address only ever feeds loads.
"""

import copy

from llvmlite import binding as llvm

from .._model.manifest import Parameter, Place, Type
from . import cfg
from .module import FAST_MATH, Function, Instruction, Module
from .parser import ParseError, code, parse
from .workarounds import for_llvm, to_llvm

_READS = {"load", "icmp", "fcmp", "br", "switch"}
_DERIVES = {
    "getelementptr", "bitcast", "addrspacecast", "ptrtoint", "inttoptr", "phi", "select", "freeze",
    "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "trunc", "zext", "sext",
    "insertvalue", "extractvalue",
}  # fmt: skip


def marked(
    types: list[Type], parameters: list[Parameter], module: Module, entry: str
) -> list[Type]:
    """A copy of `types`, with `written` set on each array, pointer and record."""
    types = copy.deepcopy(types)
    written = written_parameters(module, entry)
    for index, parameter in enumerate(parameters):
        kind = _type_at(types, parameter["place"])
        if "written" in kind and parameter["part"] in ("data", "value"):
            kind["written"] = index in written
    return types


def written_parameters(module: Module, entry: str) -> set[int]:
    """The positions of the parameters through which the function `entry` may store."""
    try:
        function = _flattened(module, entry)
    except (RuntimeError, ParseError):  # IR that NVVM may take, but that we cannot follow
        return set(range(len(module.function(entry).parameters)))
    made_from = {at.result: at.locals for at in function.instructions if at.opcode in _DERIVES}
    escaping = (name for at in function.instructions for name in _escaping(at))
    reached = cfg.reachable(made_from, escaping)
    return {index for index, each in enumerate(function.parameters) if each.name in reached}


def _escaping(at: Instruction) -> list[str]:
    """The operands that it may store through, or hand to something that does."""
    if at.opcode in _DERIVES or at.opcode in _READS:
        return []
    if at.callee.startswith(("@llvm.memcpy", "@llvm.memmove")):
        return [at.operands[0].name]
    if at.callee.startswith(("@llvm.assume", "@llvm.nvvm.ldg.")):
        return []
    ptx, _ = at.assembly or ("", "")
    return [] if ptx.startswith("ld.") and ptx.find(";") == len(ptx) - 1 else at.locals


def _type_at(arguments: list[Type], place: Place) -> Type:
    kind: Type = {"kind": "tuple", "name": "", "items": arguments}
    for index in place:
        if kind["kind"] != "tuple":
            break
        kind = kind["items"][index]
        if kind["kind"] in ("optional", "enum"):
            kind = kind["item"]
    return kind


def _without_distances(module: Module) -> Module:
    """The distance between two addresses leads to neither, so it may be any number."""
    integers = {(function.name, at.result) for function, at in module.instructions("ptrtoint")}

    def unknown(function: Function, at: Instruction) -> list[Instruction] | None:
        if at.type == "i64" and all((function.name, v.name) in integers for v in at.operands):
            return code(f"{at.result} = call i64 @any.distance()")
        return None

    module = module.rewritten(unknown, "sub")
    module.include(parse("declare i64 @any.distance()"))
    return module


def _flattened(module: Module, entry: str) -> Function:
    """The entry, with its calls inlined and its variables in registers."""
    module = _without_distances(for_llvm(module))
    # With these flags an infinity is poison, and LLVM would delete a store that NVVM keeps.
    module = module.rewritten(lambda _, at: [at.without(FAST_MATH)] if at.flags else None)
    for function in module.functions:
        function.attributes = ("alwaysinline",)
    parsed = to_llvm(module)
    llvm.initialize_native_target()
    machine = llvm.Target.from_default_triple().create_target_machine()
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return parse(str(parsed)).function(entry)
