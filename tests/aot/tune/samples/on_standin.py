"""Plays a GPU, on which remapping pays, joining costs, and joining just two gives wrong results.

It prints what the driver saw.
"""

import ctypes
import itertools
import json
import math

import numpy as np

from cubinet._run import launcher
from support.standin import StandIn

launcher.load()
from cubinet._tune import devices  # noqa: E402

driver, side = StandIn(), 1024
driver.set_attribute(16, 4)  # multiprocessors, so that small arrays fill it
from sample import accumulate, cuda  # noqa: E402

stream = cuda.stream()
a, out = (cuda.to_device(np.zeros((side, side), "f4"), stream=stream) for _ in range(2))
joined, blocks = [], []


def play(launch):
    joined.append(side * side // math.prod(launch.grid + launch.block))
    blocks.append(launch.block)
    ctypes.c_float.from_address(launch.words[13]).value += 2 if joined[-1] == 2 else 1


def microseconds(device, run, measure=devices._Gpu.microseconds):
    assert measure(device, run) >= 0
    return 900 if blocks[-1] == (16, 16, 1) else 100 * joined[-1]


devices._Gpu.microseconds = microseconds
driver.on_launch(play)
held = driver.live()
driver.forget()
accumulate[(64, 64), (16, 16), stream](a, out)
accumulate[(64, 64), (16, 16), stream](a, out)
driver.check()
launches = driver.launches()
addresses = [each.__cuda_array_interface__["data"][0] for each in (a, out)]
facts = {
    "streams": len({each.stream for each in driver.calls("cuEventRecord") + launches}),
    "inputs": len({each.words[4] for each in launches}),
    "on the original": [each.words[13] == addresses[1] for each in launches],
    "offsets": len({each.words[13] % 4096 for each in launches}),
    "leaked": [driver.live()[kind] - held[kind] for kind in ("memory", "event")],
}
with driver.capture(int(stream.handle)) as _:
    accumulate[(32, 64), (16, 16), stream](a, out)
driver.check()

# Its results vary only after the first launch, whose timing must then be dropped.
driver.on_launch(lambda launch: None)
accumulate[(64, 32), (16, 16), stream](a, out)
marks = itertools.count()
driver.on_launch(lambda launch: ctypes.memset(launch.words[13], next(marks) % 251, 1))
for _ in range(20):
    accumulate[(64, 32), (16, 16), stream](a, out)
driver.check()
print(json.dumps(facts))
