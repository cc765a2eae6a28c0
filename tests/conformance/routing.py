"""Make Numba's dispatchers compile with cubinet's compiler and launch with its launcher.

Numba still types the arguments, which stands for an author's signatures. Its own launcher is
disabled, so no kernel can be left to the JIT.
"""

import functools
import importlib
import math
import os
import sys
from types import SimpleNamespace

from cubinet._frontends.numba_cuda import patches

from . import journal

patches.restore_row_stack()

from numba import cuda  # noqa: E402
from numba.cuda import dispatcher, types  # noqa: E402

from cubinet._frontends.numba_cuda import live  # noqa: E402
from cubinet._model import bundle  # noqa: E402

from . import compiler  # noqa: E402

SITE = "CUBINET_CONFORMANCE_SITE"  # the folder of the module `carrier`, which holds the launcher
NumbaKernel = dispatcher._Kernel


class OnGpu:
    @property
    def architectures(self):
        return "sm_{}{}".format(*cuda.get_current_device().compute_capability)

    def load(self, function, types):
        module = compiler.compile_kernel(function, types, self.architectures, "carrier")
        namespace = {}
        bind = importlib.import_module("carrier._runtime").bind
        bind(namespace, bundle.pack(module.manifest, module.code))
        return namespace["__getattr__"](compiler.NAME)

    def fault(self):
        """The error that a kernel has left in the context, if any."""
        try:
            cuda.synchronize()
        except Exception as error:
            return repr(error)
        return None


class Kernel:
    """Takes the place of Numba's compiled kernel."""

    target = OnGpu()
    launch_config_sensitive = objectmode = False
    entry_point = None

    def __init__(self, function, argument_types, **options):
        if options.get("device"):
            raise RuntimeError("Cannot compile a device function as a kernel")
        self.py_func, self.argument_types, self._options = function, argument_types, options
        self.signature = types.void(*argument_types)
        source = SimpleNamespace(py_func=function, targetoptions=options)
        self._kernel = self.target.load(source, argument_types)
        self._noted = set()
        journal.note("compiled")

    def bind(self):
        """The launcher loads a kernel at its first launch."""

    def launch(self, args, grid, block, stream=0, shared=0):
        handle = int(stream.handle) if stream else 0
        self.run(self._kernel[grid, block, handle if handle > 1 else 0, shared], args)

    def run(self, configured, args):
        variants = self._kernel._entry["signatures"][0]["variants"]
        before = [self._kernel._launches(0, index) for index in range(len(variants))]
        try:
            configured(*args)
        finally:
            for index, variant in enumerate(variants):
                key = os.environ.get(journal.TEST), index
                if self._kernel._launches(0, index) > before[index] and key not in self._noted:
                    self._noted.add(key)
                    journal.note("launched", variant=variant["name"])

    def max_cooperative_grid_blocks(self, blockdim, dynsmemsize=0):
        """For our code, which may need other resources than Numba's."""
        self._kernel.info()  # which loads it
        general = self._kernel._entry["signatures"][0]["variants"][-1]["entry"]
        function = next(f for key, f in self._kernel._functions.items() if key[0] == general)
        threads = math.prod(blockdim) if isinstance(blockdim, tuple) else blockdim
        query = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        driver = importlib.import_module("carrier._runtime.driver")
        blocks = driver.get(query, ..., function.handle, threads, dynsmemsize)
        return blocks * cuda.get_current_device().MULTIPROCESSOR_COUNT

    def __getattr__(self, name):
        """A test that reads Numba's IR or assembly gets Numba's. That kernel never runs."""
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._numbas, name)

    @functools.cached_property
    def _numbas(self):
        return NumbaKernel(self.py_func, self.argument_types, **self._options)


def forall(self, *args):
    if self.ntasks:
        specialized = self.dispatcher
        if not specialized.specialized:
            specialized = specialized.specialize(*args)
        (kernel,) = specialized.overloads.values()
        shape = self.ntasks, self.thread_per_block, self.stream, self.sharedmem
        kernel.run(kernel._kernel.forall(*shape), args)


def escaped(*_):
    journal.note("escaped")
    raise AssertionError("A launch was left to Numba's JIT.")


@functools.cache
def install():
    sys.path.append(os.environ[SITE])
    live.install()
    dispatcher._Kernel = Kernel
    dispatcher.ForAll.__call__ = forall
    NumbaKernel.launch = dispatcher.launch = escaped
    if os.environ.get("CUBINET_DEVICE") == "cpu":
        from .without_gpu import OnCpu

        Kernel.target = OnCpu()
