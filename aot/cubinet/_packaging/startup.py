"""The two files by which a wheel with `replace_jit` starts to serve, once it is installed.

Python runs the .pth file at every start, so that imports nothing: compiling even a small module
takes milliseconds where its bytecode is not kept. It adds a finder, which imports the second file
when `numba.cuda` is first looked for. That file waits until the import is over, and then loads the
wheel's run time as a package of its own. By its real name it would import the library around it,
in any program, and before the library's kernels could be served. The module shares that one copy.
"""

import hashlib
import re
from pathlib import Path

FOLDER = "_startup"  # in a module's package, until CMake installs its files at the top

# One line, which Python parses at every start: each token costs.
_FINDER = (
    "import sys; sys.meta_path.insert(0, type('CubinetFinder', (), {{'find_spec': lambda *a, **k: "
    "__import__({name!r}).find(*a, **k) if 'numba.cuda' in a else None}})); "
    "'numba.cuda' in sys.modules and __import__({name!r})\n"
)
_SERVING = """

def _serve():
    import importlib
    import os

    global __path__
    name = {module!a}
    __path__ = [{folder}]
    if name + "._runtime" not in sys.modules:
        sys.modules[name + "._runtime"] = importlib.import_module("._runtime", __name__)
    sys.modules[name + "._runtime"].replace_jit(name)


def find(name, path=None, target=None):
    # Hand the search that is under way to the finder that came too late for it.
    return _late.pop().find_spec(name, path, target) if _late else None


when_imported("numba.cuda", _serve)
_late = [finder for finder in sys.meta_path if isinstance(finder, _Watcher)]
"""
_BESIDE = 'os.path.join(os.path.dirname(__file__), *name.split("."))'


def files(module: str, runtime: Path, folder: Path | None = None) -> dict[str, bytes]:
    """By their paths in the module's package. `runtime` is the folder of the run time's source.

    `folder` is that of a module which stays in the source tree.
    """
    serving = _SERVING.format(module=module, folder=ascii(str(folder)) if folder else _BESIDE)
    tag = hashlib.sha256(module.encode()).hexdigest()[:8]
    name = f"_cubinet_{re.sub('[^A-Za-z0-9]', '_', module)}_{tag}"
    waiting = (runtime / "jit" / "imports.py").read_bytes()
    return {
        f"{FOLDER}/{name}.pth": _FINDER.format(name=name).encode(),
        f"{FOLDER}/{name}.py": waiting + serving.encode(),
    }
