"""Time kernels of one of kernel_jobs.py: cubinet run -- python kernel_times.py NAME OUT K N.

It watches the library's own launches, and times the largest of each kernel as `cubinet tune` would:
on copies, with every variant checked against the general one. It takes every Nth kernel from the
Kth on, so that several processes can compile side by side. They take turns on the GPU.
"""

import collections
import functools
import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import checked
import numpy as np
from kernel_jobs import JOBS
from numba import cuda
from numba.cuda import dispatcher as numba_dispatcher

from cubinet._model import sightings, tuning_choices
from cubinet._run import observers
from cubinet._tune import catalogue, contest, devices
from cubinet._tune.contenders import Contenders
from cubinet._tune.copies import Copies
from cubinet._tune.launches import Array, Launch, Untimed

ON_CPU = os.environ.get("CUBINET_DEVICE") == "cpu"
STALL = 'extern "C" __global__ void stall() { for (int i = 0; i < 50; i++) __nanosleep(100000); }'


class Stalled:
    """A GPU that is kept busy for longer than the JIT takes to launch a kernel."""

    def __init__(self, device):
        import cupy

        self._device = device
        self._stream = cupy.cuda.ExternalStream(device.stream)
        self._stall = cupy.RawKernel(STALL, "stall")

    def microseconds(self, run):
        with self._stream:
            self._stall((1,), (1,), ())
        return self._device.microseconds(run)


def for_numba(array, item):
    if item["kind"] == "record":
        raise Untimed("this benchmark hands no records to the JIT")
    dtype = np.dtype(bool if item["kind"] == "bool" else item["name"])
    interface = {"version": 3, "typestr": dtype.str, "data": (array.address, False)}
    interface |= {"shape": array.shape, "strides": array.strides}
    return cuda.from_cuda_array_interface(interface, sync=False)


def by_the_jit(dispatcher, types, launch, copies):
    kernel = numba_dispatcher._Kernel(dispatcher.py_func, types, **dispatcher.targetoptions)
    kernel.bind()  # or its first launch would link it, and leave the race few rounds
    stream = launch.stream and cuda.external_stream(launch.stream)
    shape = launch.grid, launch.block, cuda.cudadrv.driver._to_core_stream(stream), launch.shared
    return functools.partial(kernel.launch, copies.arguments_as(for_numba), *shape)


def with_seen_values(spec, kernel, launch):
    """As `cubinet run` and `cubinet record` would specialise it."""
    shaped = [
        SimpleNamespace(shape=Array(*a).shape) if type(a) is list else a for a in launch.arguments
    ]
    bounds = kernel._entry["signatures"][launch.signature].get("loop_bounds", [])
    case = sightings.case_in(bounds, shaped)
    return replace(
        spec, signatures=[replace(spec.signatures[launch.signature], seen=[case] if case else [])]
    )


def measure(folder, turn, dispatcher, types, spec, launch):
    with devices.device_of(launch) as device:
        known = catalogue.Catalogue.create(folder, {"library": [spec]}, {}, [device.architecture])
        trial = known.trial(known.items[0], device.architecture, mapped=True)
        if trial.refusal:
            raise Untimed(trial.refusal)
        contenders = Contenders(trial)
        copies = Copies(launch, contenders.default.types, device, contenders.sums)
        theirs = None if ON_CPU else by_the_jit(dispatcher, types, launch, copies)
        with catalogue.locked(turn):
            field = contenders.field_for(launch, copies, device)
            timing = contest.timing_of(launch, field, copies, device, folder)
            tuned = tuning_choices.winner(tuning_choices.decide([timing]), timing)
            # A second race, since the winner of the first has also been lucky.
            runs = {name: field.runs[name] for name in (field.default, tuned)}
            runs["baseline"] = theirs or field.runs["general"]
            times, _ = contest.race(runs, copies, device if ON_CPU else Stalled(device))
    shape = " / ".join("x".join(map(str, sizes)) for sizes in (launch.grid, launch.block))
    row = {"baseline": times["baseline"], "cubinet": times[field.default], "tuned": times[tuned]}
    row["contenders"] = timing.microseconds  # not shown; the cost model is fitted to these
    variant = field.default if tuned == field.default else f"{field.default} -> {tuned}"
    return row | {"launch": shape, "variant": variant}


def main():
    name, out, share, shares = sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:])
    turn = out.with_name("gpu.lock")
    checked.prepare(name, on_cpu=ON_CPU)
    rows, sizes, counts = {}, {}, collections.Counter()

    def launching(dispatcher, types, spec, kernel, *details):
        launch = Launch(*details)
        key = spec.signatures[launch.signature].program.fingerprint  # it may be made many times
        counts[key] += 1
        with catalogue.locked(turn):  # this launch must not disturb another process's race
            if list(counts).index(key) % shares != share:
                return
        again = counts[key] == 3 and launch.threads >= sizes[key]  # the first may do less
        if again or launch.threads >= 2 * sizes.get(key, 0):
            sizes[key], rows[key] = launch.threads, {"kernel": spec.name}
            own = with_seen_values(spec, kernel, launch)
            try:
                rows[key] |= measure(folder, turn, dispatcher, types[launch.signature], own, launch)
            except Untimed as error:
                rows[key]["problem"] = str(error)
            except Exception as error:  # the library's other kernels can still be timed
                rows[key]["problem"] = f"that failed with {error!r}"
            out.write_text(json.dumps(list(rows.values())))

    def made(dispatcher, types, spec, kernel):
        kernel._watch(functools.partial(launching, dispatcher, types, spec))

    observers.add_for_kernels(made)
    out.write_text("[]")
    np.random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        JOBS[name]()


if __name__ == "__main__":
    main()
