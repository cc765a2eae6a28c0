"""Whether a kernel's threads leave one another's elements alone.

CUDA promises no order among threads without a barrier, but the threads of a warp do run in step,
and some kernels rely on that unawares:

    if i < 16: a[i] += a[i + 16]
    if i < 8:  a[i] += a[i + 8]

So wherever an array is written, all other accesses to it must look like the same thread's.
"""

from collections import Counter
from collections.abc import Sequence

from ..._ir import cfg, polynomials
from .body import Access, Body
from .flattening import BLOCK_INDEX, THREAD
from .obstacles import Obstacle


def check(body: Body, names: Sequence[str]) -> None:
    """Raise `Obstacle` unless the threads are independent. `names` are the arguments'."""
    for access in body.accesses:
        if access.kind == "atomic" and access.at.result in body.users:
            raise Obstacle(
                "it uses the result of an atomic, so its threads may wait for one another"
            )
    distinct = {(a.kind, a.roots, frozenset(a.address.items())): a for a in body.accesses}.values()
    for write in (each for each in distinct if each.kind != "load"):
        for other in distinct:
            if (
                other is write
                or not other.roots & write.roots
                or other.kind == write.kind == "atomic"
            ):
                continue
            if not _is_own(body, write, other):
                argument = body.argument_at(min(other.roots & write.roots))
                name = repr(names[argument.place[0]]) if argument else "an array"
                raise Obstacle(
                    f"one thread may use an element of {name} that another writes. "
                    "Where the two can be separate arrays, make them so"
                )


def _is_own(body: Body, write: Access, other: Access) -> bool:
    """Whether `other` keeps to the part of the array in which its thread makes `write`."""
    distance = polynomials.added(other.address, write.address, -1)
    if body.axes_of(polynomials.atoms(distance)) or (
        distance and len(write.roots | other.roots) > 1
    ):
        return False
    moving = [name for name in polynomials.atoms(write.address) if body.axes_of([name])]
    kinds = {write.kind, other.kind}
    if kinds != {"store"}:
        # Otherwise several threads share the element, or may do so.
        if len(body.axes_of(name for name in moving if name not in BLOCK_INDEX)) < len(body.axes):
            return False
        if "atomic" in kinds and not set(moving) <= set(THREAD):
            return False

    argument = body.argument_at(min(write.roots))
    extents = {each.name for each in argument.parts("extent")} if argument else set()
    for term, step in write.address.items():
        if not set(term) & set(moving):
            continue
        stride = Counter(name for name in term if name not in moving)
        for part, length in distance.items():
            # Whole strides lead to a neighbour's element, unless they go along an outer axis, or
            # are at least as many as there are threads, as in `if i < n: a[i + n] = a[i]`.
            whole = stride <= Counter(part) and abs(length) >= abs(step)
            if whole and extents.isdisjoint(factors := Counter(part) - stride):
                bounds = (_bounds(body, each.block, term) for each in (write, other))
                if set.intersection(*bounds).isdisjoint(factors):
                    return False
    return True


def _bounds(body: Body, label: str, term: polynomials.Term) -> set[str]:
    """The parameters that the coordinate in a term is known to be below, in a block."""
    nearest, found = cfg.dominators(body.function), set[str]()
    backward = cfg.predecessors(cfg.successors(body.function))
    while label in nearest:
        end = body.function.blocks[nearest[label]][-1]
        test = body.definitions.get(end.operands[0].name)
        if test and test.opcode == "icmp" and backward[label] == [nearest[label]]:
            left, right = (body.forms[each] for each in test.operands)
            below = test.flags == ("slt" if end.operands[1].name == label else "sge",)
            if below and any(left == polynomials.atom(name) for name in term if name in THREAD):
                names = (each.name for each in body.function.parameters)
                found.update(name for name in names if right == polynomials.atom(name))
        label = nearest[label]
    return found
