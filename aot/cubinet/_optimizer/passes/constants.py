"""Put the value of an extent or an integer argument in its place, so that NVVM unrolls its loops.

    define void @kernel(i64 %radius) {

becomes, with the condition that it `equals` 2,

    define void @kernel(i64 %"radius:given") {
      %radius = bitcast i64 2 to i64
"""

from ..._ir.module import Module, Value, derived
from ..edits import change_parameter, copy
from ..facts import Facts


def run(module: Module, facts: Facts) -> Module:
    module = module.copy()
    entry = module.function(facts.entry)
    for (kind, name, _), value in facts.constants.items():
        change_parameter(entry, name, derived(name, "given"))
        entry.entry[:0] = copy(name, Value(kind, str(value)))
    return module
