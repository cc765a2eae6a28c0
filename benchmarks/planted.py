"""Plant bugs in the kernels of kernels/, and see which `cubinet run --check` finds, and where.

With --sanitizer, which needs a GPU, each also runs under the four tools of compute-sanitizer.
"""

import argparse
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planting import jobs
from planting.bugs import BUGS, planted

DEVICE = Path(__file__).parents[1] / "kernels" / "device"
SOURCES = {job: DEVICE / f"{file}.py" for file, names in jobs.FILES.items() for job in names}
JOBS = [sys.executable, jobs.__file__]
TOOLS = "memcheck", "racecheck", "initcheck", "synccheck"
USUAL_PLACE = "/usr/local/cuda/bin/compute-sanitizer"
SPACES = "--initcheck-address-space"  # from CUDA 13.1 on, initcheck can watch shared memory too
REPORTED = 86  # the sanitizer's exit status for a finding
PATIENCE = 40  # seconds, after which a kernel counts as hung
AT_ONCE = 16  # runs of the sanitizer, which spend most of their time compiling


def plant(folder):
    """A job and a file for each kernel as it is, and then for each bug."""
    cases = list(SOURCES.items())
    for number, bug in enumerate(BUGS):
        file = folder / f"{number:02}_{SOURCES[bug.job].name}"
        file.write_text(planted(bug, SOURCES[bug.job].read_text()))
        cases.append((bug.job, file))
    return cases


def check(cases, folder):
    command = [sys.executable, "-m", "cubinet", "run", "--check", "--", *JOBS]
    command += [str(each) for case in cases for each in case]
    return json.loads(subprocess.check_output(command, cwd=folder))


def line_of(bug, file, found):
    """The line at which it is found, if that and the kind are right. A race has two to choose."""
    lines = file.read_text().splitlines()
    numbers = (each["stack"][0][1] for each in (found or {}).get("accesses", ()) if each["stack"])
    right = [number for number in numbers if bug.line in lines[number - 1]]
    return right[0] if right and found["kind"] == bug.kind else None


@functools.cache
def help_of(program):
    return subprocess.check_output([program, "--help"], text=True)


def sanitize(program, tool, job, file):
    command = [program, "--tool", tool, "--error-exitcode", str(REPORTED)]
    if tool == "initcheck" and SPACES in help_of(program):
        command += [SPACES, "all"]
    command += ["--report-api-errors", "no", *JOBS, job, str(file)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(command, text=True, errors="replace", process_group=0, **pipes)
    try:
        output, _ = process.communicate(timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return "hangs", process.communicate()[0]
    # To racecheck, a race within a warp is only a warning.
    if process.returncode == REPORTED or re.search(r"RACECHECK SUMMARY: [1-9]", output):
        return "found", output
    return "-" if process.returncode == 0 and "[null]" in output else "fails", output


def compare(program, cases):
    """What each tool makes of each case."""
    # A sanitizer that cannot work here reports that as an error, which would count for every bug.
    verdict, output = sanitize(program, TOOLS[0], *cases[0])
    if verdict != "-":
        sys.exit(f"compute-sanitizer cannot run a sound kernel here:\n{output}")

    def verdict_of(tool, case):
        verdict, text = sanitize(program, tool, *case)
        print(text * (verdict == "fails"), end="", file=sys.stderr)
        return verdict

    with ThreadPoolExecutor(min(AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
        futures = [[pool.submit(verdict_of, tool, case) for tool in TOOLS] for case in cases]
    return [[each.result() for each in row] for row in futures]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sanitizer", action="store_true", help="compare with compute-sanitizer")
    tools = TOOLS if parser.parse_args().sanitizer else ()
    program = shutil.which("compute-sanitizer") or shutil.which(USUAL_PLACE)
    if tools and not program:
        sys.exit("--sanitizer needs compute-sanitizer, of the CUDA Toolkit, on PATH.")

    def row(*cells):
        print("|", " | ".join(cells), "|", flush=True)

    with tempfile.TemporaryDirectory() as name:
        cases = plant(Path(name))
        compared = compare(program, cases) if tools else [()] * len(cases)
        outcomes = check(cases, name)
        row("Kernel", "Bug", "Finding", "`--check`", *tools)
        row(*["---"] * (4 + len(tools)))
        wrong, caught = 0, 0
        for bug, (job, file), found, others in zip(
            [None] * len(SOURCES) + BUGS, cases, outcomes, compared, strict=True
        ):
            line = bug and line_of(bug, file, found)
            verdict = f"line {line}" if line else "WRONG" if found else "MISSED" if bug else "-"
            row(job, bug.name if bug else "none", bug.kind if bug else "", verdict, *others)
            caught += bool(bug) and "found" in others
            wrong += verdict.isupper()
            if verdict == "WRONG":
                print(found["text"], file=sys.stderr)
    print(f"\n{len(BUGS)} bugs and {len(SOURCES)} sound kernels: --check is wrong about {wrong}.")
    if tools:
        print(f"The four tools of compute-sanitizer together report {caught} of the bugs.")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
