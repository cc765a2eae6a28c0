"""Tell NVVM that arrays do not overlap, as `__restrict__` does, so far as that is safe.

`noalias` also says that no other thread changes an array, and NVVM will then keep an element in a
register across a barrier. So the more a kernel communicates, the fewer arrays are marked.

    define void @kernel(float* %in, float* %out) {

becomes, with the condition `disjoint` on all that is written,

    define void @kernel(float* noalias %in, float* noalias %out) {
"""

from collections.abc import Sequence

from ..._ir.module import Module
from ..arguments import Argument
from ..communication import Reach, reach
from ..edits import change_parameter
from ..facts import Facts


def separable(module: Module, arguments: Sequence[Argument]) -> list[Argument]:
    """The arrays that can be marked, if each written one overlaps no other."""
    arrays = [argument for argument in arguments if argument.is_array]
    written = [argument for argument in arguments if argument.type.get("written")]
    if len(arrays) < 2 or not written or any(each not in arrays for each in written):
        return []
    return {
        Reach.NOBODY: arrays,
        Reach.THIS_LAUNCH: [array for array in arrays if array not in written],
        Reach.ANYONE: [],
    }[reach(module)]


def run(module: Module, facts: Facts) -> Module:
    module = module.copy()
    written = [argument for argument in facts.arguments if argument.type.get("written")]
    if written and all(argument.condition("disjoint") in facts.conditions for argument in written):
        for array in separable(module, facts.arguments):
            change_parameter(module.function(facts.entry), array.data, array.data, "noalias")
    return module
