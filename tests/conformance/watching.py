"""An observer of `cubinet run`, in every process of the suite: it keeps the journal of kernels."""

import atexit
import os
import signal
import threading

from numba import cuda
from numba.cuda import dispatcher

from cubinet._run import compiler, observers

from . import journal

TIME_LIMIT = 100  # seconds for each stage of a compilation

_thread = threading.local()
_counts = {}  # (kernel, signature, variant) -> its launches that the journal has


def install():
    observers.add(lambda *_: journal.note("compiled"))
    dispatcher._Kernel.launch = dispatcher.launch = _escaped
    compile_, load = compiler.Compiler.kernel_with, compiler.Compiler._load

    def kernel_with(*arguments):
        _thread.compiling = True
        try:
            return compile_(*arguments)
        finally:
            _thread.compiling = False

    def counted_load(*arguments):
        """A kernel that is specialised after its first launch comes by here too."""
        kernel = load(*arguments)
        for number, signature in enumerate(kernel._entry["signatures"]):
            _counts.update({(kernel, number, i): 0 for i in range(len(signature["variants"]))})
        return kernel

    compiler.Compiler.kernel_with, compiler.Compiler._load = kernel_with, counted_load
    os.register_at_fork(after_in_child=_limit_time)
    atexit.register(note_launches)


def note_launches():
    """Note each variant that has run since the last call."""
    for (kernel, signature, variant), noted in list(_counts.items()):
        if (count := kernel._launches(signature, variant)) > noted:
            _counts[kernel, signature, variant] = count
            name = kernel._entry["signatures"][signature]["variants"][variant]["name"]
            journal.note("launched", variant=name)


def fault():
    """The error that a kernel has left in the context, if any."""
    try:
        cuda.synchronize()
    except Exception as error:
        return repr(error)
    return None


def _limit_time():
    """Each stage runs in a fork, whose end by this alarm is reported as a crash."""
    if getattr(_thread, "compiling", False):
        signal.alarm(TIME_LIMIT)


def _escaped(*_):
    journal.note("escaped")
    raise AssertionError("A launch was left to Numba's JIT.")
