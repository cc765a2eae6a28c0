"""Run the suite on the `cpu` architecture, with cubinet's host API in place of Numba's."""

import importlib
import itertools
import os
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import api, compiler, dispatcher, random
from numba.cuda.cudadrv import devices, driver
from numba.cuda.typing.typeof import typeof, typeof_impl

from support.compiling import link_module

from . import compiler as ahead_of_time


class OnCpu:
    """Each kernel is linked into an extension of its own. It is compiled for a GPU as well."""

    def __init__(self):
        self._work = tempfile.TemporaryDirectory()
        self._numbers = itertools.count()
        sys.path.append(os.path.join(self._work.name, "site"))
        _replace_host_api(importlib.import_module("carrier").cuda)

    def load(self, function, types):
        name = f"kernel_{os.getpid()}_{next(self._numbers)}"
        module = ahead_of_time.compile_kernel(function, types, "sm_75 cpu", name)
        link_module(module, self._work.name)
        importlib.invalidate_caches()
        return getattr(importlib.import_module(name), ahead_of_time.NAME)

    def fault(self):
        return None


def _replace_host_api(ours):
    for name in ours.__all__:
        for module in (cuda, api, random):
            if hasattr(module, name) and name != "random":
                setattr(module, name, getattr(ours, name))
    dispatcher.get_current_device = compiler.get_current_device = ours.get_current_device
    devices.get_context = ours.current_context
    driver._to_core_stream = lambda stream: SimpleNamespace(handle=0)

    @typeof_impl.register(ours.DeviceNDArray)
    def _(array, context):
        like = np.lib.stride_tricks.as_strided(np.empty(1, array.dtype), array.shape, array.strides)
        return typeof(like[()] if array.dtype.names and not array.ndim else like)
