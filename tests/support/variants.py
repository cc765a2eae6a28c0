"""Kernels with only some of their variants."""

import copy


def unmapped(kernel):
    """The kernel without its mappings, so that the driver gets the launch that was asked for."""
    entry = copy.deepcopy(kernel._entry)
    for signature in entry["signatures"]:
        signature["variants"] = [each for each in signature["variants"] if "mapping" not in each]
    return type(kernel)(kernel._module, entry)


def each_mapping(kernel):
    """Each mapping of the first signature, with a kernel that has only that and `general`."""
    found = []
    for variant in kernel._entry["signatures"][0]["variants"]:
        if "mapping" in variant:
            entry = copy.deepcopy(kernel._entry)
            kept = [c for c in variant["conditions"] if c["kind"] not in ("fills", "warp_shape")]
            entry["signatures"][0]["variants"][:-1] = [variant | {"conditions": kept}]
            found.append((variant["mapping"], type(kernel)(kernel._module, entry)))
    return found
