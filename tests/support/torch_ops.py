"""Inputs, a reference and a probe, for the tests of operators against the real PyTorch."""

import sys


def weigh(x, w, shift):
    return x * x * w + shift, x.sum(-1)


def python_frames(function):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function()
    finally:
        sys.setprofile(None)
    return names[1:]


def pair(ops, *leading, **options):
    return ops.random(*leading, 5, **options), ops.random(5, **options)
