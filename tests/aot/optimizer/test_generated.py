"""Generated kernels give what plain Python gives, with the optimiser and without it.

CUBINET_TEST_SEEDS=100:400 tries other kernels than these.
"""

import os
from collections import Counter

import pytest

from support.generated_kernels import Launch, in_python, source

SEEDS = range(*map(int, os.environ.get("CUBINET_TEST_SEEDS", "0:12").split(":")))
LAUNCHES = 150


@pytest.mark.parametrize("optimize", [True, False])
def test_generated_kernels_agree_with_python(target, optimize):
    module = target.build(source(SEEDS), optimize=optimize)
    ran = Counter()
    for seed in SEEDS:
        kernel, reference = getattr(module, f"kernel{seed}"), in_python(seed)
        for number in range(LAUNCHES):
            launch = Launch(seed * LAUNCHES + number)
            if (expected := reference(launch)) is not None:
                assert launch.run(kernel, target.xp) == expected, (source([seed]), vars(launch))
        ran.update(target.launches(kernel))
    assert set(ran) == ({"fast", "general"} if optimize else {"general"})
    assert min(ran.values()) > len(SEEDS) * LAUNCHES / 6
