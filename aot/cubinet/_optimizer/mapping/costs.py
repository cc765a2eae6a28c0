"""Costs, in cycles of one multiprocessor for 32 asked threads. See docs/concepts/rewrites.md.

The time is a soft maximum of what five resources need: instruction issue, the first-level cache,
the second-level cache, device memory, and enough warps in flight to hide its latency. The constants
are those of an H100, and only ratios of the results are used.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..._ir import editing, folding, polynomials, types
from ..._ir.module import Instruction
from . import obstacles, widening
from .body import Access, Body
from .divergence import Divergence
from .flattening import THREAD
from .layout import Layout
from .profile import Profile, Slopes

WARP, MOST_WARPS = 32, 64  # the second is for one multiprocessor
_SECTOR, _BURST, _LINE = 32, 64, 128  # bytes; a burst is the least that is worth a transfer
_ISSUE = 4  # instructions in a cycle
_MEMORY_RATE, _CACHE_RATE = 16, 24  # bytes in a cycle, from device memory and the second level
_MEMORY_LATENCY, _CACHE_LATENCY, _LIFE = 700, 250, 700  # cycles; the last starts and ends a warp
_CACHE = 160_000  # bytes of the first level that hold rows from one round of a loop to the next
_START = 165  # cycles between one block's start and the next
_MOST_BLOCKS = 32  # resident in a multiprocessor
_ATOMIC = 32  # cycles for a warp
_UNROLLING = 4  # rounds of a loop whose loads are in flight together
_SOFTNESS = 3
_EXTENTS = {1: 2**20, 2: 2048, 3: 256}  # typical of a launch with that many axes
_FREE = ("phi", "alloca", "bitcast", "sext", "zext", "trunc", "extractvalue", "insertvalue", "ret")
_CONVERSIONS = ("fpext", "fptrunc", "sitofp", "uitofp", "fptosi", "fptoui")
_QUICK_CALLS = (
    "fabs",
    "min",
    "max",
    "fma",
    "mul",
    "floor",
    "ceil",
    "copysign",
    "isnan",
    "isinf",
    "half",
)


@dataclass(frozen=True)
class Scenario:
    """One guess at what the build cannot know."""

    rounds: int  # of a loop
    line_cost: float  # cycles for each cache line of an access: 1 if rows are 2**n bytes apart
    scatter: float  # elements between the indices that neighbours read from memory: 1 if sorted


SCENARIOS = Scenario(4, 1.0, 1), Scenario(64, 0.5, 1e7), Scenario(64, 1.0, 1e7)


@dataclass(frozen=True)
class Request:
    """A load or store instruction of a real thread."""

    access: Access  # the one that it is made for, or the first of them
    size: int
    count: float  # how often it is executed


@dataclass(frozen=True)
class Demand:
    """What a real thread needs, whatever its block."""

    requests: list[Request]
    instructions: float
    cycles: float  # that it lives, if nothing else runs
    registers: int
    edges: tuple[int, ...]  # for each axis, the tests at which joined threads may start again


def resident_warps(registers: int) -> int:
    return min(MOST_WARPS, 2048 // (-(-max(registers, 1) // 8) * 8))


class Model:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._profiles = {n.rounds: Profile(body, n.rounds, n.scatter) for n in SCENARIOS}
        self._divergences: dict[frozenset[int], Divergence] = {}
        self._demands: dict[object, Demand] = {}
        self._merged: dict[object, list[tuple[Access, int]]] = {}
        self._slopes = {
            (rounds, id(each)): profile.slopes(each.address)
            for rounds, profile in self._profiles.items()
            for each in profile.accesses
        }

    def divergence(self, layout: Layout) -> Divergence:
        if layout.joined not in self._divergences:
            self._divergences[layout.joined] = Divergence(self._body, layout.joined)
        return self._divergences[layout.joined]

    def spread(self, axis: int) -> float:
        """How many bytes apart neighbours along an axis work, in the geometric mean."""
        steps = [abs(each.get(THREAD[axis], 0)) for each in self._slopes.values()]
        return math.exp(sum(math.log1p(step) for step in steps) / max(1, len(steps)))

    def is_wider(self, layout: Layout) -> bool:
        """Whether the layout has any wide access that the kernel had not."""
        own = self.demand(layout, SCENARIOS[0]).requests
        return layout.wide and any(each.size > each.access.size for each in own)

    def times(self, layout: Layout, warps: float | None = None) -> list[float]:
        """One for each scenario. `warps` overrides the estimate of how many are resident."""
        return [self._time(layout, each, warps) for each in SCENARIOS]

    def demand(self, layout: Layout, scenario: Scenario) -> Demand:
        along = layout.order[0] if layout.order[0] in layout.joined else None
        key = along, layout.work, layout.wide
        if (key, scenario.rounds) not in self._demands:
            profile, divergence = self._profiles[scenario.rounds], self.divergence(layout)
            if key not in self._merged:
                self._merged[key] = list(_merged(profile, layout, divergence))
            self._demands[key, scenario.rounds] = _demand(
                profile, layout, divergence, self._merged[key]
            )
        return self._demands[key, scenario.rounds]

    def _time(self, layout: Layout, scenario: Scenario, warps: float | None) -> float:
        demand, profile = self.demand(layout, scenario), self._profiles[scenario.rounds]
        in_block = math.prod(layout.block) / WARP
        warps = warps or min(resident_warps(demand.registers), _MOST_BLOCKS * in_block)
        warp, room = [1, 1, 1], WARP
        for axis in layout.order:
            warp[axis] = min(room, layout.block[axis])
            room //= warp[axis]

        first_level = second_level = 0.0
        for request in demand.requests:
            slopes = self._slopes[scenario.rounds, id(request.access)]
            steps = ((slopes.get(THREAD[a], 0) * layout.thread_step(a), warp[a]) for a in range(3))
            rows, span = _footprint(steps, request.size, _LINE)
            lines = math.ceil(span / _LINE) * max(1, rows * scenario.line_cost)
            first_level += request.count * max(lines, rows * span / _LINE, request.size / 8)
            if request.access.kind == "store":  # each goes on to the second level at once
                second_level += request.count * rows * max(span, _BURST)
            elif request.access.kind == "atomic":
                second_level += request.count * _ATOMIC * _CACHE_RATE

        # A block fetches each sector once. What other blocks need too comes from the second level.
        tile = [block * work for block, work in zip(layout.block, layout.work, strict=True)]
        streams = {}
        for access in profile.accesses:
            slopes = self._slopes[scenario.rounds, id(access)]
            streams[access.kind, access.roots, frozenset(slopes.items())] = access, slopes
        held = again = 0.0
        fetched: dict[object, float] = {}  # loops over one neighbourhood fetch it only once
        for access, slopes in streams.values():
            moves = [(slopes.get(THREAD[axis], 0), tile[axis]) for axis in range(3)]
            if any(abs(slopes.get(n.header, 0)) < _SECTOR for n in profile.repeating(access)):
                rows, span = _footprint(moves, access.size, _SECTOR)
                sectors = rows * max(span, _SECTOR) * WARP / math.prod(layout.block)
                held += 2 * sectors * warps
                again += sectors * profile.frequency(access.block)
            loops = (loop.header for loop in profile.repeating(access))
            moves += ((slopes.get(header, 0), profile.rounds[header]) for header in loops)
            rows, span = _footprint(moves, access.size, _SECTOR)
            rows_per_warp = rows * WARP / math.prod(layout.block)
            second_level += rows_per_warp * max(span, _SECTOR) * (access.kind == "load")
            if _streams(self._body, slopes):
                place = access.kind, access.roots, *(slopes.get(name) for name in THREAD)
                fetched[place] = max(fetched.get(place, 0), rows_per_warp * max(span, _BURST))
        second_level += again * max(0, 1 - _CACHE / (held or 1))

        needs = (
            demand.instructions / _ISSUE,
            first_level,
            second_level / _CACHE_RATE,
            sum(fetched.values()) / _MEMORY_RATE,
            max(demand.cycles / warps, _START / in_block),
        )
        time: float = sum(each**_SOFTNESS for each in needs) ** (1 / _SOFTNESS) / layout.factor
        if layout.joined:
            extent = _EXTENTS[len(self._body.axes)]
            ragged = sum(n * warp[a] * layout.work[a] / extent for a, n in enumerate(demand.edges))
            alone = replace(layout, work=(1, 1, 1), wide=False)
            time += min(ragged, 1) * self._time(alone, scenario, warps) * (1 + layout.wide)
        return time


def _footprint(moves: Iterable[tuple[float, int]], size: int, unit: int) -> tuple[int, float]:
    """How many separate rows some steps touch, each step so often, and the bytes of each row."""
    rows, span = 1, float(size)
    for step, count in sorted((abs(step), count) for step, count in moves):
        if step <= span or step < unit:
            span += step * (count - 1)
        else:
            rows *= count
    return rows, span


def _streams(body: Body, slopes: Slopes) -> bool:
    """Whether no other block needs the same elements, so that they come from device memory."""
    return all(slopes.get(THREAD[axis]) for axis in body.axes)


def _serial_blocks(divergence: Divergence) -> set[str]:
    """Those that the joined threads mostly run one after another."""
    forks = (f for f in divergence.forks.values() if f.kind == "apart" or not f.positional)
    return {label for fork in forks for label in fork.region}


def _merged(
    profile: Profile, layout: Layout, divergence: Divergence
) -> Iterator[tuple[Access, int]]:
    """The access and the size of each instruction that is left when equal addresses are shared."""
    body, serial = profile.body, _serial_blocks(divergence)
    groups: dict[object, tuple[Access, polynomials.Polynomial, set[int]]] = {}
    for access in profile.accesses:
        if access.block in serial or access.kind == "atomic":
            yield from [(access, access.size)] * layout.factor
            continue
        varying = [name for name in polynomials.atoms(access.address) if divergence.axes_of(name)]
        for lane in layout.lanes(divergence.axes_to_repeat(access.at)):
            new = {
                name: polynomials.atom(
                    f"{name}{[lane[a] for a in sorted(divergence.axes_of(name))]}"
                )
                for name in varying
            }
            for axis in layout.joined:
                start = polynomials.number(lane[axis] * layout.lane_step(axis))
                new[THREAD[axis]] = start | {(THREAD[axis],): layout.thread_step(axis)}
            address = polynomials.substituted(access.address, new)
            offset = address.pop((), 0)
            key = access.block, access.kind, access.type, frozenset(address.items())
            groups.setdefault(key, (access, address, set()))[2].add(offset)
    aligned = {each.name for each in body.function.parameters if "align" in each.attributes}
    for access, address, offsets in groups.values():
        left = len(offsets)
        if layout.wide or access.roots <= aligned:
            for _, size, _ in widening.chunks(body, access, address, offsets):
                left -= size // access.size
                yield access, size
        yield from [(access, access.size)] * left


def _demand(
    profile: Profile, layout: Layout, divergence: Divergence, merged: list[tuple[Access, int]]
) -> Demand:
    body, serial = profile.body, _serial_blocks(divergence)

    def copies(axes: Iterable[int], label: str) -> int:
        return layout.factor if label in serial else math.prod(layout.work[a] for a in axes)

    requests = [
        Request(
            access, size, math.prod(profile.rounds[n.header] for n in profile.repeating(access))
        )
        for access, size in merged
    ]
    instructions = 8 + layout.factor + sum(each.count for each in requests)
    cycles, most = float(_LIFE), 0.0
    for label in profile.blocks:
        block, loops = body.function.blocks[label], profile.loops_around(label)
        work = sum(
            _weight(at)
            * copies(divergence.axes_to_repeat(at), label)
            / (2 * _UNROLLING if loops and _is_bookkeeping(body, at) else 1)
            for at in block
        )
        instructions += work * profile.frequency(label)

        turns = layout.factor if label in serial else 1
        loads = [r for r in requests if r.access.block == label and r.access.kind == "load"]
        if loads:
            far = any(_streams(body, profile.slopes(each.access.address)) for each in loads)
            wait = _trips(profile, label) * (_MEMORY_LATENCY if far else _CACHE_LATENCY)
            often = max(each.count for each in loads)
            overlap = min(often, _UNROLLING) if work < 64 * turns else 1
            cycles += wait * often / overlap * turns

        words = sum(max(1, each.size // 4) for each in loads) / turns
        for loop in loops:
            header = body.function.blocks[loop.header]
            for at in header[: editing.phi_count(header)]:
                size = types.layout(at.type, body.module.types)[0]
                words += max(1, size // 4) * copies(divergence.axes_of(at.result), "")
        most = max(most, words + 2 * len(loads) * bool(loops and label not in serial))

    edges = [0, 0, 0]
    for label, fork in divergence.forks.items():
        test = divergence.function.blocks[label][-1].operands[0].name
        for axis in (
            divergence.axes_of(test) if fork.kind == "restart" and label in profile.blocks else ()
        ):
            edges[axis] += 1
    if layout.wide:  # a row is then a whole number of real threads long
        edges[layout.order[0]] = max(0, edges[layout.order[0]] - 1)
    return Demand(requests, instructions, cycles, round(20 + most), tuple(edges))


def _trips(profile: Profile, label: str) -> int:
    """How often a block waits for memory: again for each load that needs an earlier access."""
    body, trips = profile.body, 1
    earlier: list[Access] = []
    for access in (each for each in profile.accesses if each.block == label):
        if access.kind == "load" and any(
            body.may_alias(access, each)
            if each.kind != "load"
            else body.leads_to(each.at.result, access.pointer.name)
            for each in earlier
        ):
            trips, earlier = trips + 1, []
        earlier.append(access)
    return trips


def _is_bookkeeping(body: Body, at: Instruction) -> bool:
    """Whether it only counts a loop's rounds, which NVVM then does once for several."""
    return at.opcode in ("add", "sub", "icmp", "br") and not body.axes_of(at.locals)


def _weight(at: Instruction) -> float:
    """Issue slots. Loads and stores are counted apart, and NVVM simplifies much of an address."""
    double = 2 if at.type == "double" else 1
    if at.opcode in _FREE or at.opcode in ("load", "store") or at.callee == "@llvm.assume":
        return 0
    if at.opcode == "br":
        return 0.5 * (len(at.operands) > 1)
    if at.opcode in folding.DIVISIONS:
        return 4 if at.operands[1].integer is not None else 20
    if at.opcode in _CONVERSIONS and "double" in (at.type, at.operands[0].type):
        return 8
    if at.opcode in ("fdiv", "frem"):
        return 10 * double
    if at.opcode == "call":
        quick = at.assembly or obstacles.is_shim(at) or any(w in at.callee for w in _QUICK_CALLS)
        return double * (1 if quick else 10 if "sqrt" in at.callee else 25)
    if at.opcode in ("fmul", "fadd", "fsub"):
        return 0.75 * double  # some are fused
    return 0.5 if at.opcode in ("add", "sub", "mul", "getelementptr") else 1
