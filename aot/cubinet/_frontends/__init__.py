"""A front end makes IR from an author's kernels, and describes their parameters.

Only it knows the compiler that the kernels are written for. `sandbox` imports the author's code
for it, and knows no compiler.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from .._support.errors import BuildError

if TYPE_CHECKING:  # a warm `cubinet run` imports this file, and needs none of them
    from .._model.architectures import Architecture
    from .._model.program import LoweredModule
    from .._model.settings import ModuleSettings, Settings
    from .._support.cache import Cache


@dataclass(frozen=True)
class Job:
    """One module of a project to lower."""

    project: Settings
    module: ModuleSettings
    architectures: tuple[Architecture, ...]  # one lowering must serve them all
    jobs: int
    cache: Cache
    answers: dict[str, int] = field(default_factory=dict)  # see sandbox/guesses/answers.py


class RetryError(BuildError):
    """The author's code imports only with other answers from its stubs, which `args` holds."""


class Frontend(Protocol):
    """Serves one module."""

    def tools(self) -> dict[str, str]:
        """The name and version of each package that decides its IR."""

    def lower_module(self, job: Job, progress: Callable[[int, int], None]) -> LoweredModule:
        """Lower every signature, telling `progress` how many are done, of how many.

        If only some kernels fail, the `rest` of its `PartialError` holds the others.
        """

    def close(self) -> None:
        """End its processes. A second call does nothing."""
