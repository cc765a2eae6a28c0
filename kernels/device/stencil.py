"""Nearest-neighbour stencils with fixed boundaries."""

from numba import cuda

import cubinet

FLOATS = {"T": ["float32", "float64"]}


@cubinet.export(
    "(T, T, T[:, ::1], T[:, ::1])",
    types=FLOATS,
    shapes={"u": "ny nx", "out": "ny nx"},
    outputs="out",
    over="nx ny",
)
@cuda.jit
def stencil2d(centre, neighbour, u, out):
    """Write centre * u + neighbour * (the sum of the 4 adjacent points) to out.

    Boundary points are copied. out must not overlap u.
    """
    x, y = cuda.grid(2)
    ny, nx = u.shape
    if 0 < x < nx - 1 and 0 < y < ny - 1:
        around = u[y, x - 1] + u[y, x + 1] + u[y - 1, x] + u[y + 1, x]
        out[y, x] = centre * u[y, x] + neighbour * around
    elif x < nx and y < ny:
        out[y, x] = u[y, x]


@cubinet.export(
    "(T, T, T[:, :, ::1], T[:, :, ::1])",
    types=FLOATS,
    shapes={"u": "nz ny nx", "out": "nz ny nx"},
    outputs="out",
    over="nx ny nz",
)
@cuda.jit
def stencil3d(centre, neighbour, u, out):
    """Write centre * u + neighbour * (the sum of the 6 adjacent points) to out.

    Boundary points are copied. out must not overlap u.
    """
    x, y, z = cuda.grid(3)
    nz, ny, nx = u.shape
    if 0 < x < nx - 1 and 0 < y < ny - 1 and 0 < z < nz - 1:
        around = u[z, y, x - 1] + u[z, y, x + 1] + u[z, y - 1, x] + u[z, y + 1, x]
        around += u[z - 1, y, x] + u[z + 1, y, x]
        out[z, y, x] = centre * u[z, y, x] + neighbour * around
    elif x < nx and y < ny and z < nz:
        out[z, y, x] = u[z, y, x]
