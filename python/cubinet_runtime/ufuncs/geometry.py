"""Broadcast shapes, and reduce a walk over several arrays to the integers that a kernel takes."""

from __future__ import annotations

import itertools
import math

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    Shape = tuple[int, ...]
    Axis = tuple[int, tuple[int, ...]]  # an extent, and the stride of each operand


def result_shapes(
    function: str,
    names: Sequence[str],
    cores: Sequence[Sequence[str]],
    shapes: Sequence[Shape | None],
    inputs: int,
) -> tuple[Shape, list[Shape]]:
    """The shape that the calls cover, and that of each output. An absent one is None in `shapes`.

    Extents are only compared, so they may be a framework's symbols.
    """
    sizes: dict[str, tuple[int, str]] = {}  # each with the argument that it comes from
    outer: list[tuple[int, int]] = []  # from the last axis back, with that argument's position
    for position, (name, core, shape) in enumerate(zip(names, cores, shapes, strict=True)):
        if shape is None:
            continue
        subject = f"{function}(): argument '{name}' has shape {{}}".format
        rank = len(shape) - len(core)
        if rank < 0:
            raise ValueError(f"{subject(shape)}, but it needs the axes ({', '.join(core)}).")
        for word, size in zip(core, shape[rank:], strict=True):
            wanted, source = sizes.setdefault(word, (size, name))
            if size != wanted:
                raise ValueError(f"{subject(shape)}, but {word} is {wanted} in '{source}'.")
        for axis, size in enumerate(reversed(shape[:rank])):
            if axis == len(outer):
                outer.append((size, position))
            elif outer[axis][0] == 1:
                outer[axis] = size, position
            elif size != 1 and size != outer[axis][0]:
                other = outer[axis][1]
                raise ValueError(
                    f"{subject(shape)}, which does not broadcast with the shape {shapes[other]} "
                    f"of '{names[other]}'."
                )
    batch = tuple(size for size, _ in reversed(outer))
    results = [(*batch, *(sizes[word][0] for word in core)) for core in cores[inputs:]]
    for name, shape, result in zip(names[inputs:], shapes[inputs:], results, strict=True):
        if shape is not None and shape != result:
            raise ValueError(
                f"{function}(): argument '{name}' has shape {shape}, but its result has {result}."
            )
    return batch, results


def broadcast_strides(shape: Shape, strides: Shape, rank: int) -> Shape:
    """With `rank` axes, and 0 on each that repeats an element."""
    own = (0 if extent == 1 else stride for extent, stride in zip(shape, strides, strict=True))
    return (*[0] * (rank - len(shape)), *own)


def merged(shape: Shape, strides: Sequence[Shape], leader: int) -> list[Axis]:
    """The fewest axes that reach the same elements, from the one that `leader` has innermost."""
    axes = [axis for axis in zip(shape, zip(*strides, strict=True), strict=True) if axis[0] != 1]
    found: list[Axis] = []
    for extent, steps in sorted(axes, key=lambda axis: abs(axis[1][leader])):
        if found and steps == tuple(step * found[-1][0] for step in found[-1][1]):
            found[-1] = extent * found[-1][0], found[-1][1]
        else:
            found.append((extent, steps))
    return found


def walks(axes: list[Axis], operands: int, rank: int) -> Iterator[Shape]:
    """What `_walk` in ufunc_kernels.py reads, for each launch. One covers at most `rank` axes."""
    inner, outer = axes[:rank], axes[rank:]
    extents, steps = zip(*inner, *[(1, (0,) * operands)] * (rank - len(inner)), strict=True)
    for index in itertools.product(*(range(extent) for extent, _ in outer)):
        words = [math.prod(extents), len(inner), *extents]
        for operand, strides in enumerate(zip(*steps, strict=True)):
            offset = sum(at * axis[1][operand] for at, axis in zip(index, outer, strict=True))
            words += offset, *strides
        yield tuple(words)
