"""Seeded kernels whose threads are independent, in one to three dimensions, and odd launches.

Every thread leaves a trace of all that it saw, so a thread too many or too few changes the result.
"""

import itertools
import random

import numpy as np

PRELUDE = """
from numba import cuda, float32, int32, int64

@cuda.jit(device=True)
def mixed(a, b):
    if a > b:
        return a - 2 * b
    for step in range(abs(a) % 3):
        b += step * a
        if b % 7 == 0:
            return b
    return b ^ 5

@cuda.jit(device=True)
def bump(array, place, value):
    array[place] += value
"""
ITEMS = {"u1": "uint8", "i2": "int16", "f4": "float32", "i8": "int64"}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.rank = 1 + seed % 3
        self.item = list(ITEMS)[seed % len(ITEMS)]
        self.axes = self.random.sample("xyz"[: self.rank], self.rank)  # in the arrays' order
        self.own = ", ".join(self.axes)
        self.names = (f"k{number}" for number in itertools.count())
        self.sees_blocks = self.random.random() < 0.3
        layout = ", ".join([":"] * (self.rank - 1) + [self.pick([":", "::1"])])
        array = f"{self.item}[{layout}]"
        self.lines = [
            f'@cuda.jit("({array}, {array}, i8[{layout}], i8[::1], i8[::1], i8)")',
            f"def kernel{seed}(a, out, trace, table, counts, p):",
        ]
        self.start()
        self.emit(1, "u, v, f = p, int64(1), float32(0.5)", "held = cuda.local.array(3, int64)")
        self.emit(1, "held[0] = held[1] = held[2] = 0")
        for _ in range(2):
            self.compound(1, [])
        self.emit(
            1,
            f"out[{self.own}] += a[{self.own}] + (u & 15)",
            f"trace[{self.own}] += 1 + 2 * (u + 3 * v + int64(f * 64) + held[u % 3])",
        )

    def emit(self, level, *lines):
        self.lines += ("    " * level + line for line in lines)

    def start(self):
        by_hand = [
            self.pick(
                [
                    f"{a} = cuda.blockIdx.{a} * cuda.blockDim.{a} + cuda.threadIdx.{a}",
                    f"{a} = cuda.threadIdx.{a} + 1 + cuda.blockDim.{a} * cuda.blockIdx.{a} - 1",
                ]
            )
            for a in sorted(self.axes)
        ]
        self.emit(
            1, *self.pick([by_hand, [f"{', '.join(sorted(self.axes))} = cuda.grid({self.rank})"]])
        )
        for position, axis in enumerate(self.axes):
            margin = self.pick(["", "", f" or {axis} < 1"])
            self.emit(1, f"if {axis} >= out.shape[{position}]{margin}:", "    return")

    def neighbour(self, counters):
        """An element of `a`. An index of -1 wraps around."""
        indices = [
            self.pick(
                [axis] * 3
                + [f"{axis} - 1", f"({axis} + 1) % a.shape[{n}]"]
                + [f"{counter} % a.shape[{n}]" for counter in counters]
            )
            for n, axis in enumerate(self.axes)
        ]
        return f"a[{', '.join(indices)}]"

    def value(self, counters, depth=1):
        axis = self.pick(self.axes)
        launch = [f"cuda.gridDim.{axis}", f"cuda.blockDim.{axis}"]
        launch += [f"cuda.threadIdx.{axis}", f"cuda.blockIdx.{axis}"] * 2 * self.sees_blocks
        atoms = [self.axes, ["u", "v", "p"], counters or ["p"], launch]
        left = self.pick([*self.pick(atoms), f"int64({self.neighbour(counters)})"])
        if not depth:
            return f"int64({left})"
        right = self.value(counters, depth - 1)
        forms = ["({} + {})", "({} * 3 - {})", "mixed(int64({}), {})", "min({}, {})"]
        return self.pick([*forms, "table[({} + {}) % len(table)]"]).format(left, right)

    def test(self, counters):
        axis, other = self.pick(self.axes), self.pick([*counters, *self.axes, "p", "5"])
        return self.pick(
            [
                f"{axis} {self.pick(['<', '!=', '>='])} {other}",
                f"0 < {axis} + {other} < 9",
                f"{self.value(counters, 0)} % 3 == 0",
                f"{self.neighbour(counters)} > 4 and {axis} > 2",
                "p > 2",
            ]
        )

    def simple(self, level, counters):
        value = self.value(counters)
        leaves = ["return", *(["break", "continue"] * 2 if counters else [])]
        lines = self.pick(
            [
                [f"{self.pick('uv')} += {value}"],
                [f"u = {value}"],
                [f"f = f * float32(0.5) + float32({self.neighbour(counters)})"],
                [f"out[{self.own}] += {self.neighbour(counters)}"],
                [f"bump(trace, ({self.own},), {value})"],
                [f"held[{value} % 3] += v"],
                [f"cuda.atomic.add(counts, {value} % len(counts), 1)"],
                [f"if {self.test(counters)}:", f"    {self.pick(leaves)}"],
            ]
        )
        self.emit(level, *lines)

    def compound(self, level, counters):
        if level > 2 or (level > 1 and self.random.random() < 0.6):
            self.simple(level, counters)
        elif self.random.random() < 0.4:
            self.emit(level, f"if {self.test(counters)}:")
            self.compound(level + 1, counters)
            self.emit(level, "else:")
            self.simple(level + 1, counters)
        else:
            name, axis = next(self.names), self.pick(self.axes)
            bound = self.pick(["p", "p", "3", "len(table)", f"{axis} % 4", f"{axis}, 7", "u % 3"])
            counted = [f"{name} = int64(0)", f"for {name} in range({bound}):"]
            by_hand = [f"{name} = int64({axis})", f"while {name} < p + 4:", f"    {name} += 2"]
            self.emit(level, *self.pick([counted, counted, by_hand]))
            for _ in range(2):
                self.compound(level + 1, [*counters, name])
            self.emit(level, *self.pick([[], [f"v += {name}"]]))


def source(seeds):
    return "\n\n".join([PRELUDE, *("\n".join(Writer(seed).lines) for seed in seeds)]) + "\n"


def aligned(values, offset=0):
    """A copy that starts `offset` elements after a multiple of 64 bytes."""
    room = np.empty(values.size + offset + 64, values.dtype)
    start = -room.ctypes.data % 64 // room.itemsize + offset
    copy = room[start : start + values.size].reshape(values.shape)
    copy[...] = values
    return copy


class Launch:
    """Odd blocks, and grids that cover more or less than the arrays."""

    def __init__(self, writer, seed):
        pick, numbers = random.Random(seed).choice, np.random.default_rng(seed)
        sizes = {1: [1, 37, 64, 131], 2: [1, 5, 16, 19, 32], 3: [1, 3, 8, 16]}[writer.rank]
        extents = {axis: pick(sizes) for axis in sorted(writer.axes)}
        self.block = tuple(pick([1, 2, 3, 7, 8]) for _ in extents)
        self.grid = tuple(
            max(1, -(-extent // threads) + pick([0, 0, 0, 1, -1]))
            for extent, threads in zip(extents.values(), self.block, strict=True)
        )
        shape = [extents[axis] for axis in writer.axes]
        self.arrays = [numbers.integers(0, 9, shape).astype(writer.item) for _ in "ab"]
        self.arrays += (
            np.zeros(shape, "i8"),
            numbers.integers(-9, 9, pick([1, 5])),
            np.zeros(4, "i8"),
        )
        self.offset, self.p = pick([0, 0, 0, 1]), pick(range(6))

    def run(self, kernel, xp=np):
        arrays = [
            aligned(each, self.offset) if xp is np else xp.array(each) for each in self.arrays
        ]
        kernel[self.grid, self.block](*arrays, self.p)
        return [each.tobytes() for each in arrays]
