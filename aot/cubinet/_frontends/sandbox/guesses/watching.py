"""Make a stub see the tests that Python answers without asking it, such as `value is None`.

A rehearsal imports the author's code with each such test turned into a call of this module:

    WARP = 32 if config.HIP is None else 64
    WARP = 32 if watching.same(config.HIP, None) else 64

So the test becomes a guess like any other, however the stub has come there. The code that is
compiled for a wheel is never changed.
"""

import __future__

import ast
import builtins
import copy
import gc
import inspect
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
_middles: list[object] = []


def begin(names: Iterable[str]) -> None:
    global active
    active = True
    packages.update(names)
    functions = same, member, listed, link, middle, table, key, subject, inspector
    vars(builtins)[_OURS] = SimpleNamespace(**{each.__name__: each for each in functions})


def end() -> None:
    """Give each function its own code back."""
    for each in gc.get_objects():
        if type(each) is FunctionType and id(each.__code__) in _originals:
            each.__code__ = original(each.__code__)


def original(code: CodeType) -> CodeType:
    return _originals.get(id(code), (code, code))[1]


def compiled(tree: ast.Module | ast.Expression, path: str, flags: int = 0) -> CodeType:
    """The code of `tree`: watched in a rehearsal, and else as it is."""
    mode = "eval" if isinstance(tree, ast.Expression) else "exec"
    plain: CodeType = compile(tree, path, mode, flags, dont_inherit=True)
    if not active:
        return plain
    tree = ast.fix_missing_locations(_Rewriter().visit(copy.deepcopy(tree)))
    watched: CodeType = compile(tree, path, mode, flags, dont_inherit=True)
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
    call = ast.Call(function, [*arguments], [])
    return ast.copy_location(call, arguments[0]) if arguments else call


def _chain(node: ast.Compare) -> ast.expr:
    """`a is b is c` becomes `link(a, "Is", b, True) and link(middle(), "Is", c, False)`."""
    links, left = [], node.left
    for test, right in zip(node.ops, node.comparators, strict=True):
        more = ast.Constant(right is not node.comparators[-1])
        links.append(_call("link", left, ast.Constant(type(test).__name__), right, more))
        left = _call("middle")
    return ast.BoolOp(ast.And(), links)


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
        if len(node.ops) > 1:
            return _chain(node) if names.keys() & map(type, node.ops) else node
        if (name := names.get(type(node.ops[0]))) is None:
            return node
        match name, node.comparators[0]:
            case "member", ast.Call(ast.Call(_, [ast.Name("dir" | "vars") as lister]), [owner], []):
                test = _call("listed", node.left, lister, owner)  # `inspector` has wrapped `lister`
            case _:
                test = _call(name, node.left, *node.comparators)
        return test if isinstance(node.ops[0], ast.Is | ast.In) else ast.UnaryOp(ast.Not(), test)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if node.keywords or not node.args or any(isinstance(a, ast.Starred) for a in node.args):
            return node
        if isinstance(node.func, ast.Attribute) and node.func.attr == "get":
            node.func.value, node.args[0] = (
                _call("table", node.func.value),
                _call("key", node.args[0]),
            )
        else:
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


def link(left: Any, test: str, right: Any, more: bool) -> Any:
    """One comparison of a chain. If the next is due, `middle` gives it `right`."""
    outcome = _LINKS[test](left, right)
    if more and outcome:
        _middles.append(right)
    return outcome


def middle() -> Any:
    return _middles.pop()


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
    """What stands for a function that looks at an object without asking it, by any name."""
    return _INSPECTORS.get(id(function), function)


def _type(value: Any, *rest: Any) -> Any:
    if rest:  # a new class, which takes its module from the caller
        caller = sys._getframe(1).f_globals.get("__name__")
        return type(value, rest[0], {"__module__": caller, **rest[1]})
    return derived(value, f"type({text_of(value)})") if _is_value(value) else type(value)


def _asking(function: Callable[..., Any]) -> Callable[..., Any]:
    def ask(value: Any, *rest: Any) -> Any:
        if not _is_value(value) or next(within(rest), None) is not None:
            return function(value, *rest)
        question = f"{function.__name__}{text_of((value, *rest))}"
        usual = issubclass(type(value), *rest) if rest else function is callable
        return decide(value, question, usual)

    return ask


def _running(function: Callable[..., Any]) -> Callable[..., Any]:
    """`exec` or `eval`, with the text watched like a file."""

    def run(source: Any, names: Any = None, local: Any = None) -> Any:
        frame = sys._getframe(1)
        if names is None:
            names, local = frame.f_globals, frame.f_locals if local is None else local
        if type(source) is str:
            text = source.lstrip(" \t") if function is eval else source
            tree: Any = ast.parse(text, "<string>", function.__name__)
            flags = frame.f_code.co_flags & __future__.annotations.compiler_flag
            source = compiled(tree, "<string>", flags)
        return function(source, names, local)

    return run


def _differ(left: Any, right: Any) -> bool:
    return not same(left, right)


_LINKS: dict[str, Callable[[Any, Any], Any]] = {
    "Is": same, "IsNot": _differ, "In": member, "NotIn": lambda *pair: not member(*pair),
    "Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le,
    "Gt": operator.gt, "GtE": operator.ge,
}  # fmt: skip
_PREDICATES: list[Any] = [isinstance, callable]
_PREDICATES += (each for name, each in vars(inspect).items() if name.startswith("is"))
_INSPECTORS: dict[int, Callable[..., Any]] = {
    id(type): _type,
    id(operator.is_): same,
    id(operator.is_not): _differ,
    **{id(each): _running(each) for each in (exec, eval)},
    **{id(each): _asking(each) for each in _PREDICATES},
}
