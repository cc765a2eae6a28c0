"""The log of `cubinet record`, to which each process of the command appends what it sees."""

from dataclasses import dataclass, field
from typing import Any

PROJECT_VARIABLE = "_CUBINET_RECORD_PROJECT"
LOG_VARIABLE = "_CUBINET_RECORD_LOG"
CAPTURES_VARIABLE = "_CUBINET_RECORD_CAPTURES"  # the folder, with `--capture`
OPTIMIZE_VARIABLE = "_CUBINET_RECORD_OPTIMIZE"  # "1" or "0": the setting of its module


@dataclass
class Use:
    """A kernel with one signature. One line of the log, as JSON."""

    name: str
    where: str  # file and line
    given: str = ""  # the argument types, for messages
    module: str | None = None  # set when the settings have the kernel already, under `name`
    locator: dict[str, Any] = field(default_factory=dict)  # "from", "args" and "kwargs"
    signature: str | None = None  # None when it is declared already
    types: dict[str, str] = field(default_factory=dict)  # classes that the signature names
    values: dict[str, str] = field(default_factory=dict)  # see `ModuleSettings.recorded_values`
    code: dict[str, str] = field(default_factory=dict)  # see `recorded_values.code_of`
    problem: str | None = None  # why it cannot be written down
    remark: str | None = None  # why its capture will match no dispatcher
    # A line with this holds nothing else that is new: the small values in a launch's loop bounds.
    seen: dict[str, int] = field(default_factory=dict)
    specialize: dict[str, list[int]] = field(default_factory=dict)  # what those lines add up to
    sighting: str = ""  # a later line with the same one takes this line's place


@dataclass(frozen=True)
class Outcome:
    """What a build finds where a locator leads."""

    values: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    problem: str | None = None  # why it is no kernel
