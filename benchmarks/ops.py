"""The host's time for RMSNorm as a call with outputs and as an operator, beside PyTorch's own.

Needs PyTorch, and on a GPU Triton. With no GPU it runs on `cpu`, which only shows that it works.
"""

import statistics
import time
from pathlib import Path

import torch
from launching import building
from torch.nn.functional import rms_norm

SOURCE = Path(__file__).parents[1] / "kernels" / "device" / "norm.py"
ROWS, COLUMNS, EPS, CHAIN = 8, 512, 1e-6, 10
ON_GPU = torch.cuda.is_available()
DEVICE, CALLS, ROUNDS = ("cuda", 200, 41) if ON_GPU else ("cpu", 2, 3)

# What is timed, its peer, and the most that it may take of the peer's time.
TARGETS = [
    ("call with outputs", "F.rms_norm", 1.0),
    ("torch_op", "F.rms_norm", 1.3),
    ("torch_op, forward and backward", "F.rms_norm, forward and backward", 1.3),
    ("ten torch_op, compiled", "ten triton_op, compiled", 1.0),
]


def chained(op):
    def run(x, w):
        for _ in range(CHAIN):
            x = op(x, w, EPS)[0]
        return x

    return torch.compile(run, fullgraph=True)


def make_routes(kernels):
    """For each name: a function, and what it must return."""
    x, dy = torch.randn(2, ROWS, COLUMNS, device=DEVICE).unbind()
    w = torch.rand(COLUMNS, device=DEVICE) + 0.5
    leaves = x.clone().requires_grad_(), w.clone().requires_grad_()
    forward, y, rstd = kernels.rms_forward, torch.empty_like(x), x.new_empty(ROWS)
    op = forward.torch_op("benchmark::rms", backward=kernels.rms_backward)
    ours, shape = chained(op), (COLUMNS,)

    def gradients(result):
        return torch.autograd.grad(result, leaves, dy)

    def on_one_thread(result):
        """Without the two hand-overs to and from autograd's thread, which a busy host delays."""
        with torch.autograd.set_multithreading_enabled(False):
            return gradients(result)

    def theirs(x, w):
        return rms_norm(x, shape, w, EPS)

    once = ten = theirs(x, w)
    for _ in range(CHAIN - 1):
        ten = theirs(ten, w)
    both = gradients(theirs(*leaves))
    routes = {
        "launch alone": (lambda: forward(x, w, EPS, y, rstd)[0], once),
        "call with outputs": (lambda: forward(x, w, EPS)[0], once),
        "torch_op": (lambda: op(x, w, EPS)[0], once),
        "torch_op, through the dispatcher": (lambda: op(x, w, eps=EPS)[0], once),
        "F.rms_norm": (lambda: rms_norm(x, shape, w, EPS), once),
        "torch_op, forward and backward": (lambda: gradients(op(*leaves, EPS)[0]), both),
        "F.rms_norm, forward and backward": (lambda: gradients(theirs(*leaves)), both),
        "torch_op, both on one thread": (lambda: on_one_thread(op(*leaves, EPS)[0]), both),
        "F.rms_norm, both on one thread": (lambda: on_one_thread(theirs(*leaves)), both),
        "ten torch_op, compiled": (lambda: ours(x, w), ten),
    }
    if ON_GPU:
        from launching.triton_norm import triton_rms

        peer = chained(triton_rms)
        routes["triton_op"] = lambda: triton_rms(x, w, EPS)[0], once
        routes["ten triton_op, compiled"] = lambda: peer(x, w), ten
    return routes


def microseconds(run):
    """The kernels take less time than the host, so the queue never fills."""
    if ON_GPU:
        torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        run()
    return (time.perf_counter() - start) / CALLS * 1e6


def main():
    name = f"norm_on_{DEVICE}"
    work = building.work_directory(__doc__)
    building.install(work, name, SOURCE.read_text(), None if ON_GPU else "cpu")
    routes = make_routes(__import__(name))
    for route, (run, expected) in routes.items():
        message = f"{route} gave a wrong result"
        torch.testing.assert_close(run(), expected, rtol=1e-3, atol=1e-4, msg=message)

    # Interleaved, so that a change in the machine's speed touches every row alike.
    samples = {route: [] for route in routes}
    for _ in range(ROUNDS):
        for route, (run, _) in routes.items():
            samples[route].append(microseconds(run))
    cost = {route: statistics.median(times) for route, times in samples.items()}

    place = torch.cuda.get_device_name() if ON_GPU else "the processor, kernels included"
    print(f"RMSNorm of {ROWS} x {COLUMNS} float32 on {place}, with PyTorch {torch.__version__}")
    print(f"{'':40}{'us':>9}")
    for route, each in cost.items():
        print(f"{route:40}{each:9.1f}")
    for route, peer, most in TARGETS if ON_GPU else ():
        print(f"{route}: {cost[route] / cost[peer]:.2f} times {peer}; the aim is {most} or less")


if __name__ == "__main__":
    main()
