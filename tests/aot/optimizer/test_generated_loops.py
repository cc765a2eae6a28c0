"""Wide loops, combined atomics, known values and narrow indices give what unoptimised code gives.

CUBINET_TEST_SEEDS=100:140 tries other kernels than these.
"""

import os

import pytest

from cubinet._model.wishes import FORCE_VARIABLE
from support.generated_loops import Atomics, Rows, Windows, source

SEEDS = range(*map(int, os.environ.get("CUBINET_TEST_SEEDS", "0:8").split(":")))
LAUNCHES = 40


@pytest.mark.parametrize(
    ("kind", "variant", "share"),
    [(Rows, "wide", 0.6), (Atomics, "combined", 1), (Windows, "special", 0.3)],
)
def test_generated_kernels_agree_with_unoptimised_code(target, monkeypatch, kind, variant, share):
    monkeypatch.setenv(FORCE_VARIABLE, "1")
    kernels = [kind(seed) for seed in SEEDS]
    modules = [target.build(source(kernels), optimize=optimize) for optimize in (True, False)]
    rewritten = 0
    for kernel in kernels:
        ours, plain = (getattr(module, kernel.name) for module in modules)
        for number in range(kernel.seed * LAUNCHES, (kernel.seed + 1) * LAUNCHES):
            same = kernel.run(ours, number, target.xp) == kernel.run(plain, number, target.xp)
            assert same, f"launch {number} of\n{kernel.text}"
        rewritten += any(variant in name for name in +target.launches(ours))
    assert rewritten >= share * len(kernels)
