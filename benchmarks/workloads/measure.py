"""Run one of programs.py in this process, and say what it took.

    measure.py NAME OUT [SITE [foreign]]

SITE is a folder into which a wheel is installed. Nothing here knows whether there is one.
With `foreign`, this Python poses as another release than the one that made the captures.
The first result goes to OUT.npy. The job then runs again for each line of the standard input.
Each run is answered by a line of JSON.
"""

import functools
import gc
import importlib.util
import json
import os
import site
import sys
import time

import numpy as np
from programs import PROGRAMS


class Stopwatch:
    """Adds up the time inside some functions, without counting nested calls twice.

    It collects garbage before it first starts. The imports leave a full collection due, which takes
    longer than a match and would count against whatever code happens to set it off.
    """

    def __init__(self, collects=False):
        self._collects = collects
        self.seconds, self.calls, self._depth = 0.0, 0, 0

    def watch(self, owner, name):
        function = getattr(owner, name)

        @functools.wraps(function)
        def timed(*args, **kwargs):
            if self._collects and not (self.calls or self._depth):
                gc.collect()
            start = time.perf_counter()
            self._depth += 1
            try:
                return function(*args, **kwargs)
            finally:
                self._depth -= 1
                self.calls += 1
                self.seconds += 0 if self._depth else time.perf_counter() - start

        setattr(owner, name, timed)


def main():
    (name, out), sites = sys.argv[1:3], sys.argv[3:4]
    if sys.argv[4:] == ["foreign"]:
        importlib.util.MAGIC_NUMBER = b"none"  # part of a digest of bytecode; imports ignore it
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # for what the libraries print
    start = time.perf_counter()
    for folder in sites:
        site.addsitedir(folder)
    vars(np).setdefault("row_stack", np.vstack)  # numba-cuda needs it, and NumPy 2.5 has none
    from numba import cuda
    from numba.cuda import dispatcher

    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    cuda.current_context()
    # What a signature costs: to be compiled or matched, and to be loaded.
    compiling, loading, by_numba = Stopwatch(collects=True), Stopwatch(), Stopwatch()
    compiling.watch(dispatcher.CUDADispatcher, "compile")
    by_numba.watch(dispatcher, "compile_cuda")
    for module in [module for key, module in sys.modules.items() if key.endswith(".jit.serving")]:
        runtime = module.__name__.removesuffix(".jit.serving")
        for watch in loading, compiling:
            watch.watch(__import__(f"{runtime}.kernel", fromlist=["_"]), "load")
    compiling.watch(dispatcher, "compile_cuda")

    def answer(start):
        figures = {"seconds": time.perf_counter() - start, "compiling": compiling.seconds}
        figures |= {"loading": loading.seconds, "by_numba": by_numba.calls, "tolerance": tolerance}
        print(json.dumps(figures), file=answers, flush=True)

    np.random.seed(0)
    work, tolerance = PROGRAMS[name]()
    np.save(f"{out}.npy", work())
    answer(start)
    for _ in sys.stdin:
        start = time.perf_counter()
        work()
        answer(start)


if __name__ == "__main__":
    main()
