"""A module of functions, blocks and instructions. `str` of each is its LLVM text.

llvmlite cannot change a parsed module, and its printer writes opaque pointers, which CUDA 12 does
not read. This structure holds either dialect, and prints what it was given.

A value is known by its name, sigil included: `%x` within one function, `@f` within the module.
Values, instructions, variables and nodes never change, so copies of a module share them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from . import tokens

CASTS = frozenset({
    "trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp",
    "ptrtoint", "inttoptr", "bitcast", "addrspacecast",
})  # fmt: skip
# Their second operand has the type of the first.
BINARY = frozenset({
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem", "icmp", "fcmp",
})  # fmt: skip
FAST_MATH = frozenset({"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"})
TAIL_KINDS = ("tail", "musttail", "notail")

Attachments = tuple[tuple[str, str], ...]  # such as (("!dbg", "!7"),)


class Value(NamedTuple):
    """An operand or a parameter. A block is a value of the type "label"."""

    type: str
    name: str  # "%x", "@f", or the text of a constant
    attributes: tuple[str, ...] = ()

    @property
    def integer(self) -> int | None:
        return int(self.name) if self.name.removeprefix("-").isdigit() else None

    @property
    def is_local(self) -> bool:
        return self.name.startswith("%")

    def __str__(self) -> str:
        kind, name, attributes = self
        if name and not attributes:
            return f"{kind} {name}"
        return " ".join((kind, *attributes, name)).rstrip()


class Instruction(NamedTuple):
    """One instruction, with its operands in the order in which LLVM writes them.

    A `phi` has each value and then its block. A `switch` has its value, its default, and then each
    constant and its block. The operands of a `call` are its arguments.
    """

    result: str  # empty when it has none
    opcode: str
    type: str  # of the result, or "void"
    operands: tuple[Value, ...]
    flags: tuple[str, ...] = ()  # the words after the opcode: "nsw", "slt", "volatile"
    callee: str = ""  # a symbol, a local, a constant, or `asm ... "code", "constraints"`
    element: str = ""  # what alloca reserves and getelementptr steps over; a variadic call's type
    indices: tuple[int, ...] = ()  # of extractvalue and insertvalue
    trailer: tuple[str, ...] = ()  # the words after the operands: an ordering, a call's attributes
    align: int = 0
    metadata: Attachments = ()

    @property
    def value(self) -> Value:
        return Value(self.type, self.result)

    @property
    def locals(self) -> list[str]:
        """The names of the local values and blocks that it uses."""
        names = [name for _, name, _ in self.operands if name[0] == "%"]
        return [*names, self.callee] if self.callee.startswith("%") else names

    @property
    def symbols(self) -> list[str]:
        """The functions and variables that it names, also inside constants."""
        names = [name for _, name, _ in self.operands if "@" in name]
        if "@" in self.callee:
            names.insert(0, self.callee)
        return [each for name in names for each in tokens.references(name) if each[0] == "@"]

    @property
    def assembly(self) -> tuple[str, str] | None:
        """The code and the constraints of inline assembly."""
        if not self.callee.startswith("asm "):
            return None
        code, constraints = (tokens.string_value(part[-1]) for part in tokens.split(self.callee))
        return code.decode(errors="replace"), constraints.decode(errors="replace")

    def without(self, flags: Iterable[str]) -> "Instruction":
        return self._replace(flags=tuple(flag for flag in self.flags if flag not in flags))

    def renamed(self, new: Mapping[str, str]) -> "Instruction":
        """With other names, or constants, in place of some locals, symbols and nodes."""

        def rename(name: str) -> str:
            whole = name[:1] in "%@" or name.isalnum()
            return new.get(name, name) if whole else tokens.substitute(name, new)

        return self._replace(
            result=new.get(self.result, self.result),
            callee=rename(self.callee),
            operands=tuple([Value(t, rename(name), more) for t, name, more in self.operands]),
            metadata=self.metadata and _renamed(self.metadata, new),
        )

    def __str__(self) -> str:
        opcode, operands = self.opcode, self.operands
        if opcode in BINARY:
            body = f"{operands[0]}, {operands[1].name}"
        elif opcode in CASTS:
            body = f"{operands[0]} to {self.type}"
        elif opcode == "call":
            body = f"{self.element or self.type} {self.callee}({', '.join(map(str, operands))})"
        elif opcode == "phi":
            pairs = zip(operands[::2], operands[1::2], strict=True)
            body = f"{self.type} " + ", ".join(f"[{a.name}, {b.name}]" for a, b in pairs)
        elif opcode == "switch":
            pairs = zip(operands[2::2], operands[3::2], strict=True)
            body = f"{operands[0]}, {operands[1]} [{' '.join(f'{a}, {b}' for a, b in pairs)}]"
        else:
            body = ", ".join(map(str, operands + self.indices))
            if first := self.type if opcode == "load" else self.element:
                body = f"{first}, {body}" if body else first
            elif opcode == "ret":
                body = body or "void"
        if self.flags or self.trailer or not body:
            words = [opcode, *self.flags, body, *self.trailer]
            if words[1] in TAIL_KINDS:
                words[:2] = words[1], opcode
            text = " ".join(filter(None, words))
        else:
            text = f"{opcode} {body}"
        if self.align or self.metadata:
            text += _options(self.align, self.metadata)
        return f"{self.result} = {text}" if self.result else text


@dataclass
class Function:
    """A definition, or with no blocks a declaration."""

    name: str
    returns: str
    parameters: list[Value]  # a last one of the type "..." makes it variadic
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)  # the entry block is first
    flags: tuple[str, ...] = ()  # the words before the return type, such as its linkage
    attributes: tuple[str, ...] = ()  # the words after the parameters
    metadata: Attachments = ()

    @property
    def entry(self) -> list[Instruction]:
        return next(iter(self.blocks.values()))

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block]

    @property
    def type(self) -> str:
        return f"{self.returns} ({', '.join(parameter.type for parameter in self.parameters)})"

    @property
    def symbols(self) -> list[str]:
        return [symbol for instruction in self.instructions for symbol in instruction.symbols]

    def definitions(self) -> dict[str, Instruction]:
        """The instruction that computes each local."""
        return {each.result: each for each in self.instructions if each.result}

    def uses(self) -> dict[str, list[Instruction]]:
        """The instructions that use each local and each block, once for each use."""
        found: dict[str, list[Instruction]] = {}
        for instruction in self.instructions:
            for name in instruction.locals:
                found.setdefault(name, []).append(instruction)
        return found

    def copy(self) -> "Function":
        blocks = {label: list(block) for label, block in self.blocks.items()}
        return replace(self, parameters=list(self.parameters), blocks=blocks)

    def renamed(self, new: Mapping[str, str]) -> "Function":
        return replace(
            self,
            name=new.get(self.name, self.name),
            parameters=[p._replace(name=new.get(p.name, p.name)) for p in self.parameters],
            blocks={
                new.get(label, label): [each.renamed(new) for each in block]
                for label, block in self.blocks.items()
            },
            metadata=_renamed(self.metadata, new),
        )

    def __str__(self) -> str:
        call = f"{self.name}({', '.join(map(str, self.parameters))})"
        header = [*self.flags, self.returns, call, *self.attributes]
        attached = [f"{kind} {node}" for kind, node in self.metadata]
        if not self.blocks:
            return " ".join(["declare", *attached, *header])
        lines = [" ".join(["define", *header, *attached, "{"])]
        for label, block in self.blocks.items():
            lines += [f"{label[1:]}:", *(f"  {instruction}" for instruction in block)]
        return "\n".join([*lines, "}"])


class Variable(NamedTuple):
    """A global. It has no initializer if it is defined elsewhere."""

    name: str
    type: str  # of its contents
    initializer: str = ""
    flags: tuple[str, ...] = ()  # such as its linkage
    space: int = 0  # the address space
    constant: bool = False
    options: tuple[str, ...] = ()  # such as its section
    align: int = 0
    metadata: Attachments = ()

    @property
    def symbols(self) -> list[str]:
        return [name for name in tokens.references(self.initializer) if name[0] == "@"]

    def renamed(self, new: Mapping[str, str]) -> "Variable":
        return self._replace(
            name=new.get(self.name, self.name),
            initializer=tokens.substitute(self.initializer, new),
            metadata=_renamed(self.metadata, new),
        )

    def __str__(self) -> str:
        space = f"addrspace({self.space})" if self.space else ""
        words = *self.flags, space, "constant" if self.constant else "global", self.type
        text = " ".join(filter(None, [self.name, "=", *words, self.initializer]))
        return ", ".join([text, *self.options]) + _options(self.align, self.metadata)


class Node(NamedTuple):
    """Metadata: a tuple `!{...}`, or a record of debug information such as `!DIFile(...)`."""

    kind: str  # "!" for a tuple, or else such as "!DIFile"
    items: tuple[tuple[str, str], ...]  # each after its key, which in a tuple is empty
    distinct: bool = False

    @property
    def values(self) -> list[str]:
        return [value for _, value in self.items]

    def changed(self, **values: str) -> "Node":
        return self._replace(items=tuple((k, values.get(k, old)) for k, old in self.items))

    def renamed(self, new: Mapping[str, str]) -> "Node":
        return self._replace(items=_renamed(self.items, new))

    def __str__(self) -> str:
        inside = ", ".join(f"{key}: {value}" if key else value for key, value in self.items)
        text = f"!{{{inside}}}" if self.kind == "!" else f"{self.kind}({inside})"
        return f"distinct {text}" if self.distinct else text


Rewrite = Callable[[Function, Instruction], Iterable[Instruction] | None]


@dataclass
class Module:
    symbols: dict[str, Function | Variable] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # the named ones
    nodes: dict[str, Node] = field(default_factory=dict)  # "!7", and lists such as "!llvm.dbg.cu"
    directives: list[str] = field(default_factory=list)  # the target, and groups of attributes

    @property
    def functions(self) -> list[Function]:
        """Those that it defines."""
        return [
            each for each in self.symbols.values() if isinstance(each, Function) and each.blocks
        ]

    @property
    def variables(self) -> list[Variable]:
        return [each for each in self.symbols.values() if isinstance(each, Variable)]

    @property
    def free_node(self) -> int:
        """The number from which on no node is taken."""
        return 1 + max((int(name[1:]) for name in self.nodes if name[1:].isdigit()), default=-1)

    def function(self, name: str) -> Function:
        found = self.symbols[name]
        assert isinstance(found, Function), name
        return found

    def instructions(self, *opcodes: str) -> Iterator[tuple[Function, Instruction]]:
        """All instructions with one of these opcodes, or with any, each after its function."""
        for function in self.functions:
            for block in function.blocks.values():
                yield from ((function, at) for at in block if at.opcode in opcodes or not opcodes)

    def users_of(self, symbols: Iterable[str]) -> set[str]:
        """The functions that name any of `symbols`, themselves or through their callees."""
        uses = {function.name: set(function.symbols) for function in self.functions}
        found: set[str] = set()
        fresh = set(symbols)
        while fresh := {name for name in uses if name not in found and uses[name] & fresh}:
            found |= fresh
        return found

    def include(self, other: "Module") -> None:
        """Add the symbols of `other` that this module lacks."""
        for name, symbol in other.copy().symbols.items():
            self.symbols.setdefault(name, symbol)

    def copy(self) -> "Module":
        symbols = {n: s.copy() if isinstance(s, Function) else s for n, s in self.symbols.items()}
        return Module(symbols, dict(self.types), dict(self.nodes), list(self.directives))

    def rewritten(self, rewrite: Rewrite, *opcodes: str) -> "Module":
        """A copy with `rewrite(function, instruction)` in place of each of `instructions`.

        None keeps the instruction. What replaces one takes over its place in the source.
        """

        result = self.copy()
        for function in self.functions:
            for label, block in result.function(function.name).blocks.items():
                block.clear()
                for old in function.blocks[label]:
                    new = rewrite(function, old) if not opcodes or old.opcode in opcodes else None
                    block += (old,) if new is None else _in_place_of(old, new)
        return result

    def renamed(self, new: Mapping[str, str]) -> "Module":
        """A copy with other names for some symbols and numbered nodes."""
        symbols = (symbol.renamed(new) for symbol in self.symbols.values())
        nodes = {new.get(name, name): node.renamed(new) for name, node in self.nodes.items()}
        by_name = {symbol.name: symbol for symbol in symbols}
        return Module(by_name, dict(self.types), nodes, list(self.directives))

    def __str__(self) -> str:
        types = (f"{name} = type {body}" for name, body in self.types.items())
        nodes = (f"{name} = {node}" for name, node in self.nodes.items())
        return "\n".join([*self.directives, *types, *map(str, self.symbols.values()), *nodes, ""])


def derived(name: str, suffix: str) -> str:
    """A name made from another. It is free, because a colon occurs in no name of a front end's."""
    return tokens.spell(name[0], f"{tokens.bare(name)}:{suffix}")


def _in_place_of(old: Instruction, new: Iterable[Instruction]) -> Iterable[Instruction]:
    if not (place := tuple(pair for pair in old.metadata if pair[0] == "!dbg")):
        return new
    return (at if at.metadata else at._replace(metadata=place) for at in new)


def _renamed(pairs: Attachments, new: Mapping[str, str]) -> Attachments:
    return tuple((key, tokens.substitute(value, new)) for key, value in pairs)


def _options(align: int, metadata: Attachments) -> str:
    text = f", align {align}" if align else ""
    return text + "".join(f", {kind} {node}" for kind, node in metadata) if metadata else text
