"""Five published libraries, unedited: under Numba's JIT, and served by a wheel of their captures.

Needs a GPU, CuPy, and any of
`pip install fbpic==0.27.1 gamdpy==0.8.3 datashader==0.19.1 frbb==1.0.0 stumpy==1.14.1`.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from launching import building
from workloads.programs import PROGRAMS

MEASURE = [sys.executable, str(Path(__file__).with_name("workloads") / "measure.py")]
LAUNCHES = str(Path(__file__).with_name("launching") / "unedited.py")
IN_SITE = (
    "import runpy, site, sys; site.addsitedir('site'); "
    "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
)
CUBINET = [sys.executable, "-m", "cubinet"]
WITH_PTX = ("fbpic", "launch")  # these take a kernel's PTX, and load it themselves
COPIES = 3  # processes of each side, since one sample may hold a full garbage collection
LEAST_TURNS, LEAST_SECONDS = 12, 1.5  # of a library's steady state
PROJECT = """\
[build-system]
requires = ["cubinet"]
build-backend = "cubinet.backend"

[project]
name = "{name}-kernels"
version = "1.0"

[tool.cubinet]
architectures = {architectures}

[tool.cubinet.modules.{name}_kernels]
replace_jit = true
"""


class Process:
    """A live measure.py. It is idle between the runs that it is asked for."""

    def __init__(self, name, project, out, *site):
        self.result = project / f"{out}.npy"
        self.answers = []  # one for each run
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self._child = subprocess.Popen([*MEASURE, name, out, *site], cwd=project, **pipes)

    def wait(self):
        if not (line := self._child.stdout.readline()):
            raise subprocess.CalledProcessError(self._child.wait(), self._child.args)
        self.answers.append(json.loads(line))

    def run(self):
        self._child.stdin.write(b"\n")
        self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._child:
            self._child.kill()  # it has nothing to save, and Python takes long to end


def prepare(name, project):
    """Capture, build and install, as a site would."""
    if (project / "site").exists():
        return
    project.mkdir(parents=True, exist_ok=True)
    own = building.architecture()
    architectures = [own, own.replace("sm", "compute")] if name in WITH_PTX else [own]
    text = PROJECT.format(name=name, architectures=json.dumps(architectures))
    (project / "pyproject.toml").write_text(text)
    record = ["record", "--module", f"{name}_kernels", "--capture", "captures", "--"]
    command = [sys.executable, LAUNCHES] if name == "launch" else [*MEASURE, name, "recorded"]
    place = {"cwd": project, "check": True, "stdout": sys.stderr}
    subprocess.run([*CUBINET, *record, *command], input=b"\n" * (LEAST_TURNS // COPIES), **place)
    subprocess.run([*CUBINET, "build"], **place)
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        wheel.extractall(project / "site")
    compileall.compile_dir(project / "site", quiet=1)


def start(name, project, stack):
    """The JIT's processes and the wheel's, which last as long as `stack`."""
    return [
        [stack.enter_context(Process(name, project, f"{side}-{n}", *site)) for n in range(COPIES)]
        for side, site in (("jit", []), ("wheel", [str(project / "site")]))
    ]


def take_turns(sides):
    """So a change in the machine's speed touches both alike. Each goes first as often."""
    turns, deadline = 0, time.monotonic() + LEAST_SECONDS
    while turns < LEAST_TURNS or time.monotonic() < deadline:
        for side in reversed(sides) if turns % 2 else sides:
            side[turns % COPIES].run()
        turns += 1


def figures(side):
    return {
        "by_numba": max(each.answers[-1]["by_numba"] for each in side),
        "compiling": np.median([each.answers[0]["compiling"] for each in side]),
        "loading": np.median([each.answers[0]["loading"] for each in side]),
        "first": np.median([each.answers[0]["seconds"] for each in side]),
        "steady": np.median([run["seconds"] for each in side for run in each.answers[1:]]),
    }


def compare(name, sides):
    """One row of the table, and whether the wheel did all the work and did it right."""
    jit, ours = map(figures, sides)
    expected, found = np.load(sides[0][0].result), [np.load(each.result) for each in sides[1]]
    error = np.abs(np.stack(found) - expected).max() / np.abs(expected).max()
    ratio = jit["compiling"] / ours["compiling"]
    row = (
        f"{name:11}{jit['by_numba']:6}{ours['by_numba']:6}"
        f"{jit['compiling']:9.2f}{ours['compiling']:7.3f}{ratio:6.0f}"
        f"{jit['first']:9.2f}{ours['first']:7.2f}{jit['steady']:9.4f}{ours['steady']:8.4f}"
        f"{error:11.1e}{ours['loading']:12.3f}"
    )
    return row, error <= sides[0][0].answers[0]["tolerance"] and not ours["by_numba"]


def succeeds(name, step, *args):
    """A library that fails gets its error as its row, and the others go on."""
    try:
        step(*args)
    except (subprocess.CalledProcessError, BrokenPipeError) as error:
        print(f"{name:11}{error}", flush=True)
        return False
    return True


def measure(names, folder):
    """Start these libraries together. Then time each one's steady state, while all else waits."""
    with ExitStack() as stack:
        live = {name: start(name, folder / name, stack) for name in names}
        everyone = [(name, each) for name in names for side in live[name] for each in side]
        failed = {name for name, each in everyone if not succeeds(name, each.wait)}
        good = True
        for name in names:
            if name not in failed and succeeds(name, take_turns, live[name]):
                row, right = compare(name, live[name])
                print(row, flush=True)
                good &= bool(right)
            else:
                good = False
    return good


def launch_costs(project):
    print(f"\n{'One launch with Numba arrays':34}{'us':>8}{'x raw':>8}")
    for side, options, no_jit in ("JIT", [], "0"), ("wheel", ["-c", IN_SITE], "1"):
        environment = os.environ | {"CUBINET_NO_JIT": no_jit}
        command = [sys.executable, *options, LAUNCHES, project]
        cost = json.loads(subprocess.check_output(command, cwd=project, env=environment))
        for form, each in cost.items():
            print(f"{f'{side}, {form}':34}{each:8.2f}{each / cost['cuLaunchKernel']:8.2f}")


def start_up_cost(project):
    """What an installed wheel adds to the start of every Python."""
    script = "import site, time; t = time.perf_counter(); site.addsitedir('site'); "
    command = [sys.executable, "-c", script + "print(time.perf_counter() - t)"]
    seconds = [float(subprocess.check_output(command, cwd=project)) for _ in range(11)]
    print(f"\nA Python that never imports numba.cuda pays {np.median(seconds) * 1e3:.2f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="libraries, or launch; by default all")
    parser.add_argument("--work", type=Path, help="keep builds here, and use those already here")
    parser.add_argument("--prepare", action="store_true", help="only capture and build, in --work")
    options = parser.parse_args()
    if options.prepare and not options.work:
        parser.error("--prepare needs --work, to keep what it builds")
    if unknown := set(options.names) - {*PROGRAMS, "launch"}:
        parser.error(f"{min(unknown)} is not one of {', '.join(PROGRAMS)} and launch")
    work = (options.work or Path(tempfile.mkdtemp(prefix="cubinet-benchmark-"))).resolve()
    folder = work / "libraries"
    names = list(dict.fromkeys(options.names)) or [*filter(find_spec, PROGRAMS), "launch"]
    with ThreadPoolExecutor(len(names)) as pool:
        outcomes = list(pool.map(lambda name: succeeds(name, prepare, name, folder / name), names))
    if options.prepare:
        sys.exit(not all(outcomes))

    ready = [name for name, prepared in zip(names, outcomes, strict=True) if prepared]
    libraries = [name for name in ready if name != "launch"]
    together = 2 if len(os.sched_getaffinity(0)) > 4 * COPIES else 1  # a core for each process
    print(f"{'':11}{'Compilations':>12}{'Compiling, s':>22}{'First result':>16}{'Steady, s':>17}")
    sides = "JIT wheel      JIT  wheel ratio      JIT  wheel      JIT   wheel"
    print(f"{'':14}{sides} difference  loading, s")
    for first in range(0, len(libraries), together):
        outcomes.append(measure(libraries[first : first + together], folder))
    if "launch" in ready:
        launch_costs(folder / "launch")
        start_up_cost(folder / "launch")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
