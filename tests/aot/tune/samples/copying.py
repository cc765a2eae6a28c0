"""Copies a made-up launch, changes the copies in several ways, and prints whether they agree."""

import ctypes
import json

import numpy as np

from cubinet._run import launcher

launcher.load()
from cubinet._tune import contest, devices  # noqa: E402
from cubinet._tune.copies import Copies  # noqa: E402
from cubinet._tune.launches import Launch, Untimed  # noqa: E402


def described(array):
    low, high = np.lib.array_utils.byte_bounds(array)
    at = array.ctypes.data
    return [at, at - low, high - at, array.itemsize, array.shape, array.strides]


def typed(kind, written):
    return {"kind": "array", "written": written, "item": {"kind": kind, "size": 4}}


def launch_of(*arguments):
    return Launch(0, 0, (1, 1, 1), (1, 1, 1), 0, 0, None, arguments)


floats, counts, alone = np.ones(64, "f4"), np.ones(4, "i4"), np.ones(4, "f4")
arrays = floats[40:0:-2], floats[30:], counts, alone
launch = launch_of((described(arrays[0]), 5), *map(described, arrays[1:]))
pair = {"kind": "tuple", "items": [typed("float", True), {"kind": "int"}]}
types = [pair, typed("float", False), typed("int", True), typed("float", False)]


def agrees(copies, address, kind, value):
    copies.restore()
    expected = copies.results()
    kind.from_address(address).value = value
    return copies.agree(expected)


with devices.device_of(launch) as device:
    exact, loose = (Copies(launch, types, device, sums) for sums in (False, True))
    first, second, count, read = (
        each._address for each in (loose.arguments[0][0], *loose.arguments[1:])
    )
    facts = {
        "distances kept": (first - second, (first - arrays[0].ctypes.data) % 256) == (40, 0),
        "input left in place": read == alone.ctypes.data,
        "rounding, without sums": agrees(
            exact, exact.arguments[0][0]._address, ctypes.c_float, 1.00001
        ),
        "rounding": agrees(loose, first, ctypes.c_float, 1.00001),
        "an error": agrees(loose, first, ctypes.c_float, 1.1),
        "a count": agrees(loose, count, ctypes.c_int, 2),
        "a gap": agrees(loose, first - 4, ctypes.c_float, 1.00001),
        "originals unchanged": bool((floats == 1).all() and (counts == 1).all()),
    }
    try:  # as another stream would, between two contenders
        runs = {"general": lambda: None, "first": lambda: counts.fill(2), "second": lambda: None}
        contest.wrong_among(runs, exact)
    except Untimed as error:
        facts["inputs that change"] = str(error)[:16]
    try:
        Copies(launch_of([4096, 0, 1 << 50, 4, (1 << 48,), (4,)]), types[2:3], device, False)
    except Untimed as error:
        facts["too large"] = str(error)[:29]
print(json.dumps(facts))
