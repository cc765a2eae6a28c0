"""Launches that are large enough for all cores. It prints what each has led to, and left behind.

The argument says how often to run each case.
"""

import hashlib
import json
import sys

import numpy as np
from numba import cuda, float32, int64, uint8
from numba.cuda import types
from numba.cuda.extending import intrinsic
from numba.cuda.np.numpy_support import carray

BLOCKS, THREADS = 4096, 64
COUNT = BLOCKS * THREADS
FIRST, LAST = 5, COUNT - 5  # two threads that are far apart
NOTHING, READ, WRITE, ADD, FETCH, READ_BYTE, WRITE_BYTE = range(7)
PAIR = np.dtype([("flag", "u1"), ("value", "f8")], align=True)
CASES = {}


@cuda.jit(device=True)
def use(how, a, out, i):
    if how == READ:
        out[i] += a[1]
    elif how == WRITE:
        a[1] = i
    elif how == ADD:
        cuda.atomic.add(a, 1, 1)
    elif how == FETCH:
        out[i] += cuda.atomic.add(a, 1, 1)
    elif how == READ_BYTE:
        out[i] += a.view(uint8)[9]
    elif how == WRITE_BYTE:
        a.view(uint8)[9] = i


@cuda.jit
def meeting(first, last, a, out):
    """Every thread changes `out`, so one that ran twice would show."""
    i = cuda.grid(1)
    out[i] += i
    use(first if i == FIRST else last if i == LAST else NOTHING, a, out, i)


def meet(first, last):
    def launch(arrays):
        arrays += [np.ones(4, np.int64), np.ones(COUNT, np.int64)]
        meeting[BLOCKS, THREADS](first, last, *arrays)

    return launch


GROUPS = {READ: "read", READ_BYTE: "read", ADD: "atomic", FETCH: "atomic"}
for first in range(READ, WRITE_BYTE + 1):
    for last in range(READ, WRITE_BYTE + 1):
        agree = first in GROUPS and GROUPS[first] == GROUPS.get(last)
        CASES[f"meet_{first}_{last}"] = meet(first, last), None if agree else "race"


@intrinsic
def pointer_to(typing, address):
    kind = types.CPointer(int64)

    def code(context, builder, signature, arguments):
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(address), code


@cuda.jit
def working(mode, a, out, fresh, elsewhere):
    i = cuda.grid(1)
    s = cuda.shared.array(THREADS, int64)
    s[cuda.threadIdx.x] = i
    cuda.syncthreads()
    out[i] += s[THREADS - 1 - cuda.threadIdx.x]
    if mode == 0:
        cuda.atomic.add(a, i % 4, i)
    elif mode == 1:
        out[i] += cuda.atomic.add(a, 0, 1)
    elif mode == 2:
        a[0] = 7
    elif mode == 3:
        a[0] = a[0] * 3 + i  # cubinet: ignore[race]
    elif mode == 4 and i % 10_000 == 9_999:
        out[i + COUNT] = 0
    elif mode == 5 and i % 10_000 == 9_999:
        raise ValueError
    elif mode == 6:
        out[i] += fresh[i] if i % 10_000 == 9_999 else 0
        fresh[i] = 1
    elif mode == 7 and i == FIRST:
        cuda.atomic.add(fresh, 0, 1)
    elif mode == 7 and i % THREADS == 0 and i > COUNT // 8:
        cuda.atomic.add(fresh, 0, 1)  # cubinet: ignore[unwritten]
    elif mode == 8:
        carray(pointer_to(elsewhere), COUNT)[i] += 1
        if i in (FIRST, LAST):
            a[0] = 7
    elif mode == 9 and i == FIRST:
        while a[0] == 1:
            pass
    elif mode == 10 and i == LAST:
        cuda.syncthreads()
    elif mode == 11 and i % 10_000 == 9_999:
        print(i)
    elif mode == 12:
        fresh[i] = i if i < LAST else fresh[i - 1]


def work(mode):
    def launch(arrays):
        fresh, elsewhere = cuda.device_array(COUNT, np.int64), np.ones(COUNT, np.int64)
        arrays += [np.ones(4, np.int64), np.ones(2 * COUNT, np.int64)[::2], fresh, elsewhere]
        working[BLOCKS, THREADS](mode, *arrays[:3], elsewhere.ctypes.data)

    return launch


for mode, (name, kind) in enumerate([
    ("sums", None), ("tickets", None), ("same_value", None), ("excused", None),
    ("outside", "bounds"), ("raised", "raise"), ("unwritten", "unwritten"),
    ("unwritten_atomic", "unwritten"), ("raw_pointer", None), ("waiting", "hang"),
    ("divergent", "barrier"), ("printing", None), ("neighbour", "race"),
]):  # fmt: skip
    CASES[name] = work(mode), kind


@cuda.jit
def fill_fields(pairs):
    i = cuda.grid(1)
    pair = pairs[i % (COUNT // 2)]
    if i < COUNT // 2:
        pair.flag += 1
    else:
        pair.value += i


def fields(arrays):
    arrays.append(np.zeros(COUNT // 2, PAIR))
    fill_fields[BLOCKS, THREADS](*arrays)


@cuda.jit
def probing(mode, flag, out):
    """A late thread searches, in a loop that never pauses, for what a slow early one stores."""
    i = cuda.grid(1)
    if i == FIRST:
        for _ in range(1_000_000):
            out[i] += 1
        flag[mode] = 1
    elif i == LAST:
        slot = 0
        while flag[slot] == 0:
            slot = (slot + 1) % len(flag)


def probe(mode):
    def launch(arrays):
        arrays += [np.zeros(2, np.int64), np.zeros(COUNT, np.int64)]
        probing[BLOCKS, THREADS](mode, *arrays)

    return launch


CASES |= {"probes": (probe(0), "race"), "probes_in_vain": (probe(2), "bounds")}


@cuda.jit(debug=True, opt=False)
def raising(out):
    i = cuda.grid(1)
    out[i] += 1
    if i % 10_000 == 9_999:
        raise KeyError("seen")


def debugged(arrays):
    arrays.append(np.zeros(COUNT))
    raising[BLOCKS, THREADS](*arrays)


CASES |= {"fields": (fields, None), "debugged": (debugged, "KeyError")}


def outcome(launch, expected):
    arrays, kind, text = [], None, ""
    try:
        launch(arrays)
    except Exception as error:
        kind, text = getattr(error, "kind", type(error).__name__), str(error)
    hosted = (each.copy_to_host() if hasattr(each, "copy_to_host") else each for each in arrays)
    left = hashlib.sha256(b"".join(each.tobytes() for each in hosted)).hexdigest()
    return {"expected": expected, "kind": kind, "text": text, "left": left}


@cuda.jit
def rounding(x, total):
    """The sum tells in which order its terms came."""
    i = cuda.grid(1)
    x[i].value += 1
    cuda.atomic.add(total, 0, float32(i))


def sums():
    totals = np.zeros((20, 1), np.float32)
    for total in totals:
        rounding[4 * BLOCKS, THREADS](np.zeros(4 * COUNT, PAIR), total)
    return np.unique(totals).tolist()


if __name__ == "__main__":
    rounds = [{name: outcome(*CASES[name]) for name in CASES} for _ in range(int(sys.argv[1]))]
    print(json.dumps({"rounds": rounds, "sums": sums()}))
