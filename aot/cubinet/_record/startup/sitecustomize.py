"""Python runs this in each process of a recorded command. It waits for `numba.cuda`'s import."""

import importlib
import importlib.util
import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


class _Watcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "numba.cuda":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                _start_recording()

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        else:
            sys.meta_path.insert(0, self)
        return spec


def _start_recording() -> None:
    # The command may run in an environment that has Numba and lacks cubinet.
    beside_cubinet = os.path.normpath(os.path.join(_HERE, "..", "..", ".."))
    sys.path.append(beside_cubinet)
    try:
        importlib.import_module("cubinet._frontends.numba_cuda.recorder.launches").install()
    except Exception as error:  # the command must run all the same
        use = {"name": "any kernel", "where": sys.executable, "problem": repr(error)}
        with open(os.environ["_CUBINET_RECORD_LOG"], "a", encoding="utf-8") as log:
            log.write(json.dumps(use) + "\n")
    finally:
        del sys.path[max(i for i, folder in enumerate(sys.path) if folder == beside_cubinet)]


def _run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if os.path.isfile(os.environ.get("_CUBINET_RECORD_LOG", "")):
    sys.meta_path.insert(0, _Watcher())
_run_the_hidden_sitecustomize()
