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


def in_bytes(factory):
    @functools.wraps(factory)
    def converting(words):
        return factory(4 * words)

    return converting


@in_bytes
def make_wrapped(size):
    @cuda.jit
    def wrapped(x):
        x[0] = size

    return wrapped


class Maker:
    @classmethod
    def make(cls, size, other=0):
        @cuda.jit
        def of_class(x):
            x[0] = size + other

        return of_class


WIDTH = 0


def _make_wide():
    @cuda.jit
    def wide(x):
        x[0] = WIDTH

    return wide


def make_wide(width):
    global WIDTH
    WIDTH = width
    return _make_wide()


def launch_local(x):
    @cuda.jit
    def local(x):
        x[0] = 0

    local[1, 1](x)


@cuda.jit
def in_child(x):
    x[0] = 1
