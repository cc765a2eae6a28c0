"""Bugs to plant in kernels/device/, each as one edit.

Plain Numba compiles them for compute-sanitizer, so the shape of an array cannot be computed.
"""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    job: str  # of jobs.py
    old: str  # its first occurrence after `after` is replaced
    new: str
    kind: str  # of the finding
    line: str  # the finding must be at a line that holds this text, in the edited file
    after: str = ""


SYNC = "cuda.syncthreads()"
TILE_READ = "out[left + ty, top + tx] = tile[tx, ty]"
PRODUCT = "total += a_tile[ty, k] * b_tile[k, tx]"
DIFFERENCE = "difference = a_tile[ty, k] - b_tile[tx, k]"
LOAD = "tile[ty, tx] = matrix[top + ty, left + tx]"
AROUND = "around = u[y, x - 1]"
FOLD = "value = combine(value, per_warp[warp])"
XOR = "cuda.shfl_xor_sync(ALL_LANES, value, distance)"
COUNT = "cuda.atomic.add(block_counts, index, 1)"
CARRY = "carry += per_warp[earlier]"

BUGS = [
    Bug("one past the end", "axpy", "i < len(y)", "i <= len(y)", "bounds", "y[i] += a * x[i]"),
    Bug("index ignores the block", "axpy", "cuda.grid(1)", "cuda.threadIdx.x", "race", "y[i] +="),
    Bug("reads a neighbour's output", "axpy", "a * x[i]", "a * y[i - 1]", "race", "y[i] +="),
    Bug(
        "failed assert",
        "axpy",
        "    i = cuda.grid(1)\n",
        "    i = cuda.grid(1)\n    assert i < len(y)\n",
        "raise",
        "assert i",
    ),
    Bug(
        "misaligned view",
        "axpy",
        "a * x[i]",
        "a * x.view(np.uint8)[2:6].view(np.float32)[0]",
        "misaligned",
        "y[i] +=",
    ),
    Bug(
        "tile runs into the next row",
        "transpose",
        "left + tx < matrix.shape[1]",
        "left + tx <= matrix.shape[1] and top + ty + 1 < matrix.shape[0]",
        "bounds",
        LOAD,
    ),
    Bug("no barrier after the load", "transpose", SYNC, "pass", "race", TILE_READ),
    Bug("syncwarp for a barrier", "transpose", SYNC, "cuda.syncwarp()", "race", TILE_READ),
    Bug(
        "reads the padding", "transpose", "tile[tx, ty]", "tile[tx, ty + 1]", "unwritten", "ty + 1]"
    ),
    Bug("tile too narrow", "transpose", "(TILE, PADDED)", "(PADDED, 15)", "bounds", LOAD),
    Bug(
        "dynamic shared memory too small",
        "transpose",
        "cuda.shared.array((TILE, PADDED), a.dtype)",
        "cuda.shared.array(0, a.dtype)\n    tile[cuda.threadIdx.y * PADDED] = 0\n"
        "    tile = cuda.shared.array((TILE, PADDED), a.dtype)",
        "bounds",
        "* PADDED] = 0",
    ),
    Bug("no barrier before the product", "matmul", SYNC, "pass", "race", PRODUCT, "def matmul"),
    Bug("no barrier after the product", "matmul", SYNC, "pass", "race", PRODUCT, PRODUCT),
    Bug(
        "returns before a barrier",
        "matmul",
        "    total = a.dtype.type(0)\n",
        "    total = a.dtype.type(0)\n    if top + ty >= out.shape[0]:\n        return\n"
        f"    {SYNC}  # first\n",
        "barrier",
        "# first",
    ),
    Bug("edge of a tile not cleared", "matmul", "tile[ty, tx] = 0", "pass", "unwritten", PRODUCT),
    Bug(
        "adds to a fresh output",
        "matmul",
        "left + tx] = total",
        "left + tx] += total",
        "unwritten",
        "] += total",
    ),
    Bug(
        "one step too many",
        "distances",
        "range(TILE)",
        "range(PADDED)",
        "bounds",
        DIFFERENCE,
        "def pairwise",
    ),
    Bug(
        "barrier in a branch",
        "distances",
        SYNC,
        f"if tx < 8:\n            {SYNC}  # half",
        "barrier",
        "# half",
        DIFFERENCE,
    ),
    Bug(
        "east edge wraps to the next row",
        "stencil2d",
        "0 < x < nx - 1",
        "0 < x < nx",
        "bounds",
        AROUND,
    ),
    Bug("south edge", "stencil2d", "0 < y < ny - 1", "0 < y < ny", "bounds", AROUND),
    Bug("in place", "stencil2d", "out[y, x] = centre", "u[y, x] = centre", "race", AROUND),
    Bug(
        "axes swapped",
        "stencil3d",
        "out[z, y, x] = u[z, y, x]",
        "out[z, x, y] = u[z, y, x]",
        "bounds",
        "out[z, x, y]",
    ),
    Bug("no barrier before the fold", "sums", SYNC, "pass", "race", FOLD),
    Bug("no barrier after the fold", "sums", SYNC, "pass", "race", FOLD, FOLD),
    Bug(
        "every lane stores",
        "sums",
        "thread % WARP == 0:\n                per_warp[thread // WARP] = value",
        "True:\n                per_warp[thread // WARP] = value + thread",
        "race",
        "value + thread",
    ),
    Bug("half a mask", "sums", XOR, XOR.replace("ALL_LANES", "0xFFFF"), "mask", "shfl_xor_sync"),
    Bug(
        "shuffle in a branch",
        "sums",
        f"value = combine(value, {XOR})",
        f"if thread % WARP < distance:\n                    value = combine(value, {XOR})",
        "mask",
        "shfl_xor_sync",
    ),
    Bug(
        "value of an absent lane",
        "sums",
        f"value = combine(value, {XOR})",
        "if thread % WARP < 16:\n                    value = combine(value, "
        f"{XOR.replace('ALL_LANES', '0xFFFF')})",
        "shuffle",
        "shfl_xor_sync",
    ),
    Bug(
        "all blocks store one partial",
        "sums",
        "partials[part] = value",
        "partials[0] = value",
        "race",
        "partials[0] = value",
    ),
    Bug(
        "local array too short",
        "scan",
        "local.array(ROUNDS,",
        "local.array(3,",
        "bounds",
        "values[k] = carry",
    ),
    Bug(
        "local array partly written",
        "scan",
        "range(ROUNDS)",
        "range(ROUNDS - 1)",
        "unwritten",
        "out[i] = carry + values[k]",
    ),
    Bug("no barrier between warps", "scan", SYNC, "pass", "race", CARRY),
    Bug(
        "tile joined with its last element",
        "join",
        "TILE - 1, BLOCK",
        "TILE, BLOCK",
        "race",
        "out[i] +=",
    ),
    Bug("counts not cleared", "histogram", "block_counts[index] = 0", "pass", "unwritten", COUNT),
    Bug("no barrier after clearing", "histogram", SYNC, "pass", "race", COUNT),
    Bug("no barrier before the flush", "histogram", SYNC, "pass", "race", COUNT, COUNT),
    Bug(
        "shared count not atomic", "histogram", COUNT, "block_counts[index] += 1", "race", "] += 1"
    ),
    Bug(
        "global count not atomic",
        "histogram",
        "cuda.atomic.add(counts, index, block_counts[index])",
        "counts[index] += block_counts[index]",
        "race",
        "counts[index] +=",
    ),
    Bug(
        "atomic one bin too far",
        "histogram",
        "add(counts, index, block",
        "add(counts, index + 1, block",
        "bounds",
        "index + 1, block",
    ),
    Bug(
        "threads share a generator",
        "transport",
        "follow(layers, states, stream, escaped, absorbed, track)",
        "follow(layers, states, stream // 2, escaped, absorbed, track)",
        "race",
        "uniform(states, stream)",
        "def slab_transport",
    ),
    Bug(
        "layer past the last",
        "transport",
        "0 <= index < len(layers)",
        "0 <= index <= len(layers)",
        "bounds",
        "layer = layers[index]",
    ),
    Bug(
        "raise in a device function",
        "transport",
        "    cuda.atomic.add(escaped,",
        "    if index < 0:\n        raise ValueError('reflected')\n    cuda.atomic.add(escaped,",
        "raise",
        "raise ValueError",
    ),
]


def planted(bug: Bug, source: str) -> str:
    start = source.index(bug.old, source.index(bug.after))
    return source[:start] + bug.new + source[start + len(bug.old) :]
