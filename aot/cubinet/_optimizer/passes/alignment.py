"""Aligned arrays, so that one wide access serves neighbouring elements or the parts of one.

The condition would send `x[1:]` to the general variant, so it is asked only where it can help.
"""

import re

from ..._model.manifest import Condition
from ..arguments import Argument
from ..code import LOCAL, Code, Edits, unquoted

WIDEST_ACCESS = 16

_ADDRESS = re.compile(rf"({LOCAL}) = getelementptr [^,]*, ptr ({LOCAL}), i64 (\S+)")
_EVEN = re.compile(rf"({LOCAL}) = (?:shl .*|mul .*[02468])$", re.MULTILINE)


def candidates(arrays: list[Argument], optimised: str) -> list[tuple[Argument, int]]:
    """Arrays with the alignment that would help, judged by the prover's copy of the code."""
    even = set(_EVEN.findall(optimised))
    addresses = _ADDRESS.findall(optimised)
    found = []
    for array in arrays:
        item = array.type["item"]
        own = [each for each in addresses if unquoted(each[1]) == unquoted(array.data)]
        groups = {address for address, _, index in own if index in even}
        if groups and (len(own) > 1 or any(base in groups for _, base, _ in addresses)):
            found.append((array, WIDEST_ACCESS))  # such as x[4 * i] and x[4 * i + 1]
        elif item["kind"] == "complex" and array.type["layout"] != "A":
            found.append((array, item["size"]))
    return [(array, size) for array, size in found if size > array.type["item"]["alignment"]]


def assume_aligned(code: Code, arrays: list[tuple[Argument, int]], edits: Edits) -> list[Condition]:
    for array, size in arrays:
        edits.replace_parameter(code.entry, array.data, f"align {size} {array.data}")
    return [{**array.condition("aligned"), "bytes": size} for array, size in arrays]
