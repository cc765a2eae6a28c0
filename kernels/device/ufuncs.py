"""Functions of whole arrays, which broadcast and allocate their results."""

import math

import numpy as np
from numba import cuda, guvectorize, vectorize

import cubinet

REAL = {"T": ["float32", "float64"]}


@cubinet.export("T(T, T, T)", types=REAL)
@vectorize(target="cuda")
def lerp(start, end, weight):
    """The point at `weight` of the way from `start` to `end`. It is exact at 0 and at 1."""
    rest = type(weight)(1) - weight
    if weight < rest:
        return start + weight * (end - start)
    return end - rest * (end - start)


@cubinet.export("(T[:], T[:], T[:])", types=REAL)
@guvectorize([], "(n),(n)->()", target="cuda")
def cosine_similarity(x, y, out):
    """The cosine of the angle between vectors on the last axis. NaN if one is zero."""
    dot = xx = yy = out.dtype.type(0)
    for i in range(len(x)):
        dot += x[i] * y[i]
        xx += x[i] * x[i]
        yy += y[i] * y[i]
    out[0] = dot / (math.sqrt(xx) * math.sqrt(yy))


@cubinet.export("T(T, T)", types=REAL)
@cuda.reduce
def max_abs(a, b):
    """The largest magnitude in a vector: 0 if it is empty, and NaN if it holds one."""
    return np.maximum(abs(a), abs(b))
