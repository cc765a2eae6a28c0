"""A compiled ufunc and reduction, beside CuPy's ElementwiseKernel, torch.add and torch.sum.

Every call allocates its result. Needs a GPU, PyTorch and CuPy.
"""

import statistics
import time
import timeit

import cupy
import torch
from launching import building

SMALL, LARGE, ROUNDS = 256, 1 << 27, 31
SOURCE = """\
from numba import cuda, vectorize

import cubinet


@vectorize(["f4(f4, f4)", "f2(f2, f2)"], target="cuda")
def add(x, y):
    return x + y


@cubinet.export("f4(f4, f4)")
@cuda.reduce
def total(a, b):
    return a + b
"""
ADD = {
    "cubinet, torch": "add(x, y)",
    "cubinet, CuPy": "add(cx, cy)",
    "ElementwiseKernel": "elementwise(cx, cy)",
    "torch.add": "torch.add(x, y)",
}
SUM = {"cubinet, torch": "total(x)", "cupy.sum": "cupy.sum(cx)", "torch.sum": "torch.sum(x)"}
# Statements, dtype and size, and the aim: at most this many times that peer's time.
CASES = [
    (ADD, torch.float32, SMALL, (1.0, "ElementwiseKernel")),
    (ADD, torch.float16, SMALL, (1.0, "ElementwiseKernel")),
    (ADD, torch.float32, LARGE, (1.1, "torch.add")),
    (ADD, torch.float16, LARGE, (1.1, "torch.add")),
    (SUM, torch.float32, SMALL, None),
    (SUM, torch.float32, LARGE, (1.2, "torch.sum")),
]


def microseconds(timer, count):
    """For each call, until the GPU has finished them all."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    timer.timeit(count)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count * 1e6


def measure(statements, dtype, size, functions):
    x, y = (torch.rand(size, device="cuda").to(dtype) for _ in range(2))
    scene = functions | {"x": x, "y": y, "cx": cupy.asarray(x), "cy": cupy.asarray(y)}
    expected = x + y if statements is ADD else x.sum(dtype=torch.float64).to(dtype)
    for name, text in statements.items():
        result = torch.from_dlpack(eval(text, scene))
        torch.testing.assert_close(result, expected, rtol=1e-4, atol=0, msg=f"{name} is wrong")

    # Interleaved, so that a change in the machine's speed touches every row alike.
    timers = {name: timeit.Timer(text, globals=scene) for name, text in statements.items()}
    samples, count = {name: [] for name in timers}, 400 if size == SMALL else 20
    for _ in range(ROUNDS):
        for name, timer in timers.items():
            timer.timeit(count // 10)
            samples[name].append(microseconds(timer, count))
    return {name: statistics.median(times) for name, times in samples.items()}


def main():
    building.install(building.work_directory(__doc__), "ufunc_kernels", SOURCE)
    from ufunc_kernels import add, total

    elementwise = cupy.ElementwiseKernel("T x, T y", "T z", "z = x + y", "elementwise_add")
    functions = {"add": add, "total": total, "elementwise": elementwise}
    functions |= {"torch": torch, "cupy": cupy}
    print(f"One call on {torch.cuda.get_device_name()}, median of {ROUNDS} batches")
    for statements, dtype, size, aim in CASES:
        cost = measure(statements, dtype, size, functions)
        print(f"\n{'add' if statements is ADD else 'sum'}, {dtype}, {size:,} elements")
        for name, each in cost.items():
            verdict = ""
            if aim and name.startswith("cubinet"):
                ratio = each / cost[aim[1]]
                met = "within" if ratio <= aim[0] else "MISSES"
                verdict = f"{ratio:8.2f} x {aim[1]}, {met} {aim[0]}"
            print(f"  {name:20}{each:9.1f} us{verdict}")


if __name__ == "__main__":
    main()
