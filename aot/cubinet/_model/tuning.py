"""The file in which `cubinet tune` stores its choices, and the timings that led to them.

It is ASCII JSON, `{"format": 1, "entries": [...]}`, with one `Entry` for each signature and GPU, in
sorted order. Projects keep it, so format 1 fixes the fields of the dataclasses here, the text of a
mapping, the names of variants, and what `code_of` digests. A new field needs a default.
"""

import json
import math
import os
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from .. import __version__
from .._support.cache import digest
from .._support.errors import BuildError
from . import json_values
from .manifest import Mapping
from .program import Lowered, Spec
from .wishes import wishes_of

FORMAT = 1
MOST_RULES = 2
_MOST_BYTES, _MOST_JOINED = 64 << 20, 64
_TRIPLE = "([0-9]{1,4}),([0-9]{1,4}),([0-9]{1,4})"
_MAPPING = re.compile(f"axes={_TRIPLE} block={_TRIPLE} work={_TRIPLE}( wide)?")
_AGAIN = "Restore it from version control, or delete it and run `cubinet tune` again."


@dataclass(frozen=True)
class Timing:
    """One shape of launch. A *contender* is the text of a mapping, or the name of a variant."""

    shape: str  # for people, and to tell shapes apart
    count: int  # the command's launches of about this shape
    fill: int  # threads for each multiprocessor; 0 on `cpu`
    noise: float  # how far a contender's times lay from their median, as a share of it
    default: str  # the contender that a build without tuning runs
    unmapped: list[str]  # the variants without a mapping that suit, in the launcher's order
    microseconds: dict[str, float | None]  # by contender; None if it gave other results

    @property
    def wrong(self) -> set[str]:
        return {name for name, time in self.microseconds.items() if time is None}


@dataclass(frozen=True)
class Rule:
    mapping: str
    fill: int  # it runs on launches with at least this many threads for each multiprocessor


@dataclass(frozen=True)
class Choice:
    rules: list[Rule] = field(default_factory=list)  # they are tried first, in this order
    without: list[str] = field(default_factory=list)  # variants without a mapping to leave out
    model: bool = True  # the cost model's mappings take what the rules do not


@dataclass(frozen=True)
class Entry:
    module: str
    kernel: str
    signature: str
    architecture: str  # the GPU's own, such as "sm_90", or "cpu"
    gpu: str  # its name
    code: str  # from `code_of`
    choice: Choice
    timings: list[Timing]
    release: str = ""  # of the cubinet that timed it; another one may make other code

    @property
    def key(self) -> tuple[str, ...]:
        return self.module, self.kernel, self.signature, self.architecture, self.gpu, self.code


def code_of(spec: Spec, lowered: Lowered) -> str:
    """A digest of what was timed. As far as can be, it is the same under every name and Python."""
    serves, wishes = lowered.serves, wishes_of(spec, lowered, ())
    content = [serves["content"], serves["types"]] if serves else lowered.program.fingerprint
    parts = content, lowered.optimize, wishes.fixed, wishes.cases, wishes.seen
    return digest(json.dumps(parts, sort_keys=True))[:20]


def spell(mapping: Mapping) -> str:
    lists = {"axes": mapping["axes"], "block": mapping["block"], "work": mapping["work"]}
    words = [f"{key}={','.join(map(str, sizes))}" for key, sizes in lists.items()]
    return " ".join(words + ["wide"] * mapping.get("wide", False))


def mapping_in(text: str) -> Mapping:
    """Raises ValueError unless `spell` could have written it for a candidate."""
    found = _MAPPING.fullmatch(text)
    numbers = [int(each) for each in found.groups()[:9]] if found else []
    axes, block, work = numbers[:3], numbers[3:6], numbers[6:]
    if not (
        found
        and sorted(axes) == [0, 1, 2]
        and all(size.bit_count() == 1 for size in block + work)
        and (math.prod(block) <= 1024 and block[2] <= 64 and math.prod(work) <= _MOST_JOINED)
    ):
        raise ValueError(f"{text[:80]!r} is not a mapping")
    mapping: Mapping = {"block": block, "axes": axes, "work": work}
    return {**mapping, "wide": True} if found[10] else mapping


def text_of(entries: Iterable[Entry]) -> str:
    ordered = sorted(entries, key=lambda entry: entry.key)
    return json.dumps({"format": FORMAT, "entries": json_values.dump(ordered)}, indent=1) + "\n"


def write(entries: Iterable[Entry], path: Path) -> None:
    """The file changes whole or not at all."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("x", encoding="ascii") as file:
            file.write(text_of(entries))
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> list[Entry]:
    try:
        with path.open("rb") as file:
            contents = file.read(_MOST_BYTES + 1)
        if len(contents) > _MOST_BYTES:
            raise BuildError(f"a tuning file holds at most {_MOST_BYTES >> 20} MiB. {_AGAIN}")
        document = json.loads(contents)
    except OSError as error:
        raise BuildError(f"cannot read this tuning file: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BuildError(f"this tuning file is not JSON ({error}). {_AGAIN}") from None
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is int and number > FORMAT:
        raise _too_new(f"has format {number}")
    if type(number) is not int or number != FORMAT or "entries" not in document:
        raise BuildError("`cubinet tune` did not write this file. Name another one.")
    try:
        entries: list[Entry] = json_values.load(document["entries"], list[Entry])
        for entry in entries:
            _check(entry)
    except json_values.UnknownKeyError as error:
        raise _too_new(f"has the key {error.args[0]!r}") from None
    except (ValueError, TypeError, LookupError) as error:
        raise BuildError(f"this tuning file is damaged: {error}. {_AGAIN}") from None
    return sorted(entries, key=lambda entry: entry.key)


def _check(entry: Entry) -> None:
    rules = entry.choice.rules
    if not re.fullmatch("cpu|sm_[0-9]{2,3}", entry.architecture):
        raise ValueError(f"{entry.architecture[:80]!r} is not the architecture of a GPU")
    if len(rules) > MOST_RULES or "general" in entry.choice.without:
        raise ValueError(f"the choice for {entry.kernel} cannot be built")
    for rule in rules:
        mapping_in(rule.mapping)
    counts = [rule.fill for rule in rules]
    for timing in entry.timings:
        times = timing.microseconds
        named = {timing.default, *timing.unmapped}
        if not named <= times.keys() or timing.unmapped[-1:] != ["general"]:
            raise ValueError(f"a timing of {entry.kernel} is incomplete")
        for mapping in times.keys() - {*timing.unmapped}:
            mapping_in(mapping)
        counts += timing.count, timing.fill
        measured = times.keys() - (timing.wrong - {*timing.unmapped})
        for number in (timing.noise, *(times[name] for name in sorted(measured))):
            if not (isinstance(number, int | float) and 0 <= number < 1e12):
                raise ValueError(f"{number!r} is not a time")
    if not all(0 <= count < 2**62 for count in counts):
        raise ValueError(f"a count of {entry.kernel} is out of range")


def _too_new(sign: str) -> BuildError:
    return BuildError(
        f"this tuning file {sign}, so a newer cubinet than {__version__} has written it. "
        "Upgrade cubinet, or delete it and run `cubinet tune` again."
    )
