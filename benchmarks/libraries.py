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
# A library's steady state is timed until the ratio of its sides is known this well, or time is up.
LEAST_TURNS, MARGIN, MOST_SECONDS = 12, 0.01, 60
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
        """Always on the same core, since the cores of a shared host differ in speed."""
        os.sched_setaffinity(self._child.pid, {max(os.sched_getaffinity(0))})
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
    """The JIT's processes, the wheel's, and those that must match its kernels by their source."""
    wheel = str(project / "site")
    return [
        [stack.enter_context(Process(name, project, f"{side}-{n}", *site)) for n in range(COPIES)]
        for side, site in (("jit", []), ("wheel", [wheel]), ("foreign", [wheel, "foreign"]))
    ]


def take_turns(sides):
    """So a change in the machine's speed touches both alike. Each goes first as often."""
    turns, end = 0, time.monotonic() + MOST_SECONDS
    while turns < LEAST_TURNS or not (is_settled(*steady_ratio(sides)) or time.monotonic() > end):
        for turn in range(2 * COPIES):
            for side in reversed(sides) if turn % 2 else sides:
                side[turn % COPIES].run()
        turns += 2 * COPIES


def is_settled(ratio, margin):
    """A large difference needs no fine margin."""
    return margin <= max(MARGIN, abs(np.log(ratio)) / 4)


def steady_times(side):
    return [run["seconds"] for each in side for run in each.answers[1:]]


def steady_ratio(sides):
    """The geometric mean over the turns of wheel / JIT, and twice its relative standard error."""
    jit, ours = map(steady_times, sides)
    logarithms = np.log(np.divide(ours, jit))
    return np.exp(logarithms.mean()), 2 * logarithms.std(ddof=1) / np.sqrt(len(logarithms))


def figures(side):
    return {
        "by_numba": max(each.answers[-1]["by_numba"] for each in side),
        "compiling": np.median([each.answers[0]["compiling"] for each in side]),
        "loading": np.median([each.answers[0]["loading"] for each in side]),
        "first": np.median([each.answers[0]["seconds"] for each in side]),
    }


def compare(name, sides):
    """One row of the table, and whether the wheel did all the work and did it right."""
    jit, ours, foreign = map(figures, sides)
    expected, found = np.load(sides[0][0].result), [np.load(e.result) for e in sides[1] + sides[2]]
    error = np.abs(np.stack(found) - expected).max() / np.abs(expected).max()
    compiling = (
        f"{each['compiling']:7.3f}{jit['compiling'] / each['compiling']:6.0f}"
        for each in (ours, foreign)
    )
    steady = (f"{np.median(steady_times(side)):8.4f}" for side in sides[:2])
    ratio, margin = steady_ratio(sides[:2])
    row = (
        f"{name:11}{jit['by_numba']:6}{ours['by_numba']:6}{foreign['by_numba']:7}"
        f"{jit['compiling']:9.2f}{''.join(compiling)}"
        f"{jit['first']:9.2f}{ours['first']:7.2f} {''.join(steady)}"
        f"{ratio:7.3f} ±{margin:5.1%}{error:11.1e}{ours['loading']:12.3f}"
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
            if name not in failed and succeeds(name, take_turns, live[name][:2]):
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
    together = max(len(os.sched_getaffinity(0)) // (3 * COPIES), 1)  # a core for each process
    print(f"{'':11}{'Compilations':>19}{'Compiling, s':>35}{'First result':>16}{'Steady, s':>31}")
    sides = "JIT wheel source      JIT  wheel ratio source ratio      JIT  wheel      JIT   wheel"
    print(f"{'':14}{sides}         ratio difference  loading, s")
    for first in range(0, len(libraries), together):
        outcomes.append(measure(libraries[first : first + together], folder))
    if "launch" in ready:
        launch_costs(folder / "launch")
        start_up_cost(folder / "launch")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
