"""Plain `cubinet record`: log the entry of pyproject.toml that would build each kernel."""

import enum
import inspect
import uuid
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from numba.cuda import types

from ...._model import sightings
from ...._model.declaration import Declaration
from ...._model.export import declaration_of
from ...._model.settings import Settings
from ...._model.uses import Use
from ...._support.errors import BuildError
from ...._support.paths import Locations
from .. import parameter_layout, recorded_values, signatures, type_descriptions
from . import births, locators, log

_ENDED = "its process was stopped before the kernel was launched."


class Recorder:
    def __init__(self, project: Settings) -> None:
        self._settings = project
        self._locations = Locations(project.root)
        self._namer = locators.Namer(project)
        self._unused: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        # Kernels that their decorator has compiled, when no name could lead to them yet.
        self._waiting: list[tuple[Any, Use]] = []

    def created(self, kernel: Any) -> None:
        births.note(kernel)
        self._unused[id(kernel)] = kernel

    def kernel_for(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> None:
        """It is one of the hook's providers only to hear of `created`."""

    def compiled(self, kernel: Any, arguments: tuple[Any, ...] | None, declared: bool) -> None:
        """Call this when the kernel's values are frozen. `declared` means by its decorator."""
        noted = vars(kernel).setdefault("_cubinet_noted", set())
        if arguments in noted:
            return
        noted.add(arguments)
        self._unused.pop(id(kernel), None)
        use = log.use_of(kernel, arguments, self._locations)
        use.sighting = uuid.uuid4().hex
        with log.noting_problems(use):
            use.values = recorded_values.of(kernel)
            use.code = recorded_values.code_of(kernel)
        if declared or arguments is None:
            log.write(replace(use, problem=_ENDED))
            self._waiting.append((kernel, use))
            if vars(kernel).get("_cubinet_launched"):
                self._name_waiting()
            return
        with log.noting_problems(use):
            self._namer.fill(use, kernel)
            for other in self._add_signature(use, kernel, arguments):
                log.write(other)
        log.write(use)

    def launching(self, kernel: Any) -> None:
        births.stop_watching()
        if not vars(kernel).get("_cubinet_launched"):
            kernel._cubinet_launched = True
            self._name_waiting()

    def saw(self, kernel: Any, arguments: tuple[Any, ...], case: sightings.Case) -> None:
        """Log the small values that bounded its loops, under their keys in `specialize`."""
        use = log.use_of(kernel, arguments, self._locations)
        names = list(inspect.signature(kernel.py_func).parameters)
        use.seen = {key: size["value"] for size in case if (key := sightings.name_of(size, names))}
        if use.seen:
            log.write(use)

    def finish(self) -> None:
        """Kernels with declared signatures belong in the wheel, launched or not."""
        births.stop_watching()
        for kernel in list(self._unused.values()):
            declaration = declaration_of(kernel)
            if declaration and declaration.signatures and not _is_device_function(kernel):
                self._waiting.append((kernel, log.use_of(kernel, None, self._locations)))
        self._name_waiting()

    def _name_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for kernel, first in waiting:
            use = replace(first)
            with log.noting_problems(use):
                self._namer.fill(use, kernel)
            log.write(use)
            if use.problem and not vars(kernel).get("_cubinet_launched"):
                self._waiting.append((kernel, first))  # its module may still be importing

    def _add_signature(self, use: Use, kernel: Any, arguments: tuple[Any, ...]) -> list[Use]:
        """Returns a use for the annotations, which a build reads only if no signature is listed."""
        declaration = declaration_of(kernel) or Declaration()
        if use.module and (entry := self._settings.modules[use.module].kernels.get(use.name)):
            declaration = declaration.then(entry.declaration)
        function = kernel.py_func
        if arguments in [each.arguments for each in signatures.expand(declaration, function)]:
            return []
        others = []
        if not declaration.signatures and function.__annotations__:
            with suppress(BuildError):
                for each in signatures.from_annotations(function):
                    others.append(self._spelled(replace(use, sighting=""), kernel, each.arguments))
        self._spelled(use, kernel, arguments)
        return others

    def _spelled(self, use: Use, kernel: Any, arguments: tuple[Any, ...]) -> Use:
        function = kernel.py_func
        parameter_layout.parameters([type_descriptions.describe(kind) for kind in arguments])
        use.signature = signatures.Signature(arguments).text
        use.types = {
            kind.__name__: self._namer.reference(kind)
            for kind in _classes(arguments)
            if function.__globals__.get(kind.__name__) is not kind or hasattr(types, kind.__name__)
        }
        written = Declaration((use.signature,), {key: (item,) for key, item in use.types.items()})
        if signatures.expand(written, function)[0].arguments != arguments:
            raise BuildError(f"no signature string says just what {use.signature} stands for.")
        return use


def _is_device_function(kernel: Any) -> bool:
    return bool(vars(kernel).get("_device") or vars(kernel).get("targetoptions", {}).get("device"))


def _classes(kinds: Any) -> Iterator[type[tuple[Any, ...] | enum.Enum]]:
    for kind in kinds:
        if isinstance(kind, types.EnumMember | types.BaseNamedTuple):
            yield kind.instance_class
        if isinstance(kind, types.BaseTuple):
            yield from _classes(kind)
