"""The library's ops for JAX."""

from typing import Any

from ._kernels import rms_backward, rms_forward

_rms = rms_forward.jax_op(backward=rms_backward)


def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """RMSNorm over the last axis, with gradients for `x` and `weight`."""
    return _rms(x, weight, eps)[0]
