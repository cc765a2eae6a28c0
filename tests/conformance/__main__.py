"""Run numba-cuda's `cudapy` tests under `cubinet run`, and count the results.

Other options go to pytest, such as -x.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cubinet._run import command as run
from cubinet._run import launcher

from . import journal
from .report import report

HERE = Path(__file__).parent


def parse_arguments():
    parser = argparse.ArgumentParser("python -m conformance", description=__doc__)
    parser.add_argument("modules", nargs="*", help="such as test_array; by default all")
    parser.add_argument("--cpu", action="store_true", help="use the cpu architecture, not a GPU")
    parser.add_argument("--check", action="store_true", help="as `cubinet run --check` does")
    parser.add_argument("-k", default="", metavar="EXPRESSION", help="as for pytest")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--part", default="1/1", metavar="K/N", help="only every Nth test, starting at the Kth"
    )
    parser.add_argument(
        "--journal",
        type=Path,
        help="keep the results here; passed tests that it already holds are not run again",
    )
    return parser.parse_known_args()


def run_suite(options, extra, path, work):
    if options.check:
        options.cpu, os.environ[launcher.CHECKING] = True, "1"
    launcher.prepare()
    environment = run.environment(["conformance.watching"])
    environment |= {
        journal.FILE: str(path),
        "CUBINET_NO_JIT": "1",
        "CUBINET_REPLACE_JIT": "0",
        "CUBINET_DEVICE": "cpu" if options.cpu else "cuda",
        "PYTHONPATH": os.pathsep.join([environment["PYTHONPATH"], str(HERE.parent)]),
        "OPENBLAS_NUM_THREADS": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--no-summary"]
    command += ["-p", "conformance.plugin", "-p", "no:cacheprovider", "--assert=plain"]
    command += ["-o", "consider_namespace_packages=true", "--continue-on-collection-errors"]
    command += [f"--part={options.part}", "-k", options.k]
    if options.jobs > 1:
        command += ["-p", "xdist", f"-n{options.jobs}", "--dist=worksteal"]
    if path.exists():  # a copy, because every worker must collect the same tests
        (work / "earlier").write_bytes(path.read_bytes())
        command.append(f"--passed-in={work / 'earlier'}")
    package = "numba.cuda.tests.cudapy"
    command += ["--pyargs", *([f"{package}.{name}" for name in options.modules] or [package])]
    subprocess.run([*command, *extra], env=environment, cwd=work, check=False)


def main():
    options, extra = parse_arguments()
    with tempfile.TemporaryDirectory() as directory:
        path = (options.journal or Path(directory, "journal")).absolute()
        run_suite(options, extra, path, Path(directory))
        return 0 if report(journal.read(path), cpu=options.cpu) else 1


if __name__ == "__main__":
    sys.exit(main())
