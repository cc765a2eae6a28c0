"""Run one of programs.py at a small size: cubinet run --check -- python checked.py NAME.

It needs no GPU. fbpic and datashader get a stand-in for CuPy, and fbpic launches through Numba.
"""

import collections
import sys
import warnings

import host_cupy
import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from programs import PROGRAMS


def prepare(name, on_cpu=True):
    """Have all the library's launches go through Numba."""
    warnings.filterwarnings("ignore", "Grid size")
    if on_cpu and name in ("fbpic", "datashader"):
        host_cupy.install()
    if name == "fbpic":
        import fbpic.utils.cuda

        own = fbpic.utils.cuda.compile_cupy
        own.__init__ = lambda self, function: vars(self).update(kernel=cuda.jit(function))
        own.__getitem__ = lambda self, launch: self.kernel[launch]
        own.specialize = lambda self, signature: self


def main():
    (name,) = sys.argv[1:]
    prepare(name)
    launches, launch = collections.Counter(), dispatcher._LaunchConfiguration.__call__

    def counted(self, *arguments):
        launches[self.dispatcher] += 1
        launch(self, *arguments)

    dispatcher._LaunchConfiguration.__call__ = counted
    np.random.seed(0)
    PROGRAMS[name](small=True)[0]()
    print(f"{name}: nothing is found in {launches.total()} launches of {len(launches)} kernels.")


if __name__ == "__main__":
    main()
