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
import zipfile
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


def call(command, folder, **variables):
    environment = os.environ | variables
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=sys.stderr)


def prepare(name, project, command):
    """Capture, build and install, as a site would."""
    if (project / "site").exists():
        return
    project.mkdir(parents=True, exist_ok=True)
    own = building.architecture()
    architectures = [own, own.replace("sm", "compute")] if name in WITH_PTX else [own]
    text = PROJECT.format(name=name, architectures=json.dumps(architectures))
    (project / "pyproject.toml").write_text(text)
    record = ["record", "--module", f"{name}_kernels", "--capture", "captures", "--"]
    call([*CUBINET, *record, *command], project)
    call([*CUBINET, "build"], project)
    with zipfile.ZipFile(next(project.glob("dist/*.whl"))) as wheel:
        wheel.extractall(project / "site")
    compileall.compile_dir(project / "site", quiet=1)


def compare(name, project):
    """One row of the table, and whether the wheel did all the work and did it right."""
    call([*MEASURE, name, "jit"], project)
    call([*MEASURE, name, "wheel", str(project / "site")], project)
    jit, ours = (json.loads((project / f"{side}.json").read_text()) for side in ("jit", "wheel"))
    expected, found = (np.load(project / f"{side}.npy") for side in ("jit", "wheel"))
    error = np.abs(found - expected).max() / np.abs(expected).max()
    ratio = jit["compiling"] / ours["compiling"]
    row = (
        f"{name:11}{jit['by_numba']:6}{ours['by_numba']:6}"
        f"{jit['compiling']:9.2f}{ours['compiling']:7.3f}{ratio:6.0f}"
        f"{jit['first']:9.2f}{ours['first']:7.2f}{jit['steady']:9.4f}{ours['steady']:8.4f}"
        f"{error:11.1e}"
    )
    return row, error <= jit["tolerance"] and not ours["by_numba"]


def launch_costs(project):
    prepare("launch", project, [sys.executable, LAUNCHES])
    print(f"\n{'One launch with Numba arrays':34}{'us':>8}{'x raw':>8}")
    for side, start, no_jit in ("JIT", [], "0"), ("wheel", ["-c", IN_SITE], "1"):
        environment = os.environ | {"CUBINET_NO_JIT": no_jit}
        command = [sys.executable, *start, LAUNCHES, project]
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
    options = parser.parse_args()
    work = (options.work or Path(tempfile.mkdtemp(prefix="cubinet-benchmark-"))).resolve()

    def run(name):
        try:
            prepare(name, work / "libraries" / name, [*MEASURE, name, "recorded"])
            row, good = compare(name, work / "libraries" / name)
        except subprocess.CalledProcessError as error:
            row, good = f"{name:11}{error}", False
        print(row, flush=True)
        return good

    print(f"{'':11}{'Compilations':>12}{'Compiling, s':>22}{'First result':>16}{'Steady, s':>17}")
    print(f"{'':14}JIT wheel      JIT  wheel ratio      JIT  wheel      JIT   wheel difference")
    names = options.names or [*filter(find_spec, PROGRAMS), "launch"]
    outcomes = [run(name) for name in names if name != "launch"]
    if "launch" in names:
        launch_costs(work / "libraries" / "launch")
        start_up_cost(work / "libraries" / "launch")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
