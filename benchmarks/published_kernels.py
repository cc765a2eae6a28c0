"""Kernels of nine published libraries on their own launches: the JIT, cubinet, and after tuning.

Needs a GPU, CuPy, and any of the libraries of libraries.py and of
`pip install xarray-spatial==0.10.20 pylops==2.9.0 diffct==2.5.0 fast-select==0.3.0`.
With CUBINET_DEVICE=cpu it is a dry run of the former, where the general variant stands for the JIT.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

TIMER = Path(__file__).with_name("workloads") / "kernel_times.py"
FEWEST_KERNELS = 12
# How many processes share the kernels of each library. Most of their time is compiling.
SHARES = {"fbpic": 4, "gamdpy": 1, "datashader": 3, "frbb": 2, "stumpy": 1}
SHARES |= {"xrspatial": 4, "pylops": 2, "diffct": 2, "fast_select": 1}
LONG = 10  # microseconds; below that, starting a kernel is much of its time


def rows_of(name, work):
    def share(number):
        out = work / f"published-{name}-{number}.json"
        timer = [sys.executable, TIMER, name, out, str(number), str(shares)]
        command = [sys.executable, "-m", "cubinet", "run", "--", *timer]
        subprocess.run(command, cwd=work, check=True, stdout=sys.stderr)
        return json.loads(out.read_text())

    shares = SHARES[name]
    with ThreadPoolExecutor(shares) as pool:
        rows = [row for part in pool.map(share, range(shares)) for row in part]
    return sorted(rows, key=lambda row: row["kernel"])


def show(library, row):
    label = f"{library:12}{row['kernel'][:33]:34}"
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
    print(f"{'Microseconds, and speed-ups':46}{baseline:>10}{'cubinet':>10}{'tuned':>10}", end="")
    print(f"{'cubinet':>8}{'tuned':>8}  {'Grid / block':27}Variant")
    timed, failed = {}, []
    names, pool = options.names or filter(find_spec, SHARES), ThreadPoolExecutor(len(SHARES))
    for name, future in [(name, pool.submit(rows_of, name, work)) for name in names]:
        try:
            rows = future.result()
        except subprocess.CalledProcessError:
            failed.append(name)
            continue
        for row in rows:
            show(name, row)
        timed[name] = [row for row in rows if "problem" not in row]
    print()
    for name, rows in timed.items():
        show_means(f"of {name}", rows)
    timed = [row for rows in timed.values() for row in rows]
    show_means("kernels", timed)
    show_means(f"that take {LONG} us or more", [row for row in timed if row["baseline"] >= LONG])
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}.")
    if len(timed) < FEWEST_KERNELS and not options.names:
        sys.exit(f"Fewer than {FEWEST_KERNELS} kernels were timed. Install more of the libraries.")


if __name__ == "__main__":
    main()
