"""Seeded kernels in which many threads walk along rows, make atomics, or read around a cell.

No two threads race, and every sum is exact or has a fixed order. So each kernel has one result,
which its unoptimised build gives.
"""

import random

import numpy as np

PRELUDE = """
import cubinet
from numba import complex64, cuda, float32, float64, int8, int16, int32, int64
from numba import uint8, uint16, uint32, uint64
from numba.cuda.types import float16

@cuda.jit(device=True)
def twice(value):
    return value + value

@cuda.jit(device=True)
def bump(array, index, value):
    cuda.atomic.add(array, index, value)

@cuda.jit(device=True)
def clamp(index, size):
    return max(0, min(index, size - 1))
"""

ELEMENTS = ["uint8", "int16", "float32", "float64", "complex64", "int32", "float16", "int64"]
BLOCKS = [1, 7, 32, 33, 64, 100, (5, 3), (16, 4), (3, 4, 5)]
THREAD = [
    "x, y, z = cuda.grid(3)",
    "i = (z * cuda.gridsize(2)[1] + y) * cuda.gridsize(1) + x",
]


class Kernel:
    """`text` defines the function `name`. `launch` gives its seeded shape and arguments."""

    def __init__(self, seed):
        self.name = f"{type(self).__name__.lower()}{seed}"
        self.seed, self.random = seed, random.Random(self.name)
        self.pick = self.random.choice
        self.declared = ""
        signature, parameters, body = self.write()
        head = [f'@cubinet.export("({signature})"{self.declared})', "@cuda.jit"]
        self.text = "\n".join([*head, f"def {self.name}({parameters}):", *indented(body)])

    def run(self, kernel, number, xp=np):
        """All memory after that launch."""
        pick = random.Random(number).choice
        numbers = np.random.default_rng(number).integers(0, 9, 40_000)
        memory = []

        def array(dtype, *shape, buffer=None):
            if buffer is None:
                memory.append(buffer := xp.asarray(np.roll(numbers, len(memory)).astype(dtype)))
            start = pick([0, 0, 0, 16, 1, 2, 3])
            return buffer[start : start + np.prod(shape)].reshape(shape)

        block, grid = pick(BLOCKS), pick([1, 2, 3, (2, 2)])
        kernel[grid, block](*self.arguments(pick, array, memory))
        return [each.tobytes() for each in memory]


def indented(lines):
    return [f"    {line}" for line in lines]


class Rows(Kernel):
    """The odd statement must keep its loop from being widened."""

    def write(self):
        pick = self.pick
        self.first = ELEMENTS[self.seed % len(ELEMENTS)]
        plain = self.first not in ("complex64", "float16")
        self.second = pick([self.first, "float32", "uint8"]) if plain else self.first
        cast, layout = self.first, pick(["::1", "::1", ":"])
        header = pick(
            ["for k in range(a.shape[1]):"] * 2
            + ["for k in range(1, n):", "for k, _ in enumerate(a[i]):"]
            + ["for k, _ in zip(range(n), b[i]):"]
        )
        usual = [
            ["total = total + a[i, k] * v[k]"],
            ["total = twice(a[i, k]) - total"],
            [f"a[i, k] = {cast}(b[i, k]) + v[k]"],
            ["a[i, k] += v[k]", "total = total + a[i, k]"],
            ["b[i, k] = twice(b[i, k])"],
            ["out[i] += a[i, k]"],
            ["if k % 3 == j:", "    a[i, k] = total", "total = total + a[i, k]", "a[i, k] += v[k]"],
        ]
        odd = [
            ["a[i, k] += a[i, k - 1]"],
            ["if k % 3 == 1:", "    a[i, k] = v[k]"],
            ["a[i, n // 2] += a[i, k]"],
            ["if k == 40 + i:", "    break"],
            ["if k % 5 == j:", "    continue"],
        ]
        statements = self.random.sample(usual, pick([1, 2]))
        if self.seed % 3 == 2:
            statements.insert(pick([0, 1]), pick(odd))
        loop = [header, *indented(line for lines in statements for line in lines)]
        body = [
            *THREAD,
            "n = a.shape[1]",
            "if i >= len(a):",
            "    return",
            "total, j = v[0], 0",
            *pick([loop, ["for j in range(2):", *indented(loop)]]),
            "out[i] += total",
        ]
        first, second = self.first, self.second
        types = f"{first}[:, {layout}], {second}[:, ::1], {first}[::1], {first}[::1]"
        return types, "a, b, v, out", body

    def arguments(self, pick, array, memory):
        rows, n = pick([1, 5, 70]), pick([1, 3, 8, 16, 31, 32, 33, 50, 64, 127, 128, 131, 160])
        a = array(self.first, rows, n)
        b = array(self.second, rows, n + pick([0, 0, 0, 16, 1]))
        if self.first == self.second and pick(range(8)) == 0:  # one row, so that no threads race
            a, b = a[:1], array(self.first, 1, n, buffer=memory[0])
        return a, b, array(self.first, n), array(self.first, rows)


class Atomics(Kernel):
    OPERATIONS = (
        ("add", "float64"), ("add", "int32"), ("sub", "float32"), ("max", "int64"),
        ("xor", "uint32"), ("add", "float32"), ("min", "uint64"), ("sub", "int64"),
        ("or_", "int64"), ("and_", "int32"), ("min", "int32"), ("sub", "float64"),
    )  # fmt: skip

    def write(self):
        pick = self.pick
        operation, self.kind = self.OPERATIONS[self.seed % len(self.OPERATIONS)]
        statements = []
        for index in ("keys[k] % p", pick(["0", "k // 5 % 9", "cuda.blockIdx.x", "(k & 3) - 2"])):
            value = f"{self.kind}({pick(['keys[k] - 4', 'k * 37 % 101', 'keys[k] + k', '1'])})"
            call = f"cuda.atomic.{operation}(out, {index}, {value})"
            if operation == "add" and pick([0, 1]):
                call = f"bump(out, {index}, {value})"
            statements += pick(
                [
                    [call],
                    [f"unread = {call}"],
                    ["if keys[k] > 2:", f"    {call}"],
                    ["if k % 3:", f"    {call}", "else:", f"    {call}"],
                    ["for _ in range(keys[k] % 4):", f"    {call}"],
                    ["if keys[k] == 7:", "    return", call],
                ]
            )
        start = pick(
            [
                ["k = i", "if k < len(keys):"],
                ["for k in range(i if i < 50 else 999, len(keys), 50):"],
            ]
        )
        # Threads that ask for their lane run as asked, so that odd blocks give partial warps.
        lanes = ["if cuda.laneid > 31:", "    return"] * (self.seed % 3 > 0)
        body = [*THREAD, *lanes, *start, *indented(statements)]
        return f"int32[::1], int64, {self.kind}[::1]", "keys, p, out", body

    def arguments(self, pick, array, memory):
        keys = array("int32", pick([1, 31, 77, 500]))
        if pick([0, 1]):
            keys.sort()
        return keys, pick([1, 2, 5, 9]), array(self.kind, 9)


class Windows(Kernel):
    def index(self, centre, step, size):
        """An index near the centre, and the test that it exists."""
        moved = self.pick([f"{centre} + {step}", f"{centre} - {step}", f"{centre} + 2 * {step}"])
        return self.pick(
            [
                (f"min(max({moved}, 0), {size} - 1)", "True"),
                (f"clamp({moved}, {size})", "True"),
                (f"({moved}) % {size}", "True"),
                (f"({moved}) % {size}", "True"),
                (f"({moved} + {size}) % {size}", "True"),
                (f"({moved}) % -{size}", "True"),
                (f"({moved}) // {size} % {size}", "True"),
                (moved, f"{moved} >= 0 and {moved} < {size}"),
                (moved, f"-{size} <= {moved} < {size}"),
            ]
        )

    def write(self):
        pick = self.pick
        self.declared = pick(
            ["", ', specialize={"r": [1, 2]}', ', specialize={"r": 0, "u.shape[1]": [1, 4]}']
        )
        steps = ["range(-1, 2)", "range(-r, r + 1)", "(-1, 1)", "range(2, -3, -2)"]
        (row, has_row), (column, has_column) = self.index("y", "p", "h"), self.index("x", "q", "w")
        shift = pick(["- 1", "+ 1", "- w", "+ w", "+ 2", "- r"])
        body = [
            "x, y, z = cuda.grid(3)",
            "h, w = u.shape",
            "if z == 0 and y < h and x < w:",
            f"    total = float32((x {shift}) % w + (y - 3) // (r - 1) + (x - 2) % (r - 1))",
            f"    for p in {steps[self.seed % 2]}:",
            f"        for q in {pick(steps)}:",
            f"            if {has_row} and {has_column}:",
            f"                total = total * float32(0.7) + u[{row}, {column}]",
            "    out[y, x] = total",
        ]
        return "float32[:, ::1], int64, float32[:, ::1]", "u, r, out", body

    def arguments(self, pick, array, memory):
        shape = pick([1, 2, 3, 9]), pick([1, 2, 4, 13])
        return array("float32", *shape), pick([0, 1, 2, 5, -1]), array("float32", *shape)


def source(kernels):
    return "\n\n".join([PRELUDE, *(kernel.text for kernel in kernels)]) + "\n"
