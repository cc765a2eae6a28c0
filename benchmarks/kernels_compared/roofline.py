"""The least time in which a GPU could run a case, from its peak rates."""

import cupy as cp


def milliseconds(case):
    """Of its bytes or of its arithmetic, whichever takes longer. A fused pair counts as two."""
    gpu = cp.cuda.Device().attributes
    bytes_in_a_millisecond = 2 * gpu["MemoryClockRate"] * gpu["GlobalMemoryBusWidth"] / 8
    lanes = 64 if cp.cuda.Device().compute_capability in ("70", "72", "75", "80") else 128
    flops_in_a_millisecond = 2 * lanes * gpu["MultiProcessorCount"] * gpu["ClockRate"]
    if case.arguments[-1].dtype == "f8":
        flops_in_a_millisecond /= gpu["SingleToDoublePrecisionPerfRatio"]
    return max(case.bytes / bytes_in_a_millisecond, case.flops / flops_in_a_millisecond)
