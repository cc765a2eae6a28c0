"""The part that runs in each process of the command, once that has imported `numba.cuda`."""

import atexit
import os
import sys
from pathlib import Path

from cubinet_runtime.jit import hook

from .._frontends.numba_cuda.patches import launch_hooks
from .._frontends.numba_cuda.recorder import births, log
from .._model import settings
from .._model.uses import CAPTURES_VARIABLE, OPTIMIZE_VARIABLE, PROJECT_VARIABLE, Use
from .._run import observers


def install() -> None:
    use = Use("any kernel", sys.executable)
    with log.noting_problems(use):
        root = Path(os.environ[PROJECT_VARIABLE])
        if not hook.simulating():
            hook.add(log.Refusals(root))
        if folder := os.environ.get(CAPTURES_VARIABLE):
            _capture(root, Path(folder))
        else:
            _name(root)
    if use.problem:
        log.write(use)


def _capture(root: Path, folder: Path) -> None:
    if hook.simulating():
        raise OSError("the command has turned on Numba's simulator, which compiles nothing.")
    from .._frontends.numba_cuda.recorder.captures import Capturer

    capturer = Capturer(root, folder, optimize=os.environ[OPTIMIZE_VARIABLE] == "1")
    observers.add(capturer.store)
    observers.add_for_values(capturer.store_values)


def _name(root: Path) -> None:
    from .._frontends.numba_cuda.recorder.entries import Recorder

    recorder = Recorder(settings.parse(root, settings.read_pyproject(root)))
    atexit.register(recorder.finish)
    if hook.simulating():
        launch_hooks.watch_simulator(recorder)
        return
    hook.add(recorder)
    observers.add_for_values(recorder.saw)
    launch_hooks.watch_dispatcher(recorder, births.unwatched)
    observers.add(
        lambda kernel, types, _: recorder.compiled(kernel, types, launch_hooks.is_eager(kernel))
    )
