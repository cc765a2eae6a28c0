"""Make a stub see the tests that Python answers without asking it, such as `value is None`.

A rehearsal imports the author's code with each such test turned into a call of this module:

    WARP = 32 if config.HIP is None else 64
    WARP = 32 if watching.same(config.HIP, None) else 64

So the test becomes a guess like any other, however the stub has come there. The code that is
compiled for a wheel is never changed.
"""

import ast
import builtins
import copy
import gc
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

from ..stubs import Stub, decide, derived, guess, text_of, within

_OURS = "cubinet:watching"  # a built-in name that no program can spell
_MOST_KEYS = 8
_ANNOTATIONS = frozenset({"annotation", "returns"})

packages: set[str] = set()  # outside the project, these are watched too
active = False
_originals: dict[int, tuple[CodeType, CodeType]] = {}  # by the id of the first, which is ours
_tables: list[object] = []


def begin(names: Iterable[str]) -> None:
    global active
    active = True
    packages.update(names)
    functions = same, member, listed, table, key, subject, inspector
    vars(builtins)[_OURS] = SimpleNamespace(**{each.__name__: each for each in functions})


def end() -> None:
    """Give each function its own code back."""
    for each in gc.get_objects():
        if type(each) is FunctionType and id(each.__code__) in _originals:
            each.__code__ = original(each.__code__)


def original(code: CodeType) -> CodeType:
    return _originals.get(id(code), (code, code))[1]


def compiled(tree: ast.Module, path: str, flags: int = 0) -> CodeType:
    """The code of `tree`: watched in a rehearsal, and else as it is."""
    plain: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
    if not active:
        return plain
    tree = ast.fix_missing_locations(_Rewriter().visit(copy.deepcopy(tree)))
    watched: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
    _pair(watched, plain)
    return watched


def _pair(watched: CodeType, plain: CodeType) -> None:
    def inner(code: CodeType) -> dict[tuple[str, int], list[CodeType]]:
        found: dict[tuple[str, int], list[CodeType]] = {}
        for each in code.co_consts:
            if isinstance(each, CodeType):
                found.setdefault((each.co_qualname, each.co_firstlineno), []).append(each)
        return found

    _originals[id(watched)] = watched, plain
    theirs = inner(plain)
    for place, ours in inner(watched).items():
        for pair in zip(ours, theirs.get(place, ()), strict=False):  # dead code may be gone
            _pair(*pair)


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_OURS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, [*arguments], []), arguments[0])


class _Rewriter(ast.NodeTransformer):
    def generic_visit(self, node: ast.AST) -> ast.AST:
        # An annotation may be kept as text, and read as a signature.
        kept = {name: part for name, part in vars(node).items() if name in _ANNOTATIONS}
        vars(node).update(dict.fromkeys(kept))
        super().generic_visit(node)
        vars(node).update(kept)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        names = {ast.Is: "same", ast.IsNot: "same", ast.In: "member", ast.NotIn: "member"}
        if len(node.ops) > 1 or (name := names.get(type(node.ops[0]))) is None:
            return node
        match name, node.comparators[0]:
            case "member", ast.Call(ast.Name("dir" | "vars") as lister, [owner], []) if (
                not isinstance(owner, ast.Starred)
            ):
                test = _call("listed", node.left, lister, owner)
            case _:
                test = _call(name, node.left, *node.comparators)
        return test if isinstance(node.ops[0], ast.Is | ast.In) else ast.UnaryOp(ast.Not(), test)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if node.keywords or not node.args or any(isinstance(a, ast.Starred) for a in node.args):
            return node
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        if name == "get" and isinstance(node.func, ast.Attribute):
            node.func.value, node.args[0] = (
                _call("table", node.func.value),
                _call("key", node.args[0]),
            )
        elif (name, len(node.args)) in _INSPECTORS:
            node.func = _call("inspector", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        sliced = any(isinstance(part, ast.Slice | ast.Starred) for part in parts)
        if isinstance(node.ctx, ast.Load) and not (sliced or isinstance(node.slice, ast.Constant)):
            node.value, node.slice = _call("table", node.value), _call("key", node.slice)
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        node.subject = _call("subject", node.subject)
        return node


def _is_value(value: object) -> bool:
    """Whether it is a stub, and not of a module, which can be nothing but a module."""
    return issubclass(type(value), Stub) and sys.modules.get(text_of(value)) is not value


def same(left: Any, right: Any) -> bool:
    for one, other in ((left, right), (right, left)) if left is not right else ():
        # A package cannot have returned an object of the author's own.
        if _is_value(one) and issubclass(type(other), bool | type | Stub | type(None)):
            return decide(one, f"({text_of(one)} is {text_of(other)})", False)
    return left is right


def member(item: Any, container: Any) -> bool:
    return _key_of(container, item) in container


def listed(name: Any, function: Callable[[Any], Any], owner: Any) -> bool:
    """`name in dir(owner)`. A stub lists none of the members that the real thing has."""
    found = member(name, function(owner))
    if found or not (issubclass(type(owner), Stub) and function in (dir, vars)):
        return found
    return decide(owner, f"({text_of(name)} in {function.__name__}({text_of(owner)}))", False)


def table(container: Any) -> Any:
    """A look-up in it follows, with a call of `key`."""
    _tables.append(container)
    return container


def key(item: Any) -> Any:
    return _key_of(_tables.pop(), item)


def _key_of(container: Any, item: Any) -> Any:
    """A real value might equal any of the keys, where a stub equals none."""
    if not issubclass(type(container), Mapping | set | frozenset):
        return item
    stub = next(within(item), None)
    if stub is None or any(each is item for each in container):
        return item
    keys = sorted(container, key=text_of)[:_MOST_KEYS]
    question = f"which of {text_of(keys)} is {text_of(item)}"
    return guess(stub, question, [item, *keys], complete=True)


def subject(value: Any) -> Any:
    """That of a `match`, whose patterns test types and identity."""
    if not _is_value(value):
        return value
    parts = [derived(value, f"{text_of(value)}[{index}]") for index in range(3)]
    choices = value, None, True, False, 64, "64.64.64", parts[:2], parts
    return guess(value, f"what {text_of(value)} matches", choices, complete=True)


def inspector(function: Callable[..., Any]) -> Callable[..., Any]:
    """What stands for a built-in function that looks at an object without asking it."""
    if function is type:
        return lambda x: derived(x, f"type({text_of(x)})") if _is_value(x) else type(x)
    if function is repr:
        return lambda x: str(x) if _is_value(x) else repr(x)
    if function is not isinstance and function is not callable:
        return _SAME.get(id(function), function)

    def ask(value: Any, *rest: Any) -> Any:
        if not _is_value(value) or next(within(rest), None) is not None:
            return function(value, *rest)
        question = f"{function.__name__}{text_of((value, *rest))}"
        usual = issubclass(type(value), *rest) if rest else True
        return decide(value, question, usual)

    return ask


_INSPECTORS = {
    ("type", 1), ("repr", 1), ("callable", 1), ("isinstance", 2), ("is_", 2), ("is_not", 2),
}  # fmt: skip
_SAME: dict[int, Callable[..., Any]] = {
    id(operator.is_): same,
    id(operator.is_not): lambda left, right: not same(left, right),
}
