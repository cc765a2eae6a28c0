"""A launch runs the first variant whose conditions hold: never one whose conditions do not."""

import math
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from support.variants import unmapped

EXTENTS = st.sampled_from([1, 2, 3, 2**15, 2**29 - 1, 2**29, 2**30 - 1, 2**30, 2**31])
STEPS = st.sampled_from([1, 1, 1, 2, -1, 2**28, 2**29])
OFFSETS = st.sampled_from([0, 4, 8, 12, 16, 2**31 - 4, 2**31, 2**60, 2**61])


def bounds(array):
    reaches = [stride * (n - 1) for stride, n in zip(array.strides, array.shape, strict=True)]
    below, above = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    return array.address + below, array.address + above + 4


def holds(condition, arrays, launch):
    if condition["kind"] == "small_grid":
        return all(np.multiply(launch.grid, launch.block) < 2**30)
    (position,) = condition["place"]
    array, other = arrays[position], arrays[1 - position]
    (start, end), (other_start, other_end) = bounds(array), bounds(other)
    in_c_order = tuple(4 * math.prod(array.shape[axis + 1 :]) for axis in range(len(array.shape)))
    return {
        "disjoint": end <= other_start or other_end <= start,
        "small": math.prod(array.shape) < 2**30
        and max(end - start, *map(abs, array.strides)) < 2**31,
        "aligned": array.address % condition.get("bytes", 1) == 0,
        "contiguous": array.strides == in_c_order,
    }[condition["kind"]]


def test_the_first_variant_whose_conditions_hold_runs(kernels, standin, imitate):
    library, seen = imitate("torch"), set()
    arrays = {dtype: [library.array(np.zeros(1, dtype)) for _ in "xy"] for dtype in ("i4", "f4")}
    layouts = st.builds(SimpleNamespace, offset=OFFSETS, step=STEPS)
    copy = unmapped(kernels.copy)  # test_mappings.py has the conditions on a launch

    @settings(max_examples=200)
    @given(st.sampled_from([0, 1, 2, 3]), EXTENTS, layouts, layouts, st.sampled_from([1, 2**22]))
    def check(rows, length, first, second, blocks):
        kernel, pair = (copy, arrays["f4"]) if rows else (kernels.accumulate, arrays["i4"])
        for array, layout in zip(pair, (first, second), strict=True):
            array.address = 2**62 + layout.offset
            array.shape = (rows, length) if rows else (length,)
            array.strides = (4 * length, 4 * layout.step)[-len(array.shape) :]
        standin.forget()
        kernel[blocks, 256](*pair)
        (launch,) = standin.launches()
        for signature in kernel._entry["signatures"]:
            if launch.entry in [variant["entry"] for variant in signature["variants"]]:
                suited = (
                    variant
                    for variant in signature["variants"]
                    if all(holds(condition, pair, launch) for condition in variant["conditions"])
                )
                variant = next(suited)
                assert variant["entry"] == launch.entry
                seen.add(variant["name"])

    check()
    assert seen == {"fast", "general"}
