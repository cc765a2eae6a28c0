"""The two files by which a wheel with `replace_jit` starts to serve, once it is installed.

Python runs the .pth file at every start. It imports one small module, which only waits for
`numba.cuda`. That module then loads the wheel's run time by its path, so that a program which has
nothing to do with the library does not import the packages around it.
"""

import hashlib
import re
from pathlib import Path

FOLDER = "_startup"  # in a module's package, until CMake installs its files at the top

_SERVING = """

def _serve():
    import os
    from importlib import util

    name = {module!a} + "._runtime"
    if name not in sys.modules:
        path = os.path.join(os.path.dirname(__file__), *name.split("."), "__init__.py")
        spec = util.spec_from_file_location(name, path)
        sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    sys.modules[name].replace_jit({module!a})


when_imported("numba.cuda", _serve)
"""


def files(module: str, runtime: Path) -> dict[str, bytes]:
    """By their paths in the module's package. `runtime` is the folder of the run time's source."""
    tag = hashlib.sha256(module.encode()).hexdigest()[:8]
    name = f"_cubinet_{re.sub('[^A-Za-z0-9]', '_', module)}_{tag}"
    waiting = (runtime / "jit" / "imports.py").read_bytes()
    return {
        f"{FOLDER}/{name}.pth": f"import {name}\n".encode(),
        f"{FOLDER}/{name}.py": waiting + _SERVING.format(module=module).encode(),
    }
