"""Time builds of many kernels, beside a loop that calls numba-cuda and nvJitLink for each image.

Needs no GPU. It keeps to two cores, whatever the machine has.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

ARCHITECTURES = (75, 80, 86, 89, 90, 100, 103, 120)
TYPES = ("float32", "float64")

# Each takes three matrices. A constant makes every kernel's code its own.
BODIES = (
    """
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        c[i, j] = a[i, j] * b[i, j] + c.dtype.type({constant})
    """,
    """
    i, j = cuda.grid(2)
    if 0 < i < c.shape[0] - 1 and 0 < j < c.shape[1] - 1:
        c[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1] + c.dtype.type({constant})
    """,
    """
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        total = c.dtype.type({constant})
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total
    """,
    """
    tile = cuda.shared.array((16, 17), a.dtype)
    i, j = cuda.grid(2)
    tile[cuda.threadIdx.x, cuda.threadIdx.y] = a[i, j] + c.dtype.type({constant})
    cuda.syncthreads()
    c[j, i] = tile[cuda.threadIdx.y, cuda.threadIdx.x]
    """,
    """
    i, j = cuda.grid(2)
    if i < c.shape[0] and j < c.shape[1]:
        c[i, j] = math.exp(-a[i, j]) / math.sqrt(b[i, j] + c.dtype.type({constant}))
    """,
)

# The statements of a long kernel, of one or two lines each.
STATEMENTS = {
    "stores": "    out[i, {n}] = x[i, {n}] * x[i, {n} + 1]\n",
    "branches": "    if a > {n}:\n        a = a * x[i, 1] + x[i, {n}]\n",
}


def write_long_kernel(folder: Path, statement: str, lines: int) -> None:
    write_project(folder, 0)
    body = "".join(statement.format(n=n) for n in range(lines // statement.count("\n")))
    with (folder / "many.py").open("a") as file:
        file.write(
            '@cuda.jit("(f4[:, ::1], f4[:, ::1])")\ndef long(x, out):\n'
            f"    i = cuda.grid(1)\n    a = x[i, 0]\n{body}    out[i, 0] += a\n"
        )


def _cpu_seconds() -> float:
    """Of all the commands that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def time_long_kernels(longest: int) -> Table:
    """The last column takes an empty kernel's time off, since start-up hides how the rest grows."""
    columns = "Kernel", "Lines", "CPU, s", "Times the row above", "The same without start-up"
    table = Table(*columns, title="Long kernels, sm_90")

    def seconds(statement: str, lines: int) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            write_long_kernel(Path(scratch), statement, lines)
            command = "-m", "cubinet", "compile", scratch, "--out", scratch, "--arch", "sm_90"
            before = _cpu_seconds()
            measure(command, Path(scratch, "cache"))
            return _cpu_seconds() - before

    def least_seconds(statement: str, lines: int) -> float:
        """A short build is mostly start-up, whose noise is as large as the kernel's time."""
        return min(seconds(statement, lines) for _ in range(5 if lines <= 100 else 1))

    start_up = least_seconds("\n", 0)
    for name, statement in STATEMENTS.items():
        before = None
        for lines in (longest // 100, longest // 10, longest):
            own = least_seconds(statement, lines)
            ratios = (f"{(own - off) / (before - off):.1f}" for off in (0, start_up) if before)
            table.add_row(name, str(lines), f"{own:.1f}", *ratios)
            before = own
    return table


def write_project(folder: Path, signatures: int, *, edited: bool = False) -> None:
    text = "import math\n\nfrom numba import cuda\n\nimport cubinet\n"
    for index in range(signatures // len(TYPES)):
        body = BODIES[index % len(BODIES)].format(constant=index + 1).rstrip()
        if edited and index == 2:
            body += "\n        b[i, j] = total"
        text += (
            f'\n\n@cubinet.export("(T[:, ::1], T[:, ::1], T[:, ::1])", types={{"T": {TYPES}}})\n'
            f"@cuda.jit\ndef kernel{index}(a, b, c):{body}\n"
        )
    folder.mkdir(exist_ok=True)
    (folder / "many.py").write_text(text)
    (folder / "pyproject.toml").write_text(
        '[project]\nname = "many"\nversion = "1"\n'
        f"[tool.cubinet]\narchitectures = {[f'sm_{number}' for number in ARCHITECTURES]}\n"
        '[tool.cubinet.modules.many_kernels]\nsources = ["many.py"]\n'
    )


def measure(command: Sequence[object], cache: Path) -> tuple[float, float]:
    """Seconds, and megabytes resident in the largest of the command's processes."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, *map(str, command)],
            env=os.environ | {"CUBINET_CACHE_DIR": str(cache), "CUDA_CACHE_DISABLE": "1"},
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def plain_loop(source: Path) -> None:
    """What an author would write without cubinet."""
    from cubinet._frontends.numba_cuda.patches import restore_row_stack
    from cubinet._model.program import LinkInput
    from cubinet._targets.cuda.compilers import link

    restore_row_stack()
    from numba import cuda

    spec = importlib.util.spec_from_file_location("many", source)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    for kernel in (value for name, value in vars(module).items() if name.startswith("kernel")):
        for name in TYPES:
            for number in ARCHITECTURES:
                signature = (getattr(cuda.types, name)[:, ::1],) * 3
                ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=divmod(number, 10))
                link([LinkInput("kernel", "ptx", ptx.encode())], [f"-arch=sm_{number}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signatures", type=int, default=100)
    parser.add_argument("--scale", action="store_true", help="also build ten times as many")
    parser.add_argument(
        "--long", metavar="LINES", type=int, help="instead, time single kernels up to this long"
    )
    parser.add_argument("--plain-loop", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain_loop:
        return plain_loop(arguments.plain_loop)

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if arguments.long:
        return Console().print(time_long_kernels(arguments.long))
    count = arguments.signatures
    table = Table("Build", "Seconds", "Largest process, MB", title=f"{count} signatures")
    with tempfile.TemporaryDirectory() as scratch:
        project, cache = Path(scratch, "project"), Path(scratch, "cache")

        def row(label: str, *command: object, cache: Path = cache) -> None:
            seconds, megabytes = measure(command, cache)
            table.add_row(label, f"{seconds:.1f}", f"{megabytes:.0f}")

        wheel = ("-m", "cubinet", "build", project)
        loose = ("-m", "cubinet", "compile", project, "--out", project / "out")
        write_project(project, count)
        row("numba-cuda and nvJitLink in a loop", __file__, "--plain-loop", project / "many.py")
        row("loose files, cold", *loose, cache=Path(scratch, "unused"))
        row("wheel, cold", *wheel)
        row("wheel, nothing changed", *wheel)
        row("loose files, nothing changed", *loose)
        write_project(project, count, edited=True)
        row("wheel, one kernel edited", *wheel)
        if arguments.scale:
            write_project(project, 10 * count)
            row(f"wheel, cold, {10 * count} signatures", *wheel, cache=Path(scratch, "empty"))
    Console().print(table)


if __name__ == "__main__":
    main()
