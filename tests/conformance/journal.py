"""What happened in a run: one file of JSON lines that every process appends to."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

FILE, TEST = "CUBINET_CONFORMANCE_JOURNAL", "CUBINET_CONFORMANCE_TEST"


def note(event, **facts):
    """The environment names the test, so its subprocesses write under its name too."""
    line = json.dumps({"test": os.environ.get(TEST), "event": event, **facts})
    with open(os.environ[FILE], "ab", buffering=0) as file:
        file.write(f"{line}\n".encode())


@dataclass
class Result:
    outcome: str = "not run"
    detail: str = ""
    seconds: float = 0.0
    compiled: int = 0
    variants: list[str] = field(default_factory=list)  # one for each kernel and variant that ran
    escaped: bool = False  # a launch reached Numba's own launcher


def read(path):
    """Each test's latest result."""
    results = defaultdict(Result)
    for entry in map(json.loads, Path(path).read_text().splitlines()):
        if entry["event"] == "collected":
            for test in entry["tests"]:
                results.setdefault(test, Result())
        elif entry["test"] is not None:
            if entry["event"] == "started":
                results[entry["test"]] = Result("failed", "Its process died, or ran out of time.")
            _update(results[entry["test"]], entry)
    return dict(results)


def _update(result, entry):
    match entry["event"]:
        case "compiled":
            result.compiled += 1
        case "launched":
            result.variants.append(entry["variant"])
        case "escaped":
            result.escaped = True
        case "ended":
            result.outcome = "failed" if result.escaped else entry["outcome"]
            result.detail, result.seconds = entry["detail"], entry["seconds"]
