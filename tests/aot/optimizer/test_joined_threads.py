"""Generated kernels give the same bits under every kind of mapping as with the optimiser off.

CUBINET_TEST_SEEDS=100:400 tries other kernels than these.
"""

import os
from collections import Counter

from cubinet._model.wishes import FORCE_VARIABLE
from support.generated_threads import Launch, Writer, source
from support.variants import each_mapping

SEEDS = range(*map(int, os.environ.get("CUBINET_TEST_SEEDS", "0:6").split(":")))
LAUNCHES = 30


def test_generated_kernels_keep_their_results(target, monkeypatch):
    plain = target.build(source(SEEDS), optimize=False)
    monkeypatch.setenv(FORCE_VARIABLE, "1")
    module, ran = target.build(source(SEEDS)), Counter()
    for seed in SEEDS:
        name, writer = f"kernel{seed}", Writer(seed)
        kernels = each_mapping(getattr(module, name))
        assert kernels, getattr(module, name)._entry["signatures"][0]["notes"]
        for number in range(LAUNCHES):
            launch = Launch(writer, seed * LAUNCHES + number)
            expected = launch.run(getattr(plain, name), target.xp)
            for mapping, kernel in kernels:
                assert launch.run(kernel, target.xp) == expected, (source([seed]), mapping, number)
        for mapping, kernel in kernels:
            kind = sum(work > 1 for work in mapping["work"]), mapping.get("wide", False)
            ran[kind] += kernel.info()[0]["variants"][0]["launches"]
    kinds = [(1, False), (2, False), (3, False), (1, True), (2, True)]
    assert all(ran[kind] >= LAUNCHES / 10 for kind in kinds), ran
