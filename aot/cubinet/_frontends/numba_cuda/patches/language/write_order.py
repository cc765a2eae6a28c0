"""An order in which to write an array so that no item of an overlapping input is lost first.

NumPy copies such an input, for which a kernel has no memory. But each item of the output reads at
most one other, which must be written after it. Mostly that holds from first to last, or from last
to first. Otherwise the items form trees that hang on cycles: the leaves are written first, and on
a cycle one result is held back until the others are done.

Numba compiles these functions into the kernel. Items are numbered in C order, and a `layout` is
the output's shape, its strides, its item size, and for each input its strides and its distance
from the output in bytes.
"""

from typing import Any

from numba.cuda.extending import register_jitable

# A state is a mode, an item, and what the mode counts. The mode says what to do with the item.
START, FORWARD, BACKWARD, TREES, CYCLE = range(5)  # compute and store it
HOLD, RELEASE, DONE, TANGLED = range(5, 9)  # compute it; store it; no more; no order exists

State = tuple[int, int, int]


@register_jitable  # type: ignore[untyped-decorator]
def _overwriter(layout: Any, source: int, item: int) -> int:
    """The item that is stored where `item` reads this input, or else `item` itself."""
    shape, strides, itemsize, inputs = layout
    steps, offset = inputs[source]
    rest = item
    for axis in range(len(shape) - 1, -1, -1):
        offset += rest % shape[axis] * steps[axis] - min(0, (shape[axis] - 1) * strides[axis])
        rest //= shape[axis]
    found, above = 0, 1 << 62
    for _ in range(len(shape)):  # from the widest stride down
        widest, extent, weight, passed = 0, 1, 0, 1
        for axis in range(len(shape) - 1, -1, -1):
            if shape[axis] > 1 and abs(widest) < abs(strides[axis]) < above:
                widest, extent, weight = strides[axis], shape[axis], passed
            passed *= shape[axis]
        above = abs(widest)
        if widest:
            index = offset // above
            if not 0 <= index < extent:
                return item
            offset -= index * above
            found += weight * (index if widest > 0 else extent - 1 - index)
    return found if 0 <= offset < itemsize else item


@register_jitable  # type: ignore[untyped-decorator]
def _following(layout: Any, item: int) -> int:
    for source in range(len(layout[3])):
        other: int = _overwriter(layout, source, item)
        if other != item:
            return other
    return item


@register_jitable  # type: ignore[untyped-decorator]
def _depth(layout: Any, item: int) -> int:
    """The steps from an item to its cycle, by Floyd's method."""
    slow = fast = item
    while True:
        slow = _following(layout, slow)
        fast = _following(layout, _following(layout, fast))
        if slow == fast:
            break
    steps = 0
    while item != slow:
        item, slow, steps = _following(layout, item), _following(layout, slow), steps + 1
    return steps


def advance(layout: Any, size: int, state: State) -> State:
    mode, item, count = state
    if mode == START:
        ahead = behind = several = False
        for each in range(size):
            read = each
            for source in range(len(layout[3])):
                other = _overwriter(layout, source, each)
                ahead, behind = ahead or other > each, behind or other < each
                if other != each:
                    several, read = several or (read != each and read != other), other
        if not (ahead and behind):
            mode, item = (BACKWARD, size) if behind else (FORWARD, -1)
        elif several:
            return TANGLED, 0, 0
        else:
            mode, item, count = TREES, -1, -1
    if mode in (FORWARD, BACKWARD):
        item += 1 if mode == FORWARD else -1
        return mode if 0 <= item < size else DONE, item, 0
    if mode in (HOLD, CYCLE):  # `count` is the item that is held
        item = _following(layout, item)
        return RELEASE if item == count else CYCLE, item, count
    # `count` is the depth that is being written. In a first round it is -1 less the deepest seen.
    count = count if mode == TREES else 0
    while True:
        item += 1
        if item == size:
            if count == 0:
                return DONE, 0, 0
            item, count = 0, abs(count) - 1
        depth = _depth(layout, item)
        if count < 0:
            count = min(count, -1 - depth)
        elif depth == count and count:
            return TREES, item, count
        elif depth == count:
            other = _following(layout, item)
            while other > item:
                other = _following(layout, other)
            if other == item:  # the first of its cycle
                return HOLD, item, item
