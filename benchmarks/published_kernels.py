"""Kernels of five published libraries on their own launches: the JIT, cubinet, and after tuning.

Needs a GPU, CuPy, and any of the libraries of libraries.py. With CUBINET_DEVICE=cpu it is a dry
run on small jobs, in which the general variant stands for the JIT.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from workloads.programs import PROGRAMS

TIMER = Path(__file__).with_name("workloads") / "kernel_times.py"
FEWEST_KERNELS = 12
LONG = 10  # microseconds; below that, starting a kernel is much of its time


def rows_of(name, work):
    out = work / f"published-{name}.json"
    command = [sys.executable, "-m", "cubinet", "run", "--", sys.executable, TIMER, name, out]
    subprocess.run(command, cwd=work, check=True, stdout=sys.stderr)
    return json.loads(out.read_text())


def show(library, row):
    label = f"{library:11}{row['kernel'][:33]:34}"
    if "problem" in row:
        print(f"{label}not timed, because {row['problem']}", flush=True)
        return
    times = "".join(f"{row[key]:10.1f}" for key in ("baseline", "cubinet", "tuned"))
    gains = "".join(f"{row['baseline'] / row[key]:8.2f}" for key in ("cubinet", "tuned"))
    print(f"{label}{times}{gains}  {row['launch']:27}{row['variant']}", flush=True)


def show_means(title, rows):
    if rows:
        gains = ([row["baseline"] / row[key] for row in rows] for key in ("cubinet", "tuned"))
        before, after = map(statistics.geometric_mean, gains)
        print(f"Geometric mean of {len(rows)} {title}: {before:.2f}, and {after:.2f} after tuning")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="libraries; by default all that are installed")
    parser.add_argument("--work", type=Path, help="keep each library's figures here")
    options = parser.parse_args()
    work = (options.work or Path(tempfile.mkdtemp(prefix="cubinet-benchmark-"))).resolve()
    work.mkdir(parents=True, exist_ok=True)

    baseline = "general" if os.environ.get("CUBINET_DEVICE") == "cpu" else "JIT"
    print(f"{'Microseconds, and speed-ups':45}{baseline:>10}{'cubinet':>10}{'tuned':>10}", end="")
    print(f"{'cubinet':>8}{'tuned':>8}  {'Grid / block':27}Variant")
    timed, failed = [], []
    for name in options.names or filter(find_spec, PROGRAMS):
        try:
            rows = rows_of(name, work)
        except subprocess.CalledProcessError:
            failed.append(name)
            continue
        for row in rows:
            show(name, row)
        timed += [row for row in rows if "problem" not in row]
    print()
    show_means("kernels", timed)
    show_means(f"that take {LONG} us or more", [row for row in timed if row["baseline"] >= LONG])
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")
    if len(timed) < FEWEST_KERNELS and not options.names:
        sys.exit(f"Fewer than {FEWEST_KERNELS} kernels were timed. Install more of the libraries.")


if __name__ == "__main__":
    main()
