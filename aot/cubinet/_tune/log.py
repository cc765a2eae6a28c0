"""What the command's processes report. Each appends lines of JSON to a file of its own."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .._model import json_values
from .._model.tuning import Timing


@dataclass(frozen=True)
class Report:
    kernel: str  # with its signature
    problem: str = ""  # why it was not timed. It completes "... because", and the rest is empty.
    code: str = ""
    architecture: str = ""
    gpu: str = ""
    timing: Timing | None = None


class Log:
    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{uuid.uuid4().hex}.log"

    def write(self, number: int, report: Report) -> None:
        """A later report with the same number replaces it."""
        with suppress(OSError), self._path.open("a") as file:  # a process may outlive the folder
            file.write("\n" + json.dumps([number, json_values.dump(report)]))


def reports_in(folder: Path) -> Iterator[Report]:
    for path in folder.glob("*.log"):
        latest = {}
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # a kill or a full disk may have cut a line short
                number, fields = json.loads(line)
                latest[number] = json_values.load(fields, Report)
        yield from latest.values()
