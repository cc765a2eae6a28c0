"""Read IR, as llvmlite's builder or LLVM's printer writes it: one instruction to a line."""

import functools
from collections.abc import Iterator

from . import tokens, types
from .module import (
    BINARY,
    CASTS,
    TAIL_KINDS,
    Attachments,
    Function,
    Instruction,
    Module,
    Node,
    Value,
    Variable,
)
from .tokens import as_type

Parts = list[list[str]]

_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst", "syncscope(")
_NO_RESULT = {"store", "br", "switch", "ret", "unreachable", "fence"}
_EXPRESSIONS = BINARY | CASTS | {"getelementptr"}  # that can start a constant of several words


class ParseError(Exception):
    """A line is not IR, or not of a form that a front end or LLVM writes."""


def parse(text: str) -> Module:
    module = Module()
    lines = tokens.lines(text)
    for line in lines:  # first, since the type of an instruction's result may lie inside one
        if _names_a_type(line):
            name, _, body = line.partition(" = type ")
            module.types[name] = as_type(body) or body
    remaining = iter(lines)
    for line in remaining:
        try:
            _read_item(module, line, remaining)
        except (LookupError, ValueError, StopIteration):
            raise ParseError(f"cannot read the IR {line[:200]!r}") from None
    return module


def code(*lines: str) -> list[Instruction]:
    """Instructions from their text."""
    return [_remembered(line) for line in tokens.lines("\n".join(lines))]


def _read_item(module: Module, line: str, remaining: Iterator[str]) -> None:
    if line.startswith(("define ", "declare ")):
        function = _header(line.removesuffix("{"))
        if line.startswith("define "):
            _read_body(function, remaining, module.types)
        module.symbols[function.name] = function
    elif line[0] == "@":
        variable = _variable(tokens.split(line))
        module.symbols[variable.name] = variable
    elif line[0] == "!":
        ((name, _, *words),) = tokens.split(line)
        kind, parts = tokens.open_group(words[-1])
        items = (
            (part[0][:-1], " ".join(part[1:])) if part[0][-1] == ":" else ("", " ".join(part))
            for part in parts
        )
        module.nodes[name] = Node(kind, tuple(items), words[0] == "distinct")
    elif line.startswith(("target ", "source_filename ", "attributes ", "module ", "$")):
        module.directives.append(line)
    elif not _names_a_type(line):
        raise ValueError(line)


def _names_a_type(line: str) -> bool:
    return " = type " in line and line[0] == "%" and tokens.split(line)[0][2] == "type"


def _header(line: str) -> Function:
    ((_, *words),) = tokens.split(line)
    metadata: list[tuple[str, str]] = []
    for position in reversed([n for n, word in enumerate(words) if word[0] == "!"][::2]):
        metadata.insert(0, (words.pop(position), words.pop(position)))
    at = next(n for n, word in enumerate(words) if word[0] == "@")
    name, parts = tokens.open_group(words[at])
    parameters = []
    for kind, *rest in parts:
        own = rest.pop() if rest and rest[-1][0] == "%" else ""
        parameters.append(Value(as_type(kind) or kind, own, tuple(rest)))
    flags, attributes = tuple(words[: at - 1]), tuple(words[at + 1 :])
    return Function(name, as_type(words[at - 1]), parameters, {}, flags, attributes, (*metadata,))


def _read_body(function: Function, remaining: Iterator[str], named: types.Named) -> None:
    block: list[Instruction] | None = None
    while (line := next(remaining)) != "}":
        if line[-1] == ":":
            label = f"#{line[:-1]}" if line[:-1].isdigit() else line[:-1].strip('"')
            block = function.blocks[tokens.spell("%", label)] = []
        elif line != "{":
            if block is None:  # LLVM leaves out the label of an entry block that has a number
                number = sum(each.name.startswith('%"#') for each in function.parameters)
                block = function.blocks[f'%"#{number}"'] = []
            if line[-1] == "[":  # and gives each case of a switch a line
                while not line.rpartition("\n")[2].startswith("]"):
                    line += f"\n{next(remaining)}"
            block.append(_instruction(line, named) if named else _remembered(line))


def _variable(parts: Parts) -> Variable:
    align, metadata = _take_options(parts)
    (name, _, *words), *options = parts
    at = next(n for n, word in enumerate(words) if word in ("global", "constant"))
    spaces = [word for word in words[:at] if word.startswith("addrspace(")]
    return Variable(
        name,
        as_type(words[at + 1]),
        " ".join(words[at + 2 :]),
        tuple(word for word in words[:at] if word not in spaces),
        int(spaces[0][len("addrspace(") : -1]) if spaces else 0,
        words[at] == "constant",
        tuple(map(" ".join, options)),
        align,
        metadata,
    )


def _take_options(parts: Parts) -> tuple[int, Attachments]:
    """Remove the alignment and the metadata from the end."""
    align, metadata = 0, []
    while len(parts) > 1 and (parts[-1][0] == "align" or parts[-1][0][0] == "!"):
        key, value = parts.pop()
        if key == "align":
            align = int(value)
        else:
            metadata.append((key, value))
    return align, tuple(reversed(metadata))


def _value(words: list[str]) -> Value:
    kind = as_type(words[0])
    if not kind or len(words) < 2:
        raise ValueError(words)
    if len(words) == 2:
        return Value(kind, words[1])
    start = next((n for n, word in enumerate(words) if word in _EXPRESSIONS), len(words) - 1)
    return Value(kind, " ".join(words[start:]), tuple(words[1:start]))


@functools.lru_cache(maxsize=1 << 15)
def _remembered(line: str) -> Instruction:
    """Most lines come again: in the next variant, the next signature, or LLVM's next round."""
    return _instruction(line, {})


def _instruction(line: str, named: types.Named) -> Instruction:
    try:
        parts = tokens.split(line)
        align, metadata = _take_options(parts)
        result = parts[0][0] if line[0] == "%" else ""
        opcode, *parts[0] = parts[0][2:] if result else parts[0]
        if opcode == "call" or opcode in TAIL_KINDS:
            return _call(result, opcode, parts, metadata)
        return _operation(result, opcode, parts, named, align, metadata)
    except (LookupError, ValueError):
        raise ParseError(f"cannot read the instruction {line[:200]!r}") from None


def _call(result: str, opcode: str, parts: Parts, metadata: Attachments) -> Instruction:
    words = [word for part in parts for word in (*part, ",")][:-1]
    if opcode != "call":
        words[0] = opcode
    start = next(n for n, word in enumerate(words) if as_type(word)) + 1
    end = next(n for n in range(start, len(words)) if words[n][-1] == ")")
    last, arguments = tokens.open_group(words[end])
    kind = as_type(words[start - 1])
    variadic = kind[-1] == ")" and not kind.rpartition("(")[0].endswith("addrspace")
    return Instruction(
        result,
        "call",
        tokens.open_group(kind)[0] if variadic else kind,
        tuple(map(_value, arguments)),
        flags=tuple(words[: start - 1]),
        callee=" ".join([*words[start:end], last]).replace('" , "', '", "'),
        element=kind if variadic else "",
        trailer=tuple(words[end + 1 :]),
        metadata=metadata,
    )


def _operation(
    result: str, opcode: str, parts: Parts, named: types.Named, align: int, metadata: Attachments
) -> Instruction:
    trailer: list[str] = []
    indices: list[int] = []
    flags, element, kind = [], "", ""
    while parts[-1] and parts[-1][-1].startswith(_ORDERINGS):
        trailer.insert(0, parts[-1].pop())
    while parts[0] and not as_type(parts[0][0]):
        flags.append(parts[0].pop(0))
    first = parts[0]

    if opcode in BINARY:
        parts[1].insert(0, first[0])
    elif opcode in CASTS:
        kind, parts[0] = as_type(first[-1]), first[:-2]
    elif opcode in ("load", "alloca", "getelementptr"):
        element = as_type(parts.pop(0)[0])
    elif opcode in ("extractvalue", "insertvalue"):
        while parts[-1][0].isdigit():
            indices.insert(0, int(parts.pop()[0]))
    elif opcode == "phi":
        pairs = [tokens.open_group(part[-1])[1] for part in parts]
        parts = [each for a, b in pairs for each in ([first[0], *a], ["label", *b])]
    elif opcode == "switch":
        words = [word for part in tokens.open_group(parts[1].pop())[1] for word in part]
        parts += (words[n : n + 2] for n in range(0, len(words), 2))
    elif first in ([], ["void"]):
        parts = []

    operands = tuple(map(_value, parts))
    kind = kind or _result_type(opcode, operands, element, indices, named)
    element = "" if opcode == "load" else element
    return Instruction(
        result, opcode, kind, operands, (*flags,), "", element, (*indices,), (*trailer,), align,
        metadata,
    )  # fmt: skip


def _result_type(
    opcode: str, operands: tuple[Value, ...], element: str, indices: list[int], named: types.Named
) -> str:
    if opcode in _NO_RESULT:
        return "void"
    if opcode == "load":
        return element
    if opcode == "alloca":
        return "ptr" if "ptr" in element else f"{element}*"  # LLVM reads `i8*` as `ptr`
    kind = operands[0].type
    if opcode == "getelementptr":
        for index in operands[2:] if kind.endswith("*") else ():
            element = types.member(element, index.integer or 0, named)
        return types.pointer_like(kind, element)
    if opcode in ("extractvalue", "extractelement"):
        for position in indices or [0]:
            kind = types.member(kind, position, named)
    elif opcode in ("icmp", "fcmp"):
        kind = f"<{types.members(kind, named)[1]} x i1>" if kind[0] == "<" else "i1"
    elif opcode in ("select", "atomicrmw"):
        kind = operands[1].type
    elif opcode == "cmpxchg":
        kind = f"{{{operands[1].type}, i1}}"
    elif opcode == "shufflevector":
        kind = f"<{types.members(operands[2].type, named)[1]} x {types.member(kind, 0, named)}>"
    return kind
