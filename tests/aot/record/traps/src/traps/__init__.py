"""Kernels for which the obvious entry would build something else, or leave something out."""

import inspect
import os
import sys
import types

import numpy as np
from numba import cuda, float32, vectorize

import cubinet

ORDER = 1
GRAVITY = float(os.environ.get("TRAPS_GRAVITY", 9.81))
TABLE = np.arange(3) * GRAVITY
state = types.SimpleNamespace(scale=1, text="x[0] = 1", profiled=[])


def power(x):
    x[0] = x[0] ** ORDER


def run_power(x, order):
    scope = dict(globals(), ORDER=order)
    exec(inspect.getsource(power), scope)
    cuda.jit(scope["power"])[1, 1](x)


def reorder(x):
    x[0] = ORDER


def run_reordered(x, order):
    global ORDER
    ORDER = order
    cuda.jit(reorder)[1, 1](x)


class Simulation:
    def __init__(self, n):
        @cuda.jit
        def step(x, params):
            x[0] = n + params[0]

        self.step = step[1, 1]


def make_scaled():
    scale = state.scale

    @cuda.jit
    def scaled(x):
        x[0] = scale

    return scaled


def make_from_text():
    scope = {}
    exec(f"def written(x):\n    {state.text}", scope)
    return cuda.jit(scope["written"])


def make_ufunc():
    @vectorize(["f8(f8)"], target="cuda")
    def twice(x):
        return 2 * x

    return twice


def make_eager(size):
    @cuda.jit("(f8[::1],)")
    def sized(x):
        x[0] = size

    return sized


def work_on():
    """Makes a kernel, and goes on for long."""
    kernel = cuda.jit(lambda x: None)
    for _ in range(200_000):
        len(())
    state.profiled.append(sys.getprofile())
    del kernel


@cuda.jit(device=True)
def pull(index):
    return TABLE[index]


@cuda.jit
def fall(v):
    v[0] += GRAVITY + pull(1)


@cuda.jit(["(f4[::1],)", "(f8[::1],)"])
def idle(x):
    x[0] = 1


@cubinet.export("(i4[::1],)")
@cuda.jit
def exported(x):
    x[0] = 1


@cuda.jit
def annotated(x: float32[::1]):
    x[0] = 1
