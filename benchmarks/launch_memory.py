"""How much memory a million launches, and a million refused calls, leave behind.

Needs a GPU and PyTorch.
"""

import itertools

import torch
from launching import building

CALLS = 1_000_000


def growth(call):
    for _ in range(CALLS // 100):
        call()
    torch.cuda.synchronize()
    before = building.resident_megabytes()
    for _ in range(CALLS):
        call()
    torch.cuda.synchronize()
    return building.resident_megabytes() - before


def main():
    work = building.work_directory(__doc__)
    building.install(work, "launch_kernels", building.KERNELS.read_text())
    from launch_kernels import saxpy

    x, y, out = torch.rand(3, 256, device="cuda").unbind()
    mistakes = itertools.cycle(
        [
            (2.0, x, y.double(), out),
            (2.0, x, y[:100], out),
            (1e99, x, y, out),
            (2.0, x.cpu(), y, out),
            (2.0, x.clone().requires_grad_(), y, out),
            (2.0, x, y),
        ]
    )

    def refused():
        try:
            saxpy(*next(mistakes))
        except (TypeError, ValueError, OverflowError):
            return
        raise AssertionError("a wrong call was accepted")

    launched = growth(lambda: saxpy[1, 256](2.0, x, y, out))
    torch.testing.assert_close(out, 2 * x + y)
    print(f"Growth of resident memory on {torch.cuda.get_device_name()}")
    print(f"{CALLS:,} launches       {launched:6.2f} MB")
    print(f"{CALLS:,} refused calls  {growth(refused):6.2f} MB")


if __name__ == "__main__":
    main()
