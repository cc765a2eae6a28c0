"""Numba's IR as lines of text that a pass can match and replace.

LLVM's own printer would turn typed pointers into opaque ones, which CUDA 12 cannot read, so the
passes edit the text that llvmlite's builder wrote: one instruction to a line.
"""

import graphlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from .._model.markers import KEEP

LOCAL = r'%(?:"[^"]*"|[\w.$-]+)'
GLOBAL = r'@(?:"[^"]*"|[\w.$-]+)'
VALUE = rf"{LOCAL}|[\w-]+"

_RESULT = re.compile(rf"(?:({LOCAL}) = )?")
_METADATA = re.compile(r"(?:, ![\w.]+ !\d+)*$")
_MARKER_DECLARATION = re.compile(r'declare .*@"cubinet:')


@dataclass(eq=False)
class Instruction:
    function: "Function"
    result: str  # empty when it has none
    text: str
    metadata: str

    def temporary(self, suffix: str) -> str:
        """A new name, for a step on the way to the result."""
        return derived(self.result, suffix)

    def __str__(self) -> str:
        return f"{self.result} = {self.text}" if self.result else self.text


@dataclass(eq=False)
class Function:
    header: str
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return unquoted(re.findall(GLOBAL, self.header)[0])

    @property
    def parameters(self) -> list[tuple[str, str]]:
        """The name of each, after the last word of its type."""
        return re.findall(rf"([^\s(]+) ({LOCAL})[,)]", self.header)

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block]

    def has_loop(self) -> bool:
        successors = {
            label: [unquoted(target) for target in re.findall(rf"label ({LOCAL})", block[-1].text)]
            for label, block in self.blocks.items()
        }
        try:
            graphlib.TopologicalSorter(successors).prepare()
        except graphlib.CycleError:
            return True
        return False


@dataclass
class Edits:
    """What passes want changed. The parsed code stays as it is, so every variant starts from it."""

    instructions: dict[Instruction, list[str]] = field(default_factory=dict)
    headers: dict[Function, str] = field(default_factory=dict)
    prologues: dict[Function, list[str]] = field(default_factory=dict)

    def replace_parameter(self, function: Function, name: str, text: str) -> None:
        header = self.headers.get(function, function.header)
        self.headers[function] = header.replace(f" {name}", f" {text}", 1)


class Code:
    """The modules of one program."""

    def __init__(self, modules: Iterable[str], entry: str) -> None:
        self.modules = [list(_parse(module)) for module in modules]
        self.functions = [
            part for module in self.modules for part in module if isinstance(part, Function)
        ]
        self.entry = next(function for function in self.functions if function.name == entry)
        self.instructions = [each for function in self.functions for each in function.instructions]
        self._matches: dict[str, list[tuple[Instruction, re.Match[str]]]] = {}

    def matching(self, pattern: str) -> list[tuple[Instruction, re.Match[str]]]:
        if pattern not in self._matches:
            match = re.compile(pattern).fullmatch
            self._matches[pattern] = [
                (each, found)
                for each in self.instructions
                if (found := match(each.text)) and KEEP not in each.result
            ]
        return self._matches[pattern]

    def markers(self, name: str) -> Iterator[tuple[Instruction, list[str]]]:
        """Each call of a marker, with its arguments."""
        for call, found in self.matching(rf'call \w+ @"cubinet:{name}"\((.*)\)'):
            yield call, re.findall(rf"\bi\d+ ({VALUE})", found[1])

    def render(self, edits: Edits, helpers: Mapping[str, str]) -> tuple[str, ...]:
        """The edited modules, each with the `helpers` that it names. No marker may be left."""
        texts = (
            "\n".join(
                render_function(part, edits, with_metadata=True)
                if isinstance(part, Function)
                else part
                for part in module
                if isinstance(part, Function) or not _MARKER_DECLARATION.match(part)
            )
            for module in self.modules
        )
        return tuple(
            "\n".join([text, *(helper for name, helper in helpers.items() if name in text)])
            for text in texts
        )


def render_function(function: Function, edits: Edits, *, with_metadata: bool) -> str:
    lines = [edits.headers.get(function, function.header), "{"]
    prologue = edits.prologues.get(function, [])
    for label, block in function.blocks.items():
        lines.append(f'"{label}":')
        lines += (f"  {line}" for line in prologue)
        prologue = []
        for instruction in block:
            metadata = instruction.metadata if with_metadata else ""
            if instruction in edits.instructions:
                location = "".join(re.findall(r", !dbg !\d+", metadata))
                lines += (f"  {line}{location}" for line in edits.instructions[instruction])
            else:
                lines.append(f"  {instruction}{metadata}")
    return "\n".join([*lines, "}"])


def unquoted(name: str) -> str:
    return name[1:].strip('"')


def derived(name: str, suffix: str) -> str:
    """A local name that is free: a colon occurs in none of Numba's."""
    return f'%"{unquoted(name)}:{suffix}"'


def copy(result: str, kind: str, value: str) -> str:
    """An instruction that gives `value` another name."""
    return f"{result} = bitcast {kind} {value} to {kind}"


def _parse(module: str) -> Iterator[str | Function]:
    lines = iter(module.split("\n"))
    for line in lines:
        if not line.startswith("define "):
            yield line
            continue
        function = Function(line.removesuffix("{").rstrip())
        block: list[Instruction] = []
        for line in iter(lines.__next__, "}"):
            if line.startswith(" "):
                block.append(_instruction(function, line.strip()))
            elif line.endswith(":"):
                block = function.blocks[line[:-1].strip('"')] = []
        yield function


def _instruction(function: Function, line: str) -> Instruction:
    result = _RESULT.match(line)
    metadata = _METADATA.search(line, 0 if "!" in line else len(line))
    assert result and metadata
    text = line[result.end() : metadata.start()].rstrip()
    return Instruction(function, result[1] or "", text, metadata[0])
