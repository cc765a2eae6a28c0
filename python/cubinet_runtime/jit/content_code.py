"""Digests of a function's code: by its bytecode, or by its source, which every Python shares."""

import ast
import functools
import hashlib
import json
import linecache
import re
import warnings
from collections.abc import Callable, Iterator
from importlib.util import MAGIC_NUMBER
from types import CodeType, FunctionType
from typing import Any

_KINDS_OF_FUNCTION = 0x2AC  # the flags for *args, **kwargs, generators and coroutines
_STATEMENT = re.compile(r"^(?=[\w@\"'])(?!(?:elif|else|except|finally)\b)", re.MULTILINE)
_Definition = ast.FunctionDef | ast.Lambda


def digest(value: object, default: Callable[[Any], object] | None = None) -> str:
    """Of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, default=default).encode()).hexdigest()[:32]


def of_bytecode(code: CodeType) -> str:
    return f"bytecode {digest([MAGIC_NUMBER.hex(), _constant(code)])}"


def of_source(function: FunctionType) -> str:
    """Falls back on the bytecode, unless the source compiles to the very code that is running."""
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    text = text or function.__globals__.get("__cubinet_source__", "")  # see dispatchers.py
    found = _in_text(code, _excerpt(text, code.co_firstlineno)) or _in_text(code, text)
    return found or of_bytecode(code)


def _in_text(code: CodeType, text: str) -> str | None:
    tree, compiled = _read(text)
    key, running = (code.co_name, code.co_firstlineno), _constant(code)
    for candidate in compiled.get(key, ()):
        if _constant(candidate) == running:
            nodes = list(_definitions(tree, *key))
            if len(nodes) > 1:  # lambdas on one line
                nodes = [node for node in nodes if _spans(node, candidate)]
            if len(nodes) == 1:
                return f"source {digest(_function(nodes[0]))}"
    return None


def _excerpt(text: str, line: int) -> str:
    """The file's imports and its statement at `line`, on their own lines.

    The rest would take most of the time. Indentation is only a guess at where statements start, but
    a wrong guess does not compile to the running code.
    """
    return "".join(
        part if line in lines or part.startswith(("import ", "from ")) else "\n" * len(lines)
        for part, lines in _statements(text)
    )


@functools.lru_cache(maxsize=16)
def _statements(text: str) -> list[tuple[str, range]]:
    """The text in parts, each with the numbers of its lines."""
    found, first, statement = [], 1, ""
    for part in _STATEMENT.split(text + "\n"):
        statement += part
        if not part.startswith("@"):  # a decorator belongs to what follows
            end = first + statement.count("\n")
            found.append((statement, range(first, end)))
            first, statement = end, ""
    return found


def _constant(value: Any) -> object:
    kind = type(value)
    if kind is CodeType:
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
        steps = value.co_code.hex(), value.co_exceptiontable.hex()
        return steps, counts, value.co_flags & _KINDS_OF_FUNCTION, names, _constant(value.co_consts)
    if kind is tuple:
        return list(map(_constant, value))
    if kind is frozenset:
        return "set", sorted(ascii(_constant(item)) for item in value)
    return hex(value) if kind is int else ascii(value)


@functools.lru_cache(maxsize=16)
def _read(text: str) -> tuple[ast.AST | None, dict[tuple[str, int], list[CodeType]]]:
    """A file's tree, and its compiled functions by name and first line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            codes = [compile(tree, "", "exec", dont_inherit=True, optimize=0)]
    except (SyntaxError, ValueError, RecursionError):
        return None, {}
    compiled: dict[tuple[str, int], list[CodeType]] = {}
    for code in codes:
        codes += (constant for constant in code.co_consts if type(constant) is CodeType)
        compiled.setdefault((code.co_name, code.co_firstlineno), []).append(code)
    return tree, compiled


def _definitions(node: Any, name: str, line: int) -> Iterator[_Definition]:
    """The functions of that name whose first line, with their decorators, is `line`."""
    first = min(getattr(part, "lineno", line) for part in (node, *_decorators(node)))
    if first <= line <= getattr(node, "end_lineno", line):
        own = getattr(node, "name", "<lambda>")
        if isinstance(node, _Definition) and (own, first) == (name, line):
            yield node
        for child in ast.iter_child_nodes(node):
            yield from _definitions(child, name, line)


def _decorators(node: ast.AST) -> list[ast.expr]:
    return getattr(node, "decorator_list", [])


def _spans(node: _Definition, code: CodeType) -> bool:
    """Whether an instruction of `code` stands for the whole body of the lambda `node`."""
    body = node.body
    return isinstance(body, ast.expr) and (
        (body.lineno, body.end_lineno, body.col_offset, body.end_col_offset) in code.co_positions()
    )


def _function(node: _Definition) -> object:
    """Decorators, defaults and annotations ran when it was defined, and count by their values."""
    given = node.args
    groups = given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]
    body = node.body
    if isinstance(node, ast.FunctionDef) and ast.get_docstring(node, clean=False) is not None:
        body = node.body[1:]
    return [[argument.arg for argument in group if argument] for group in groups], _tree(body)


def _tree(node: Any) -> object:
    """Without positions, and without the empty fields that later Pythons add."""
    if isinstance(node, list):
        return list(map(_tree, node))
    if isinstance(node, ast.Constant):
        return "constant", _constant(node.value)
    if isinstance(node, ast.AST):
        kept = (field for field in ast.iter_fields(node) if field[1] or field[1] is False)
        fields = {name: _tree(part) for name, part in kept}
        return type(node).__name__, sorted(fields.items())
    return node
