"""Cut small sizes down to 32 bits at the top of the kernel, where an assumption holds them.

Cut down where they are used, they keep NVVM from merging `0 < i < n - 1` into one branch.

    define void @kernel(i64 %n) {

becomes, with the condition `small`,

    define void @kernel(i64 %"n:whole") {
      %"n:low" = trunc i64 %"n:whole" to i32
      %"n:sign" = icmp sge i32 %"n:low", 0
      call void @llvm.assume(i1 %"n:sign")
      %n = sext i32 %"n:low" to i64
"""

from ..._ir.module import Module, derived
from ..._ir.parser import code
from ..edits import change_parameter, with_helpers
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    module, prologue = module.copy(), []
    entry = module.function(facts.entry)
    for size in (size for each, _ in facts.meeting("small") for size in each.sizes):
        if size.type == "i64" and size not in facts.constants:
            name = size.name
            whole, low, sign = (derived(name, part) for part in ("whole", "low", "sign"))
            change_parameter(entry, name, whole)
            prologue += code(
                f"{low} = trunc i64 {whole} to i32",
                f"{sign} = icmp sge i32 {low}, 0",
                f"call void @llvm.assume(i1 {sign})",
                f"{name} = sext i32 {low} to i64",
            )
    entry.entry[:0] = prologue
    return with_helpers(module)
