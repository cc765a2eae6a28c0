"""The library's operators for PyTorch. Importing this file registers them."""

from typing import Any

from ._kernels import rms_backward, rms_forward

_rms = rms_forward.torch_op("cubinet_kernels::rms", backward=rms_backward)


def rms_norm(x: Any, weight: Any, eps: float = 1e-6) -> Any:
    """RMSNorm over the last axis, with gradients for `x` and `weight`."""
    return _rms(x, weight, eps)[0]
