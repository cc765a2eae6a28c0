"""Tell NVVM of aligned arrays, so that one wide access serves neighbouring elements.

    define void @kernel(float* %data) {

becomes, with the condition `aligned`,

    define void @kernel(float* align 16 %data) {
"""

from ..._ir.module import Module
from ..edits import change_parameter
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    module = module.copy()
    for array, condition in facts.meeting("aligned"):
        size = str(condition["bytes"])
        change_parameter(module.function(facts.entry), array.data, array.data, "align", size)
    return module
