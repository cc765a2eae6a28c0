"""Seeded kernels of loops, indexing and overflow, and the same source run as plain Python."""

import itertools
import random
import types

import numpy as np

from .number_tables import to_integer

SIGNATURE = "(i8[:], i8[::1], i8[:, ::1], i8[::1], i8, i4, i8)"
TRACE = 16
LIMITS = [2**30, 2**31, -(2**31), 2**32, 2**63 - 1, -(2**63)]
FUEL = 400  # iterations of one run

PRELUDE = f"""
from numba import cuda, int32, int64

@cuda.jit(device=True)
def note(trace, value):
    trace[0] += 1
    trace[1 + trace[0] % {TRACE - 1}] ^= value

@cuda.jit(device=True)
def fetch(array, index):
    return array[index] if -len(array) <= index < len(array) else int64(7)
"""


class Writer:
    """Writes one kernel. Only one thread of a launch works, so that there are no races."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.names = (f"k{number}" for number in itertools.count())
        self.variables = ["u", "v", "t"]
        self.lines = [
            f'@cuda.jit("{SIGNATURE}")',
            f"def kernel{seed}(a, b, c, trace, p, q, thread):",
            "    t = cuda.grid(1)",
            "    if t != thread:",
            "        return",
            f"    u, v = {self.pick(['t', 'p', 'len(a)'])}, int64({self.pick(['q', '0', '-1'])})",
        ]
        for _ in range(2):
            self.loop(1, [])
        self.lines += ["    note(trace, u)", "    note(trace, v)"]

    def number(self):
        return self.pick([1, 1, 2, 3, 5, -1, -2, -4])

    def atom(self, counters):
        sizes = ["p", "int64(q)", "len(a)", "len(b)", "len(c)", "int64(cuda.gridsize(1))"]
        return self.pick(self.pick([counters or sizes, counters or sizes, self.variables, sizes]))

    def value(self, counters, depth=2):
        left = self.atom(counters)
        if depth == 0 or self.random.random() < 0.25:
            return left
        right = self.value(counters, depth - 1)
        if self.random.random() < 0.25:
            return self.edge_case(left, right)
        return self.pick(
            [
                f"({right} + {self.number()})",
                f"({left} + {right})",
                f"({left} - {right})",
                f"({right} * {self.pick([2, -3, 2**20, 2**29])})",
                f"({left} * {right})",
                f"({right} // {self.number()})",
                f"({right} % {self.number()})",
                f"({right} // (len(b) - {self.pick([0, 20])}))",
                f"({left} {self.pick('&|^')} {right})",
                f"({right} >> 1)",
                f"{self.pick(['min', 'max'])}({left}, {right})",
                f"int64(int32({right}))",
                f"fetch({self.pick('ab')}, {right})",
            ]
        )

    def edge_case(self, left, right):
        """A value that LLVM would leave undefined for some of the operands that it gets."""
        shift, division = self.pick(["<<", ">>"]), self.pick(["//", "%"])
        constant = f"int64({self.pick(LIMITS)})"
        return self.pick(
            [
                f"({right} {shift} {self.pick([63, 64, 70, -1, 2**32])})",
                f"({left} {shift} {right})",
                f"({left} {shift} ({right} + 60))",
                f"(({right} & {2**63 - 1}) + {self.pick([1, 1000])})",
                f"({constant} {self.pick('+-*')} {right})",
                f"(({right} & 65535) * 6364136223846793005 + 1)",
                f"({self.pick([left, constant])} {division} {right})",
                f"int64({self.pick(['int32', 'int64'])}({self.pick([right, constant])} * -3e9))",
            ]
        )

    def element(self, counters):
        """An element of an array, and the test that it exists."""
        array = self.pick("abc")
        indices, tests = [], []
        for extent in [f"len({array})", "c.shape[1]"][: 2 if array == "c" else 1]:
            value = self.value(counters, 1)
            index, test = self.pick(
                [
                    (value, f"0 <= {value} < {extent}"),
                    (value, f"-{extent} <= {value} < {extent}"),
                    (value, f"-{extent} <= {value} < {extent}"),
                    (f"{value} - 1", f"0 <= {value} < {extent}"),
                    (f"{value} % {extent}", None),
                    (f"-1 - {value} % {extent}", None),
                ]
            )
            indices.append(index)
            tests += [test] if test else []
        joint = self.pick([", ", "]["])
        return f"{array}[{joint.join(indices)}]", " and ".join(tests) or "len(b) > 0"

    def emit(self, level, *lines):
        self.lines += ("    " * level + line for line in lines)

    def statement(self, level, counters):
        element, exists = self.element(counters)
        value, other = self.value(counters), self.value(counters, 1)
        test = f"{other} {self.pick(['<', '>=', '=='])} {self.pick(['0', self.atom(counters)])}"
        lines = self.pick(
            [
                [f"if {exists}:", f"    {element} {self.pick(['=', '+=', '^='])} {other}"],
                [f"if {exists}:", f"    {element} += {self.pick('ab')}[{self.pick([0, -1])}]"],
                [f"if {exists}:", f"    note(trace, {element})"],
                [f"note(trace, {value})"],
                [f"{self.pick('uv')} = {value}"],
                [f"if {test}:", f"    {self.pick(['break', 'continue', f'v = {other}'])}"],
            ]
        )
        self.emit(level, *lines)

    def header(self, name, counters):
        """The lines that start a loop over `name`."""
        start, stop, step = self.value(counters, 1), self.atom(counters), self.number()
        near = self.pick(LIMITS)
        edge = f"int64({near - 3 if near > 0 else near + 3})"
        array = self.pick(["a", "b", "c[-1]", "c[:, 0]", "a[::-2]", f"b[{stop}:]", f"a[:{stop}]"])
        items = self.pick(
            [
                f"range(len({self.pick('abc')}))",
                f"range({stop})",
                f"range({start}, {stop})",
                f"range({start}, {stop}, {step})",
                f"range({start}, {start} + {3 * step}, {step})",
                f"range(len({self.pick('abc')}) - 1, {self.pick([-1, -3])}, -1)",
                f"range(int32({stop}), q, int32({step}))",
                "range(t, len(a), cuda.gridsize(1))",
                f"range({edge}, {edge} + {3 if step > 0 else -3}, {step})",
                array,
            ]
        )
        up, down = f"{name} += {abs(step)}", f"{name} -= {abs(step)}"
        return self.pick(
            [[f"for {name} in {items}:"]] * 4
            + [
                [f"for {name}, u in enumerate({items}{self.pick(['', ', -2', ', p'])}):"],
                [f"for v, {name} in zip({array}, {items}):"],
                [f"{name} = {start}", f"while {name} < {stop}:", f"    {up}", "    #tick"],
                [f"{name} = {stop}", f"while {name} > {step}:", f"    {down}", "    #tick"],
            ]
        )

    def loop(self, level, counters):
        name = next(self.names)
        self.emit(level, f"{name} = int64(-5)", *self.header(name, counters), "    #tick")
        for _ in range(2):
            if level < 2 and self.random.random() < 0.25:
                self.loop(level + 1, [*counters, name])
            else:
                self.statement(level + 1, [*counters, name])
        self.emit(level, f"note(trace, {name})")


def source(seeds):
    return "\n\n".join([PRELUDE, *("\n".join(Writer(seed).lines) for seed in seeds)]) + "\n"


class Launch:
    """Seeded arguments, as views of one buffer. Most of them suit a fast variant."""

    def __init__(self, seed):
        pick = random.Random(seed).choice
        self.buffer = np.random.default_rng(seed).integers(-9, 10, 96)
        self.buffer[-TRACE:] = 0
        self.blocks, self.threads = pick([1, 2, 3]), pick([1, 2, 4])
        self.thread = pick(range(self.blocks * self.threads))
        self.p, self.q = (pick([*range(8), 2**30 - 1]) for _ in "pq")
        self._a, self._b = slice(0, pick([1, 4, 9])), slice(20, pick([23, 27]))
        self._c, self._shape = 40, pick([(1, 1), (3, 4), (5, 2)])
        for change in (pick(range(10)), pick(range(20))):
            if change == 0:
                self._a = pick([slice(18, 25), slice(42, 47), self._b])
            elif change == 1:
                self._a = pick([slice(16, 2, -3), slice(0, 30, 4)])
            elif change == 2:
                self._c = 22
            elif change == 3:
                self.p = pick([-1, -4, *LIMITS, *(limit - 1 for limit in LIMITS[:-1])])
            elif change == 4:
                self.q = pick([-1, -3, 2**31 - 1, -(2**31)])

    def arrays(self, buffer):
        rows, columns = self._shape
        matrix = buffer[self._c : self._c + rows * columns].reshape(rows, columns)
        return buffer[self._a], buffer[self._b], matrix, buffer[-TRACE:]

    def run(self, kernel, xp=np):
        buffer = xp.array(self.buffer)
        kernel[self.blocks, self.threads](*self.arrays(buffer), self.p, self.q, self.thread)
        return buffer.tolist()


class Incomparable(Exception):
    """The run is too long, or a range is longer than Numba can count."""


def _cast(kind):
    def cast(value):
        whole = to_integer(value, "float64", kind) if isinstance(value, float) else value
        return np.int64(whole).astype(kind)

    return cast


def in_python(seed):
    """A function from a `Launch` to the buffer afterwards, or to None if it proves nothing."""
    text = source([seed]).replace("#tick", "tick()").replace("from numba", "# from numba")
    code = compile(text, f"kernel{seed}", "exec")

    def checked_range(*bounds):
        whole = range(*map(int, bounds))
        bits = 31 if all(isinstance(bound, np.int32) for bound in bounds) else 63
        if not -(2**bits) < whole.stop - whole.start < 2**bits:
            raise Incomparable
        return map(np.int64, whole)

    def run(launch):
        fuel = iter(range(FUEL))

        def tick():
            if next(fuel, None) is None:
                raise Incomparable

        names = {
            "cuda": types.SimpleNamespace(
                jit=lambda *_, **__: lambda function: function,
                grid=lambda _: np.int64(launch.thread),
                gridsize=lambda _: np.int64(launch.blocks * launch.threads),
            ),
            "int32": _cast("int32"),
            "int64": _cast("int64"),
            "len": lambda array: np.int64(len(array)),
            "enumerate": lambda items, start=0: zip(
                (np.int64(start) + n for n in itertools.count()), items, strict=False
            ),
            "range": checked_range,
            "tick": tick,
        }
        exec(code, names)
        buffer = launch.buffer.copy()
        scalars = np.int64(launch.p), np.int32(launch.q), launch.thread
        try:
            with np.errstate(all="ignore"):  # NumPy's integers then mean what a kernel's do
                names[f"kernel{seed}"](*launch.arrays(buffer), *scalars)
        except Incomparable:
            return None
        return buffer.tolist()

    return run
