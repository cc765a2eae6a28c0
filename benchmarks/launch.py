"""The cost of one launch from Python, beside the driver's own and that of other launchers.

Needs a GPU, nvcc, PyTorch, CuPy, Triton and apache-tvm-ffi.
"""

import statistics
import time
import timeit

import cupy
import numpy as np
import torch
from launching import building, peers
from launching.variants import without_rewrites

SIZE, LAUNCHES, ROUNDS = 256, 400, 61
RAW = "cuLaunchKernel in a C loop"

# Each leaves 2 * x + y in the memory of `out`, or 19 * x in `total`.
STATEMENTS = {
    "cubinet, torch": "saxpy[1, 256](2.0, x, y, out)",
    "cubinet, torch, forall": "saxpy.forall(256)(2.0, x, y, out)",
    "cubinet, torch, over": "saxpy(2.0, x, y, out)",
    "cubinet, torch, no rewrites": "plain_saxpy[1, 256](2.0, x, y, out)",
    "cubinet, CuPy": "saxpy[1, 256](2.0, cx, cy, cout)",
    "cubinet, its own arrays": "saxpy[1, 256](2.0, ox, oy, oout)",
    "tvm-ffi, torch": "tvm_saxpy(2.0, x, y, out)",
    "CuPy RawKernel": "cupy_saxpy((1,), (256,), (two, cx, cy, cout, size))",
    "torch.add(out=)": "add(y, x, alpha=2.0, out=out)",
    "Triton": "triton_saxpy[(1,)](2.0, x, y, out, 256, 256)",
    "numba-cuda, torch": "jit_saxpy[1, 256](two, x, y, out)",
    "cubinet, 20 torch tensors": "add19[1, 256](total, *copies)",
    "numba-cuda, 20 torch tensors": "jit_add19[1, 256](total, *copies)",
}


def make_scene(work):
    building.install(work, "launch_kernels", building.KERNELS.read_text())
    from launch_kernels import add19, cuda, saxpy

    x, y, out, total = torch.rand(4, SIZE, device="cuda").unbind()
    jit = peers.numba_kernels()
    return {
        "saxpy": saxpy, "add19": add19, "jit_saxpy": jit.saxpy, "jit_add19": jit.add19,
        "tvm_saxpy": peers.tvm_ffi_saxpy(work), "cupy_saxpy": peers.cupy_saxpy(),
        "triton_saxpy": peers.triton_saxpy, "add": torch.add,
        "plain_saxpy": without_rewrites(saxpy),
        "x": x, "y": y, "out": out, "total": total, "copies": [x.clone() for _ in range(19)],
        "cx": cupy.asarray(x), "cy": cupy.asarray(y), "cout": cupy.asarray(out),
        "ox": cuda.as_cuda_array(x), "oy": cuda.as_cuda_array(y), "oout": cuda.as_cuda_array(out),
        "two": np.float32(2), "size": np.int32(SIZE),
    }  # fmt: skip


def check(name, run, scene):
    x, y, out, total = (scene[key] for key in ("x", "y", "out", "total"))
    result, expected = (total, 19 * x) if "20" in name else (out, 2 * x + y)
    result.fill_(float("nan"))
    run(1)
    torch.cuda.synchronize()
    torch.testing.assert_close(result, expected, msg=f"{name} gave a wrong result")


def microseconds(run, count):
    torch.cuda.synchronize()
    start = time.perf_counter()
    run(count)
    return (time.perf_counter() - start) / count * 1e6


def main():
    work = building.work_directory(__doc__)
    scene = make_scene(work)
    cubin = scene["saxpy"].image(scene["saxpy"].info()[0]["image"])
    runs = {RAW: peers.raw_loop(work, cubin, 2.0, [scene["x"], scene["y"], scene["out"]])}
    runs |= {name: timeit.Timer(text, globals=scene).timeit for name, text in STATEMENTS.items()}
    for name, run in runs.items():
        check(name, run, scene)

    # Interleaved, so that a change in the machine's speed touches every row alike.
    samples = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            count = LAUNCHES // 10 if "numba" in name else LAUNCHES
            run(count // 10)
            samples[name].append(microseconds(run, count))
    cost = {name: statistics.median(times) for name, times in samples.items()}

    print(f"One launch on {torch.cuda.get_device_name()}, median of {ROUNDS} batches")
    print(f"{'':30}{'us':>8}{'x raw':>8}")
    for name, each in cost.items():
        print(f"{name:30}{each:8.2f}{each / cost[RAW]:8.2f}")
    for form in "forall", "over":
        change = cost[f"cubinet, torch, {form}"] / cost["cubinet, torch"] - 1
        print(f"{form} against an explicit grid: {change:+.1%}")
    gain = cost["numba-cuda, 20 torch tensors"] / cost["cubinet, 20 torch tensors"]
    print(f"20 tensors: {gain:.0f} times faster than numba-cuda")


if __name__ == "__main__":
    main()
