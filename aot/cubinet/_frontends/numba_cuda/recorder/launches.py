"""Watch Numba's JIT, or its simulator, in a process that `cubinet record` has started."""

import enum
import functools
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.typing.typeof import typeof

from ...._model import settings as _settings
from ...._model.declaration import Declaration
from ...._model.export import declaration_of
from ...._record import LOG_VARIABLE, PROJECT_VARIABLE, Use
from ...._support.errors import BuildError
from .. import patches, signatures, type_descriptions
from . import locators


def install() -> None:
    patches.restore_row_stack()
    root = Path(os.environ[PROJECT_VARIABLE])
    recorder = Recorder(_settings.parse(root, _settings.read_pyproject(root)))
    (_watch_simulator if cuda.config.ENABLE_CUDASIM else _watch_dispatcher)(recorder)


class Recorder:
    def __init__(self, settings: _settings.Settings) -> None:
        self._settings = settings
        self._log = os.environ[LOG_VARIABLE]
        self._namer = locators.Namer(settings)

    def note(self, kernel: Any, arguments: tuple[Any, ...], eager: bool) -> None:
        """Written at once, since the process may not live to its end."""
        noted = vars(kernel).setdefault("_cubinet_noted", set())
        if arguments in noted:
            return
        noted.add(arguments)
        use = Use(kernel.py_func.__name__, self._namer.where(kernel))
        try:
            self._namer.fill(use, kernel)
            if not eager:
                self._add_signature(use, kernel, arguments)
        except Exception as error:  # the author's command goes on, whatever happens here
            use.problem = str(error) if isinstance(error, BuildError) else repr(error)
        # The log is gone if this process has outlived the command.
        with suppress(FileNotFoundError):
            log = os.open(self._log, os.O_WRONLY | os.O_APPEND)
            os.write(log, json.dumps(asdict(use)).encode() + b"\n")
            os.close(log)

    def _add_signature(self, use: Use, kernel: Any, arguments: tuple[Any, ...]) -> None:
        declaration = declaration_of(kernel) or Declaration()
        if use.module and (entry := self._settings.modules[use.module].kernels.get(use.name)):
            declaration = declaration.then(entry.declaration)
        function = kernel.py_func
        if signatures.Signature(arguments) in _plain(signatures.expand(declaration, function)):
            return
        type_descriptions.parameters([type_descriptions.describe(kind) for kind in arguments])
        use.signature = signatures.Signature(arguments).text
        for kind in _classes(arguments):
            name = kind.__name__
            if function.__globals__.get(name) is not kind or hasattr(types, name):
                use.types[name] = self._namer.reference(kind)
        written = Declaration((use.signature,), {key: (item,) for key, item in use.types.items()})
        if signatures.expand(written, function)[0].arguments != arguments:
            raise BuildError(f"no signature string says just what {use.signature} stands for.")


def _plain(listed: list[signatures.Signature]) -> list[signatures.Signature]:
    return [signatures.Signature(signature.arguments) for signature in listed]


def _classes(kinds: Any) -> Iterator[type[tuple[Any, ...] | enum.Enum]]:
    for kind in kinds:
        if isinstance(kind, types.EnumMember | types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from _classes(kind)


def _watch_dispatcher(recorder: Recorder) -> None:
    from numba.cuda.dispatcher import CUDADispatcher

    call, specialize = CUDADispatcher.call, CUDADispatcher.specialize

    def calling(self: Any, *args: Any) -> Any:
        locators.stop_watching()
        try:
            return call(self, *args)
        finally:
            # A device function's overloads are here too, and have no `launch`.
            if not vars(self).get("_cubinet_is_copy"):
                for arguments, overload in list(self.overloads.items()):
                    if hasattr(overload, "launch"):
                        recorder.note(self, arguments, eager=not self._can_compile)

    def specializing(self: Any, *args: Any) -> Any:
        """`forall` goes through here, as do libraries that launch by their own means."""
        locators.stop_watching()
        copy = specialize(self, *args)
        copy._cubinet_is_copy = True
        recorder.note(self, next(iter(copy.overloads)), eager=not self._can_compile)
        return copy

    CUDADispatcher.call, CUDADispatcher.specialize = calling, specializing
    locators.watch_creation(CUDADispatcher)


def _watch_simulator(recorder: Recorder) -> None:
    from numba.cuda.simulator import kernel as simulator

    call, jit = simulator.FakeCUDAKernel.__call__, cuda.jit

    def calling(self: Any, *args: Any) -> Any:
        if self._device or simulator._kernel_context:
            return call(self, *args)
        locators.stop_watching()
        result = call(self, *args)
        arguments = tuple(map(_simulated_type, args))
        recorder.note(self, arguments, eager=vars(self).get("_cubinet_is_eager", False))
        return result

    @functools.wraps(jit)
    def decorating(func_or_sig: Any = None, *args: Any, **kwargs: Any) -> Any:
        """The simulator forgets a decorator's signatures, which would convert the arguments."""
        result = jit(func_or_sig, *args, **kwargs)
        if func_or_sig is None or isinstance(result, simulator.FakeCUDAKernel):
            return result

        def decorate(function: Any) -> Any:
            kernel = result(function)
            kernel._cubinet_is_eager = True
            return kernel

        return decorate

    simulator.FakeCUDAKernel.__call__, cuda.jit = calling, decorating
    locators.watch_creation(simulator.FakeCUDAKernel)


def _simulated_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([*map(_simulated_type, value)], type(value))
    if type(value).__name__ in ("In", "Out", "InOut"):
        value = value.value
    if type(value).__name__ == "FakeCUDAArray":
        value = value._ary
    try:
        return typeof(value if not isinstance(value, np.ndarray) else np.asarray(value))
    except Exception:
        return types.pyobject
