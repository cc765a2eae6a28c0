"""Run the stages in order: front end, optimiser, targets.

compilation   the order of the stages, for a project's module
signature     the same for one signature of a live kernel, with no project
captures      lowered kernels that `cubinet record --capture` has stored
tuning        the choices that `cubinet tune` has stored
build         what the stages share: targets, architectures, the cache and the workers
optimization, images, manifests, advice
              the stages after the front end
progress      the progress bar and the summary
"""

from collections.abc import Callable

from .._frontends import Frontend, Job, numba_cuda
from .._frontends.numba_cuda.process import NumbaProcess
from .._model.program import LoweredModule
from .._model.settings import ModuleSettings


class _Idle:
    """The `Frontend` of a module that has only captures."""

    tools = staticmethod(numba_cuda.tools)

    def lower_module(self, job: Job, progress: Callable[[int, int], None]) -> LoweredModule:
        return LoweredModule([], [], {}, [])

    def close(self) -> None:
        pass


def start_frontend(module: ModuleSettings) -> Frontend:
    """Start a front end for one module. That takes a while, so do it before other slow imports."""
    return NumbaProcess() if module.needs_frontend else _Idle()
