"""Set up one Python process of the command, around its import of `numba.cuda`."""

import ctypes
import glob
import importlib
import os
import warnings
from pathlib import Path
from typing import Any

from cubinet_runtime.jit import hook

from .._frontends.numba_cuda import patches
from . import launcher


def prepare(settings: dict[str, Any]) -> None:
    """Before the import."""
    patches.restore_row_stack()


def start(settings: dict[str, Any]) -> None:
    """After the import."""
    if hook.simulating():
        if launcher.is_checked():
            raise RuntimeError("the simulator cannot be checked. Unset NUMBA_ENABLE_CUDASIM.")
        if not settings["observers"]:
            message = "NUMBA_ENABLE_CUDASIM is set, so Numba's simulator runs the kernels."
            warnings.warn(f"{message} Unset it to have cubinet run them.", RuntimeWarning, 2)
    elif reason := hook.unusable():
        if launcher.is_checked():
            raise RuntimeError(f"cubinet cannot check any kernel, because {reason}.")
        warnings.warn(hook.STEPPING_ASIDE.format(reason), RuntimeWarning, 2)
        return
    else:
        launcher.load()
        from .compiler import Compiler

        Compiler(Path(settings["root"]), on_cpu=not _has_gpu()).install()
    for name in settings["observers"]:
        importlib.import_module(name).install()


def _has_gpu() -> bool:
    """Starts the driver only if it is likely to find nothing.

    A program may yet fork, or set CUDA_VISIBLE_DEVICES, and a started driver would break both.
    """
    from cubinet_runtime import driver, errors, routing

    if forced := routing.forced_device():
        return forced == "cuda"
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip()
    nodes = glob.glob("/dev/nvidia[0-9]*") + glob.glob("/dev/dxg")  # the second is WSL's
    if nodes and (visible[:1].isdigit() or visible.startswith(("GPU-", "MIG-"))):
        return True
    try:
        return driver.device_count() > 0
    except errors.UnavailableError as error:
        return isinstance(error, errors.ForkError)
