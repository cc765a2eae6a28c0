"""A first launch starts and imports nothing that it does not need."""

import sys

import numpy as np


def test_a_launch_on_another_devices_stream_starts_no_primary_context(kernels, standin):
    stream = standin.stream(device=1)
    before = standin.live()
    assert not standin.current()
    kernels.idle[1, 1, stream]()
    assert [launch.device for launch in standin.launches()] == [1]
    assert not standin.current()
    assert all(standin.live()[kind] == before[kind] for kind in ("context", "retains", "depth"))


def test_a_first_launch_imports_only_the_files_that_it_runs(copy_of_kernels, imitate):
    x = imitate("torch").array(np.ones(4, "f4"))
    module = copy_of_kernels()
    module.axpy(1.0, x, x)
    prefix = f"{module.__name__}._runtime."
    loaded = {name.removeprefix(prefix) for name in sys.modules if name.startswith(prefix)}
    assert loaded == {"_native", "driver", "elements", "images", "kernel"}
