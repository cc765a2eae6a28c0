"""An array that is known to be contiguous: its strides follow from its extents.

    define void @kernel(float* %data, i64 %extent, i64 %stride) {

becomes, with the condition `contiguous` or for one of `Facts.sliced`,

    define void @kernel(float* %data, i64 %extent, i64 %"stride:unused") {
      %stride = bitcast i64 4 to i64
      %"stride:outer" = mul nsw i64 %stride, %extent
"""

from ..._ir.module import Module, Value, derived
from ..._ir.parser import code
from ..edits import change_parameter, copy
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    module, prologue = module.copy(), []
    entry = module.function(facts.entry)
    for array in facts.arguments:
        if array not in facts.sliced and array.condition("contiguous") not in facts.conditions:
            continue
        step = str(array.type["item"]["size"])
        for extent, stride in zip(
            array.parts("extent")[::-1], array.parts("stride")[::-1], strict=True
        ):
            change_parameter(entry, stride.name, derived(stride.name, "unused"))
            prologue += copy(stride.name, Value("i64", step))
            step = derived(stride.name, "outer")
            prologue += code(f"{step} = mul nsw i64 {stride.name}, {extent.name}")
    entry.entry[:0] = prologue
    return module
