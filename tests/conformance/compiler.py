"""Compile one signature as a build does: in a fork, so that nothing carries over to the next."""

import functools
import gc
import os
import pickle
import signal
import sys
import traceback
import warnings
from pathlib import Path

from numba.cuda.core import targetconfig
from numba.cuda.descriptor import cuda_target
from numba.cuda.dispatcher import CUDADispatcher as NumbaDispatcher
from numba.cuda.typing.templates import AbstractTemplate

from cubinet._frontends.numba_cuda import discovery, frozen_values, lowering, patches
from cubinet._frontends.numba_cuda import dispatcher as deferring
from cubinet._frontends.numba_cuda.signatures import Signature
from cubinet._model import architectures as _architectures
from cubinet._model.declaration import Declaration
from cubinet._model.program import LoweredModule, Spec
from cubinet._model.settings import ModuleSettings
from cubinet._pipeline import compilation
from cubinet._support import workers
from cubinet._support.cache import Cache
from cubinet._support.errors import BuildError
from cubinet._support.paths import Locations
from cubinet._targets.cuda import toolkit

NAME = "kernel"  # in its module; tests give theirs names such as <lambda>
TIME_LIMIT = 100  # seconds for one kernel


class CUDADispatcher(deferring.DeferredDispatcher):
    """Compiles its signatures at once, as the tests expect, and notes them for the forks."""

    compile = NumbaDispatcher.compile
    disable_compile = NumbaDispatcher.disable_compile

    def compile_device(self, args, return_type=None):
        if not targetconfig.ConfigStack():
            self._declare(args, return_type)
        return NumbaDispatcher.compile_device(self, args, return_type)

    def forget(self):
        """Become what a build would hold: signatures that are declared, but not compiled."""
        self._pending = bool(self.declared) and not self._can_compile
        self._can_compile = True
        self.overloads = {}


@functools.cache
def warm_up():
    """Load Numba's tables and NVIDIA's compilers once, before the forks."""
    lowering.warm_up()
    return Cache.open(toolkit.find().tools)


def compile_kernel(dispatcher, types, architectures, module):
    """The pipeline's module of one kernel. Numba's errors and warnings surface as under the JIT."""
    cache = warm_up()
    targets = _architectures.parse(architectures)
    reading, writing = os.pipe()
    sys.stdout.flush()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        gc.disable()  # in the fork, garbage that holds the driver's handles must stay
        child = os.fork()
    if child == 0:
        try:
            signal.alarm(TIME_LIMIT)
            with warnings.catch_warnings(record=True) as caught, open(writing, "wb") as pipe:
                outcome = _outcome(dispatcher, types, targets, module, cache)
                pickle.dump((outcome, [(w.category, str(w.message)) for w in caught]), pipe)
        finally:
            os._exit(0)
    gc.enable()
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not answer:
        raise BuildError(f"the compiler crashed ({workers.cause_of_death(status)}).")
    outcome, caught = pickle.loads(answer)
    for category, message in caught:
        warnings.warn(category(message), stacklevel=2)
    if isinstance(outcome, tuple):
        kind, message = outcome
        raise kind(message)
    return outcome


def _outcome(*request):
    try:
        return _compile(*request)
    except BuildError as error:
        # A build rewords Numba's error, and the tests look for the original.
        cause = error
        while isinstance(cause, BuildError):
            cause = cause.__context__
        if not (cause and ("does not compile:" in str(error) or isinstance(cause, ValueError))):
            cause = error
        return type(cause), str(cause)
    except Exception:
        return RuntimeError, traceback.format_exc()


def _compile(dispatcher, types, targets, module, cache):
    patches._answer_for_target(targets[0].capability)  # a fork cannot ask the driver
    _forget_helpers()
    function, signature = dispatcher.py_func, Signature(tuple(types))
    request = lowering.Request(NAME, function.__qualname__, dispatcher, signature, optimize=True)
    spec = Spec(
        name=NAME,
        doc="",
        file=function.__code__.co_filename,
        line=function.__code__.co_firstlineno,
        origin=None,
        device=False,
        arguments=discovery._arguments(function),
        declaration=Declaration(),
        captured=frozen_values.listing(function),
        signatures=[lowering.lower(request, Locations(Path("/")))],
    )
    workers.run = lambda tasks, *_, **__: enumerate(task.run() for task in tasks)  # fork no more
    lowered = LoweredModule([spec], [], {}, [])
    return compilation.generate(ModuleSettings(module), lowered, targets, cache, 1)


def _forget_helpers():
    """A test may have had Numba compile helpers in the parent, where no optimiser is installed."""
    for dispatcher in deferring.created:
        dispatcher.forget()
    cuda_target.target_context.cached_internal_func.clear()
    templates = [AbstractTemplate]
    for template in templates:
        templates += template.__subclasses__()
        for name in ("_impl_cache", "_compiled_overloads", "_overload_cache"):
            vars(template).get(name, {}).clear()
