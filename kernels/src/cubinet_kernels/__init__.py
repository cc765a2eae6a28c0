"""Precompiled GPU kernels for PyTorch, CuPy and NumPy arrays."""

from ._algorithms import cumsum, histogram, max, min, sum
from ._kernels import (
    axpy,
    cosine_similarity,
    cuda,
    lerp,
    matmul,
    max_abs,
    pairwise_distances,
    rms_backward,
    rms_forward,
    slab_transport,
    stencil2d,
    stencil3d,
    transpose,
)

#: The NumPy dtype of the `layers` of `slab_transport`.
LAYER = [("thickness", "f8"), ("absorption", "f8"), ("scattering", "f8")]

__all__ = [
    "LAYER",
    "axpy",
    "cosine_similarity",
    "cuda",
    "cumsum",
    "histogram",
    "lerp",
    "matmul",
    "max",
    "max_abs",
    "min",
    "pairwise_distances",
    "rms_backward",
    "rms_forward",
    "slab_transport",
    "stencil2d",
    "stencil3d",
    "sum",
    "transpose",
]
