"""RMSNorm as a `triton_op`, with the same results as the library's `rms_forward`."""

import torch
import triton
import triton.language as tl


@triton.jit
def rms_kernel(x, w, y, rstd, n, eps, block: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, block)
    values = tl.load(x + row * n + columns, mask=columns < n, other=0.0)
    scale = 1 / tl.sqrt(tl.sum(values * values, axis=0) / n + eps)
    tl.store(rstd + row, scale)
    weights = tl.load(w + columns, mask=columns < n)
    tl.store(y + row * n + columns, values * scale * weights, mask=columns < n)


@torch.library.triton_op("benchmark::triton_rms", mutates_args=())
def triton_rms(x: torch.Tensor, w: torch.Tensor, eps: float) -> tuple[torch.Tensor, torch.Tensor]:
    rows, n = x.shape
    y, rstd = torch.empty_like(x), x.new_empty(rows)
    launch = torch.library.wrap_triton(rms_kernel)[(rows,)]
    launch(x, w, y, rstd, n, eps, block=triton.next_power_of_2(n))
    return y, rstd
