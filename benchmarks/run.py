"""`cubinet run` beside Numba's JIT: the time to a first result, and the cost of a launch.

Needs a GPU and a C compiler.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from launching import building

PROGRAM = [sys.executable, str(Path(__file__).parent / "launching" / "unedited.py")]
RUN = [sys.executable, "-m", "cubinet", "run", "--"]
STARTS = 5


def first_result(prefix, environment):
    """Seconds from starting the command until the program has its result."""
    start = time.monotonic()
    output = subprocess.check_output([*prefix, *PROGRAM], env=environment)
    return float(output) - start


def main():
    work = building.work_directory(__doc__)
    environment = os.environ | {"CUBINET_CACHE_DIR": str(work / f"run-cache-{os.getpid()}")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([*RUN, "true"], env=environment, check=True)  # compiles the launcher
    first_result([], environment)  # fills the system's file cache
    cold = first_result(RUN, environment)
    starts = [[first_result(each, environment) for each in ([], RUN)] for _ in range(STARTS)]
    jit, warm = map(statistics.median, zip(*starts, strict=True))
    print(f"From the command to the first result of one kernel, median of {STARTS}")
    for name, seconds in (
        ("Numba's JIT", jit),
        ("cubinet run, warm", warm),
        ("the same, cold", cold),
    ):
        print(f"{name:34}{seconds:8.2f} s")

    print(f"\n{'One launch with Numba arrays':34}{'us':>8}{'x raw':>8}")
    for name, prefix in ("Numba's JIT", []), ("cubinet run", RUN):
        output = subprocess.check_output([*prefix, *PROGRAM, str(work)], env=environment)
        cost = json.loads(output)
        for form, each in cost.items():
            print(f"{f'{name}, {form}':34}{each:8.2f}{each / cost['cuLaunchKernel']:8.2f}")


if __name__ == "__main__":
    main()
