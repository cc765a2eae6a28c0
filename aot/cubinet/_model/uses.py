"""The log of `cubinet record`, to which each process of the command appends what it sees."""

from dataclasses import dataclass, field
from typing import Any

PROJECT_VARIABLE = "_CUBINET_RECORD_PROJECT"
LOG_VARIABLE = "_CUBINET_RECORD_LOG"


@dataclass
class Use:
    """A kernel that was launched with one signature. One line of the log, as JSON."""

    name: str
    where: str  # file and line
    module: str | None = None  # set when the settings have the kernel already, under `name`
    locator: dict[str, Any] = field(default_factory=dict)  # "from", "args" and "kwargs"
    signature: str | None = None  # None when it is declared already
    types: dict[str, str] = field(default_factory=dict)  # classes that the signature names
    problem: str | None = None  # why it cannot be written down
