"""Word what the checker of native/check/ has found."""

import json
import math
from typing import Any, NamedTuple

from ..errors import CheckError

Triple = tuple[int, ...]

_ACTIONS = {
    "index": "in",
    "raise": "in",
    "read": "read by",
    "write": "written by",
    "atomic": "changed atomically by",
    "barrier": "waiting at a barrier:",
    "grid": "waiting at a grid sync:",
    "syncwarp": "in syncwarp:",
    "shuffle": "in a shuffle:",
    "vote": "in a vote:",
    "match": "in a match:",
    "spin": "in a loop:",
    "use": "used by",
    "exit": "ended without reaching it:",
}
_KINDS = {"overrun": "bounds", "own_mask": "mask"}  # as `CheckError.kind` has them
_EXCUSE = "If that is meant, put `# cubinet: ignore[{}]` on the line, or on the kernel's `def`."


class Evidence(NamedTuple):
    """What host.c hands over."""

    kind: str
    source: str  # JSON: `Source` in the tool's _model/checks.py
    accesses: list[tuple[str, int, int, int]]  # an action, a site, a rank and a block's position
    address: int
    numbers: list[int]
    axes: list[list[int]]  # index and extent
    arguments: list[tuple[list[int], int, int, list[int], list[int]]]  # a place, then an `_Array`
    declared: list[tuple[int, int]]  # the site and the address of shared and local arrays
    grid: Triple
    block: Triple
    dynamic_shared: int


class _Array(NamedTuple):
    name: str | None
    address: int
    itemsize: int
    shape: list[int]
    strides: list[int]
    dynamic: bool = False

    def index_of(self, address: int) -> Triple | None:
        """That of the element which holds the byte at `address`."""
        axes = sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))
        rest, index = address - self.address, [0] * len(axes)
        rest -= sum(min(0, self.strides[axis]) * (self.shape[axis] - 1) for axis in axes)
        for axis in axes:
            extent, stride = self.shape[axis], self.strides[axis]
            steps = min(max(rest, 0) // abs(stride), extent - 1) if stride else 0
            rest -= steps * abs(stride)
            index[axis] = extent - 1 - steps if stride < 0 else steps
        return tuple(index) if 0 <= rest < self.itemsize and all(self.shape) else None


def error_of(fields: tuple[Any, ...]) -> CheckError:
    return _Report(Evidence(*fields)).error()


class _Report:
    def __init__(self, found: Evidence) -> None:
        self._found = found
        self._source = json.loads(found.source)
        self._details: dict[str, Any] = {}

    def error(self) -> CheckError:
        found, kernel = self._found, self._source["kernel"]
        kind = _KINDS.get(found.kind, found.kind)
        lines = [f"{kernel}(): {getattr(self, f'_{found.kind}')()}"]
        accesses = []
        for action, site, rank, position in found.accesses:
            thread, block = _unravel(rank, found.block), _unravel(position, found.grid)
            frames = [] if action == "exit" else self._frames(site)
            stack = [tuple(place) for frame in frames for place in frame["places"]]
            accesses.append({"action": action, "thread": thread, "block": block, "stack": stack})
            lines.append(f"  {_ACTIONS[action]} thread {thread} of block {block}")
            for depth, (file, line, function, text) in enumerate(stack):
                lines.append(f"    {'called from' if depth else 'at'} {file}:{line}, in {function}")
                lines += [f"      {text}"] if text else []
        exits = any(access["action"] == "exit" for access in accesses)
        if kind == "race" or (exits and found.accesses[0][0] == "barrier"):
            lines.append(_EXCUSE.format(kind))
        error = CheckError("\n".join(map(_printable, lines)))
        vars(error).update(self._details, kind=kind, kernel=kernel, accesses=accesses)
        return error

    def _frames(self, site: int) -> list[Any]:
        frames = []
        while site >= 0:
            site, frame = self._source["sites"][site]
            frames += [self._source["frames"][frame]] if frame >= 0 else []
        return frames

    def _arrays(self) -> list[_Array]:
        arrays = []
        for (position, *members), *layout in self._found.arguments:
            names = self._source["arguments"]
            name = names[min(position, len(names) - 1)] + "".join(f"[{i}]" for i in members)
            arrays.append(_Array(name, *layout))  # type: ignore[arg-type]
        for site, address in self._found.declared:
            frame = self._frames(site)[0]
            itemsize, dynamic = frame["itemsize"], min(frame["shape"]) <= 0
            shape = [self._found.dynamic_shared // itemsize] if dynamic else frame["shape"]
            strides = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            arrays.append(_Array(frame.get("array"), address, itemsize, shape, strides, dynamic))
        return arrays

    def _names(self) -> list[str | None]:
        """What the first access calls its array, and then what its callers pass first."""
        return [frame.get("array") for frame in self._frames(self._found.accesses[0][1])]

    def _holder(self, *, or_end: bool = False) -> _Array | None:
        """The argument, shared or local array that has the address. Several may overlap."""
        address, arrays, names = self._found.address, self._arrays(), self._names()
        holders = [each for each in arrays if each.index_of(address) is not None]
        if or_end:  # as an empty array or view has it
            holders += [each for each in arrays if each.address == address and not all(each.shape)]
            end = self._found.dynamic_shared
            holders += [
                each for each in arrays if each.dynamic and 0 <= address - each.address <= end
            ]
        named = (each for name in names for each in holders if each.name == name)
        return next(named, next(iter(holders), None))

    def _element(self) -> str:
        own, holder = next(iter(self._names()), None), self._holder()
        if holder is None:
            self._details["array"] = own
            return _quoted(own)
        index, shape = holder.index_of(self._found.address), tuple(holder.shape)
        self._details |= {"array": holder.name or own, "index": index, "shape": shape}
        alias = f" (here {own!r})" if own and holder.name and own != holder.name else ""
        element = f" at index {index} of shape {shape}" if shape else ""
        return f"{_quoted(holder.name or own)}{alias}{element}"

    def _bounds(self) -> str:
        (sliced, unsigned), axes = self._found.numbers, list(enumerate(self._found.axes))
        # An unsigned index is shown as signed too, since a huge one has come from below zero.
        index = tuple(None if sliced >> axis & 1 else value for axis, (value, _) in axes)
        shape = tuple(extent for _, (_, extent) in axes)
        axis = next(
            axis
            for axis, (value, extent) in axes
            if not sliced >> axis & 1
            and not (0 if unsigned >> axis & 1 else -extent) <= value < extent
        )
        own, holder = next(iter(self._names()), None), self._holder(or_end=True)
        whole = holder and holder.name
        self._details |= {"array": own or whole, "index": index, "shape": shape}
        text = str(index).replace("None", ":")
        problem = f"index {text} is outside axis {axis} of {_quoted(own or whole)}"
        problem += f" (part or all of {whole!r})" if own and whole and own != whole else ""
        problem += f", whose shape is {shape}."
        if unsigned >> axis & 1 and self._found.axes[axis][0] < 0:
            problem += " This index is unsigned, so it does not count from the end."
        if holder and holder.dynamic:
            problem += (
                f" The launch gave {self._found.dynamic_shared} bytes of dynamic shared memory."
            )
        return problem

    def _overrun(self) -> str:
        return (
            f"an access of {self._found.numbers[0]} bytes goes past the end of {self._element()}."
        )

    def _race(self) -> str:
        return f"data race on {self._element()}. Nothing orders these two accesses:"

    def _unwritten(self) -> str:
        return f"read of {self._element()}, which nothing has written."

    def _misaligned(self) -> str:
        needed = self._found.numbers[0]
        return (
            f"misaligned access to {self._element()}. A GPU needs an address that is a multiple of "
            f"{needed}, and this one is {self._found.address % needed} more than that."
        )

    def _barrier(self) -> str:
        whole = "grid" if self._found.accesses[0][0] == "grid" else "block"
        return f"only part of the {whole} reaches a barrier."

    def _hang(self) -> str:
        return "a loop waits for memory to change, but no thread can still change it."

    def _own_mask(self) -> str:
        mask, lane = self._found.numbers[0], self._found.accesses[0][2] % 32
        return f"the mask {mask:#010x} of a warp operation lacks its own lane, {lane}."

    def _mask(self) -> str:
        (own, other), (action, _, rank, _) = self._found.numbers, self._found.accesses[1]
        in_warp = action not in ("barrier", "grid") and own != other
        return (
            f"the mask {own:#010x} of a warp operation names lane {rank % 32}, which "
            f"{f'gives the mask {other:#010x}' if in_warp else 'never takes part in it'}."
        )

    def _shuffle(self) -> str:
        return (
            f"a shuffle reads lane {self._found.numbers[0]}, which takes no part in it, and the "
            "undefined value is used."
        )

    def _raise(self) -> str:
        error = self._source["errors"][self._found.numbers[0]]
        return f"{error} is raised. Without debug=True, a GPU would end the thread in silence."


def _unravel(position: int, size: Triple) -> Triple:
    return position % size[0], position // size[0] % size[1], position // size[0] // size[1]


def _quoted(name: str | None) -> str:
    return repr(name) if name else "an array"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
