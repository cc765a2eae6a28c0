"""A module as LLVM prints it, split up for editing: llvmlite cannot change a parsed module."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

NAME = r"[-\w.$]+"


@dataclass
class Function:
    name: str
    header: str  # "define ... @name(...)", with no function attributes
    blocks: dict[str, list[str]]  # label -> instructions, the entry block first
    attributes: str = ""

    @property
    def entry(self) -> list[str]:
        return next(iter(self.blocks.values()))

    def instructions(self) -> Iterable[str]:
        for block in self.blocks.values():
            yield from block

    def symbols(self) -> set[str]:
        """The functions and globals that it refers to."""
        return set(re.findall(rf"@({NAME})", "\n".join(self.instructions())))

    def __str__(self) -> str:
        body = "".join(
            f"{label}:\n" + "".join(f"  {line}\n" for line in block)
            for label, block in self.blocks.items()
        )
        return f"{self.header} {self.attributes} {{\n{body}}}"


@dataclass
class Module:
    lines: list[str]  # all but the definitions of functions
    functions: dict[str, Function]

    def declare(self, declaration: str) -> None:
        """Add "<result> @name(<parameters>)", unless that name is declared."""
        name = declaration[declaration.index("@") : declaration.index("(") + 1]
        if not any(line.startswith("declare") and name in line for line in self.lines):
            self.lines.append(f"declare {declaration}")

    def users_of(self, symbols: set[str]) -> set[str]:
        """The functions that refer to any of `symbols`, directly or through their callees."""
        uses = {name: function.symbols() for name, function in self.functions.items()}
        found: set[str] = set()
        fresh = symbols
        while fresh := {name for name in uses if name not in found and uses[name] & fresh}:
            found |= fresh
        return found

    def __str__(self) -> str:
        return "\n".join([*self.lines, *map(str, self.functions.values())])


def parse(text: str, context: Any = None) -> Any:
    # In a shared context, the names of types would depend on what was compiled before.
    return llvm.parse_assembly(text, context or llvm.create_context())


def split(parsed: Any) -> Module:
    """The text of a module in which every value and block has a plain name."""
    module = Module([], {})
    function = None
    block: list[str] = []
    for line in str(parsed).splitlines():
        if function is None:
            if found := re.match(rf"(define [^@]*@({NAME})\(.*\))", line):
                function = module.functions[found[2]] = Function(found[2], found[1], {})
            elif line and not line.startswith(";"):
                module.lines.append(line)
        elif line == "}":
            function = None
        elif found := re.match(rf"({NAME}):", line):
            block = function.blocks[found[1]] = []
        elif line.startswith(("    ", "  ]")):  # a case of a switch
            block[-1] += line
        elif line:
            block.append(line.strip())
    return module


def field(name: str, base: str, offset: int) -> str:
    """The instruction that makes `name` the address `offset` bytes past `base`."""
    return f"{name} = getelementptr inbounds i8, ptr {base}, i64 {offset:d}"
