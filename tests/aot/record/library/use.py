"""Stands for the library's tests."""

import multiprocessing
import os
import sys

import numpy as np
from numba import cuda
from shapes import gpu, options


def in_child(kind):
    gpu.in_child[1, 1](np.zeros(1, kind))
    os._exit(0)


gpu.shift[1, 2](np.zeros(2, "f4"), 1)
gpu.shift.forall(2, tpb=2)(np.zeros(2, "i8"), 1)
gpu.eager[1, 1](np.zeros(1, "f4"), 1.0)
gpu.make_scale(3, np.float32)[1, 1](np.ones(1))
gpu.make_doubled(3)[1, 1](np.ones(1))
for factory in gpu.make_wrapped, gpu.Maker.make, gpu.make_wide:
    factory(2)[1, 1](np.ones(1))
gpu.launch_local(np.ones(1))

records = np.zeros(1, np.dtype([("tag", "i1"), ("weight", "f8")], align=True))
constant = np.ones(1)
constant.flags.writeable = False
gpu.mixed[1, 1](
    np.zeros(1), records, cuda.In(constant),
    np.array(2.0), (1, (2.0, 3.0)), options.Point(1.0, 2), options.Mode.DOUBLE,
)  # fmt: skip

fork = multiprocessing.get_context("fork")
kinds = () if "no children" in sys.argv else ("i1", "i2", "i4")  # CUDA does not survive a fork
children = [fork.Process(target=in_child, args=(kind,)) for kind in kinds]
for child in children:
    child.start()
for child in children:
    child.join()
sys.exit(3)
