"""Compile a test's kernel with cubinet, within a time limit."""

import os
import signal
import threading

from cubinet._model import architectures
from cubinet._pipeline.signature import compile_signature

NAME = "kernel"  # in its module; tests give theirs names such as <lambda>
TIME_LIMIT = 100  # seconds for each stage

_thread = threading.local()


def _limit_time():
    """Each stage runs in a fork, whose end by this alarm is reported as a crash."""
    if getattr(_thread, "compiling", False):
        signal.alarm(TIME_LIMIT)


os.register_at_fork(after_in_child=_limit_time)


def compile_kernel(dispatcher, types, listed, module):
    _thread.compiling = True
    try:
        chosen = architectures.parse(listed)
        return compile_signature(dispatcher, types, chosen, module=module, name=NAME)
    finally:
        _thread.compiling = False
