"""Tell launcher.cmake where this Python's headers and the runtime's sources are."""

import importlib.util
import sys
import sysconfig
from pathlib import Path


def main() -> None:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("free-threaded Python cannot load abi3 code. Use a Python with the GIL.")
    runtime = Path(__file__).with_name("runtime")  # in a precompiled sdist
    if not runtime.is_dir():
        found = importlib.util.find_spec("cubinet_runtime")
        if found is None or found.origin is None:
            sys.exit("cubinet is not installed there. Set Python_EXECUTABLE to one that has it.")
        runtime = Path(found.origin).parent
    print(f"headers={sysconfig.get_path('include')}\nruntime={runtime}")


if __name__ == "__main__":
    main()
