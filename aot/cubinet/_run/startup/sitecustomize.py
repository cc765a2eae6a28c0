"""Python runs this in each process of the command. It waits for `numba.cuda` to be imported."""

import importlib
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _import(name: str, folders: "list[str]") -> "Any":
    """The command may run in an environment that has Numba and lacks cubinet."""
    kept = list(sys.path)
    sys.path += folders
    try:
        return importlib.import_module(name)
    finally:
        sys.path[:] = kept


def _wait_for_numba(text: str) -> None:
    import json

    settings = json.loads(text)

    def step(name: str) -> None:
        getattr(_import("cubinet._run.process", settings["packages"]), name)(settings)

    imports = _import("cubinet_runtime.jit.imports", settings["packages"])
    imports.when_imported("numba.cuda", lambda: step("start"), lambda: step("prepare"))
    if name := settings.get("watcher"):  # the run time's kernel.py looks for this module
        watcher = sys.modules["_cubinet_watcher"] = type(sys)("_cubinet_watcher")
        vars(watcher)["watch"] = lambda kernel: _import(name, settings["packages"]).watch(kernel)


def _run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if "_CUBINET_RUN" in os.environ and sys.version_info >= (3, 11):
    _wait_for_numba(os.environ["_CUBINET_RUN"])
_run_the_hidden_sitecustomize()
