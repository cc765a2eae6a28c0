"""Watch Numba's JIT, or its simulator, in a process that `cubinet record` has started."""

import enum
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from numba import cuda
from numba.cuda import types

from ...._model import settings
from ...._model.declaration import Declaration
from ...._model.export import declaration_of
from ...._model.uses import LOG_VARIABLE, PROJECT_VARIABLE, Use
from ...._support.errors import BuildError
from .. import parameter_layout, patches, signatures, type_descriptions
from ..patches import launch_hooks
from . import locators


def install() -> None:
    patches.restore_row_stack()
    root = Path(os.environ[PROJECT_VARIABLE])
    recorder = Recorder(settings.parse(root, settings.read_pyproject(root)))
    simulated = cuda.config.ENABLE_CUDASIM
    watch = launch_hooks.watch_simulator if simulated else launch_hooks.watch_dispatcher
    locators.watch_creation(watch(locators.stop_watching, recorder.note))


class Recorder:
    def __init__(self, project: settings.Settings) -> None:
        self._settings = project
        self._log = os.environ[LOG_VARIABLE]
        self._namer = locators.Namer(project)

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
        parameter_layout.parameters([type_descriptions.describe(kind) for kind in arguments])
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
