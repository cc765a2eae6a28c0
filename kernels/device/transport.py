"""Monte Carlo transport of one-speed particles through a slab of layers."""

import math

import numpy as np
from numba import cuda, float64, from_dtype, int64
from numba.cuda.random import xoroshiro128p_type
from numba.cuda.random import xoroshiro128p_uniform_float64 as uniform

import cubinet

Layer = from_dtype(
    np.dtype([("thickness", "f8"), ("absorption", "f8"), ("scattering", "f8")], align=True)
)
REFLECTED, TRANSMITTED = 0, 1


@cuda.jit(device=True)
def follow(layers, states, stream, escaped, absorbed, track):
    """Follow one particle until it is absorbed or escapes."""
    index = 0
    depth = 0.0  # from the near face of its layer
    cosine = 1.0  # of the angle to the slab's normal
    while 0 <= index < len(layers):
        layer = layers[index]
        total = layer.absorption + layer.scattering
        to_collision = -math.log(1.0 - uniform(states, stream)) / total if total > 0 else math.inf
        to_face = (layer.thickness - depth if cosine > 0 else depth) / abs(cosine)

        if to_collision < to_face:
            cuda.atomic.add(track, index, to_collision)
            if not uniform(states, stream) * total < layer.scattering:
                cuda.atomic.add(absorbed, index, 1)
                return
            depth += to_collision * cosine
            # Half a step of the generator off centre, so that the cosine is never zero.
            cosine = 2.0 * uniform(states, stream) - 1.0 + 2.0**-53
        else:
            cuda.atomic.add(track, index, to_face)
            index += 1 if cosine > 0 else -1
            depth = layers[index].thickness if cosine < 0 and index >= 0 else 0.0
    cuda.atomic.add(escaped, REFLECTED if index < 0 else TRANSMITTED, 1)


@cubinet.export(
    (Layer[::1], int64, xoroshiro128p_type[::1], int64[::1], int64[::1], float64[::1]),
    shapes={"layers": "n", "states": "streams", "escaped": "2", "absorbed": "n", "track": "n"},
    over="streams",
)
@cuda.jit
def slab_transport(layers, histories, states, escaped, absorbed, track):
    """Send `histories` particles straight into a slab, and add their fates to the tallies.

    layers    records of thickness and of absorption and isotropic scattering cross sections
    states    at least one xoroshiro128+ state; a thread advances each
    escaped   particles reflected, then particles transmitted
    absorbed  particles absorbed in each layer
    track     the path length in each layer, which is its flux times its thickness
    """
    stream = cuda.grid(1)
    if stream < len(states):
        for _ in range(stream, histories, len(states)):
            follow(layers, states, stream, escaped, absorbed, track)
