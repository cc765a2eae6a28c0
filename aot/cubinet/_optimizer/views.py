"""Find the arrays in C order whose strides a variant may compute from their extents.

Numba indexes a view such as `a[i, :]` or `a[i - 1 : i + 2, j:]` by the launch's strides.
They are those of C order, except on an axis of length 1 and in an empty array, where they may be
anything. No element's address depends on those, so only a kernel that reads `a.strides` could tell.
"""

from .._ir import cfg
from .._ir.module import Instruction, Module
from .arguments import Argument
from .edits import marker
from .facts import Facts
from .sketch import Sketch, flattened

_PASSING = ("mul", "shl", "sub", "phi", "select")  # these make a view's stride of its array's


def sliced(module: Module, general: Facts) -> list[Argument]:
    """Those whose strides serve to find elements, and for nothing else. `module` has markers."""
    used = {name for _, at in general.proofs.remainder.instructions() for name in at.locals}
    arrays = [
        array
        for array in general.arguments
        if array.is_array and array.type["layout"] == "C" and used & _strides(array)
    ]
    if not arrays:
        return []
    uses = Sketch(flattened(module, general.entry), general.entry, ()).uses
    onward = {name: [at.result for at in uses[name] if at.opcode in _PASSING] for name in uses}

    def only_finds_elements(array: Argument) -> bool:
        steps = cfg.reachable(onward, _strides(array))
        others = (at for name in steps for at in uses.get(name, ()) if at.opcode not in _PASSING)
        return all(_takes_a_step(at, steps) for at in others)

    return list(filter(only_finds_elements, arrays))


def _strides(array: Argument) -> set[str]:
    return {each.name for each in array.parts("stride")}


def _takes_a_step(at: Instruction, steps: set[str]) -> bool:
    """Whether it is `offset(index, step, start)`, with one of `steps` in the middle only."""
    return marker(at) == "offset" and not any(each.name in steps for each in at.operands[::2])
