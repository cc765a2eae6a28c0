"""What each further op adds to one `jax.jit`, beside the same kernel under `buffer_callback`.

Needs JAX. It runs on JAX's default device; set JAX_PLATFORMS=cpu for the `cpu` architecture.
"""

import os
import statistics
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from launching import building

FEW, MANY, CALLS, ROUNDS = 10, 110, 20, 31
SOURCE = """
import cubinet
from numba import cuda

@cubinet.export(
    "(f4[::1], f4[::1], f4[::1])", shapes=dict.fromkeys("xwy", "n"), outputs=["y"], over="n"
)
@cuda.jit
def step(x, w, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[i] * w[i] + w[i]
"""


def routes(step, on_gpu):
    def launch(context, y, x, w):
        step(x, w, y, stream=context.stream if on_gpu else None)

    return {
        "jax_op": step.jax_op(),
        "buffer_callback": lambda x, w: buffer_callback(launch, jax.typeof(x))(x, w),
    }


def chain(op, length):
    def run(x, w):
        for _ in range(length):
            x = op(x, w)
        return x

    return jax.jit(run)


def seconds(program, x, w, clock):
    start = clock()
    for _ in range(CALLS):
        program(x, w).block_until_ready()
    return (clock() - start) / CALLS


def main():
    work, on_gpu = building.work_directory(__doc__), jax.default_backend() == "gpu"
    if not on_gpu:
        os.environ["CUBINET_DEVICE"] = "cpu"
    name = "jax_gpu_kernels" if on_gpu else "jax_cpu_kernels"
    building.install(work, name, SOURCE, None if on_gpu else "cpu")
    ops = routes(__import__(name).step, on_gpu)
    # On the processor the kernel's work is part of the figure, so there it is one block.
    x, w = jnp.zeros(4096 if on_gpu else 32), jnp.ones(4096 if on_gpu else 32)
    programs = {(route, n): chain(op, n) for route, op in ops.items() for n in (FEW, MANY)}
    for (route, length), program in programs.items():
        np.testing.assert_array_equal(program(x, w), length, f"{route} gave a wrong result")

    clock = time.perf_counter if on_gpu else time.process_time
    times = {key: [] for key in programs}
    for _ in range(ROUNDS):
        for key, program in programs.items():
            times[key].append(seconds(program, x, w, clock))
    median = {key: statistics.median(each) * 1e6 for key, each in times.items()}
    each = {route: (median[route, MANY] - median[route, FEW]) / (MANY - FEW) for route in ops}

    kind = "elapsed" if on_gpu else "CPU time"
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, {x.size} float32, {kind}\n")
    print(f"| Route | {FEW} ops, µs | Each further op, µs |\n|---|--:|--:|")
    for route in ops:
        print(f"| `{route}` | {median[route, FEW]:.1f} | {each[route]:.2f} |")
    ratio = each["jax_op"] / each["buffer_callback"]
    print(f"\nEach further jax_op takes {ratio:.3f} of buffer_callback's time.")


if __name__ == "__main__":
    main()
