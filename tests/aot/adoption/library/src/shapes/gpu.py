import functools

from numba import cuda

from . import options

try:
    from torch import Tensor
except ImportError:
    Tensor = object

if cuda.is_available():

    @cuda.jit
    def shift(x: Tensor, by):
        x[cuda.grid(1)] += by + options.OFFSET


@cuda.jit("(f4[:], f4)")
def eager(x, value):
    x[0] = value


@cuda.jit
def mixed(out, records, constant, zero_d, pair, point, mode):
    out[0] = records[0]["weight"] + constant[0] + zero_d[()] + pair[1][0] + point.y * mode.value


@functools.cache
def make_scale(factor, kind=None):
    @cuda.jit
    def scale(x):
        x[0] = kind(x[0] * factor)

    return scale


def make_doubled(factor):
    factor *= 2

    @cuda.jit
    def doubled(x):
        x[0] *= factor

    return doubled


def launch_local(x):
    @cuda.jit
    def local(x):
        x[0] = 0

    local[1, 1](x)


@cuda.jit
def in_child(x):
    x[0] = 1
