"""Makes its kernels while it runs, where no name reaches them. Each argument names a job."""

import contextlib
import multiprocessing
import os
import signal
import sys
from pathlib import Path

import numpy as np
from numba import cuda, vectorize


@cuda.jit(device=True)
def clipped(value, low, high):
    if value < low:
        value, high = low, low
    return min(value, high)


class Simulation:
    def __init__(self, strength):
        @cuda.jit(lineinfo=True)
        def step(x, total):
            a = b = c = 0.0
            for index in range(len(x)):
                if x[index] > 0:
                    a, b = b + strength, c
                else:
                    c += a
                x[index] = clipped(x[index] * strength, 0, 100)
            cuda.atomic.add(total, 0, a + b + c)

        self.step = step[1, 1]


def closures():
    for strength, kind in (2, "f4"), (2, "f8"), (3, "f8"):
        Simulation(strength).step(np.ones(1, kind), np.zeros(1))


def generated():
    scope = {"ORDER": 3}
    exec("def power(x):\n    x[0] = x[0] ** ORDER", scope)
    cuda.jit(scope["power"])[1, 1](np.ones(1))


def ufunc():
    @vectorize(["f8(f8)"], target="cuda")
    def twice(x):
        return 2 * x

    twice(np.ones(2))


def declared():
    @cuda.jit(["(f2[::1],)"], debug=True, opt=False)
    def checked(x):
        if x[0] < 0:
            raise ValueError("negative")
        x[0] *= x[0]


def linked():
    step = cuda.declare_device(
        "step", "i4()", link=[str(Path(__file__).parent / "cuda/src/step.cu")]
    )

    @cuda.jit
    def foreign(x):
        x[0] = step()

    with contextlib.suppress(Exception):  # with no GPU, it is captured and cannot run
        foreign[1, 1](np.zeros(1))


def killed():
    generated()
    os.kill(os.getpid(), signal.SIGKILL)


def ranks():
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=killed) for _ in range(2)]
    for child in children:
        child.start()
    for child in children:
        child.join()


assert not sys.flags.hash_randomization  # or Numba would order some instructions at random
for job in sys.argv[1:]:
    globals()[job]()
