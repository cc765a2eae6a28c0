"""Read a project's Python files without running them, where no front end can or need run."""

import ast
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

_DECORATORS = ("jit", "vectorize", "guvectorize")


@dataclass(frozen=True)
class Definition:
    """A function at the top of a file that looks like a kernel."""

    name: str
    exported: bool  # by `cubinet.export`
    signed: bool  # its decorator has signatures


def definitions(path: Path) -> list[Definition]:
    tree = _parse(path)
    names = _imported_names(tree)
    found = []
    for function in _top_functions(tree):
        exported = signed = on_gpu = False
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            first, dot, rest = ast.unparse(call.func).partition(".")
            home, _, name = (names.get(first, first) + dot + rest).rpartition(".")
            keywords = {each.arg: ast.unparse(each.value) for each in call.keywords}
            exported |= (home, name) == ("cubinet", "export")
            cuda = home.endswith("cuda") or keywords.get("target") == "'cuda'"
            if name in _DECORATORS and cuda and keywords.get("device") != "True":
                on_gpu, signed = True, bool(call.args)
        if exported or on_gpu:
            found.append(Definition(function.name, exported, signed))
    return found


def with_neighbours(paths: Iterable[Path], root: Path, shipped: Container[Path]) -> set[Path]:
    """These files, and those which they import, or name in strings as `link` does.

    The search goes from a file's folder up to `root`, and ends at `shipped` files elsewhere.
    """
    waiting, found = list(paths), set()
    while waiting:
        path = waiting.pop()
        if path in found:
            continue
        found.add(path)
        if path.suffix != ".py":
            continue
        tree = _parse(path)
        constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
        words = {word for text in constants if isinstance(text, str) for word in text.split("/")}
        waiting += (*_imported(tree, path.parent), *_named(words, path.parent))
        for folder in (each for each in path.parents[1:] if each.is_relative_to(root)):
            named = (each for each in _named(words, folder) if each.parent != folder)
            waiting += (each for each in (*_imported(tree, folder), *named) if each not in shipped)
    return found


def _imported(tree: ast.Module, folder: Path) -> Iterator[Path]:
    for dotted in _imported_names(tree).values():
        parts = dotted.split(".")
        for stem in (folder.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)):
            yield from filter(Path.is_file, [Path(f"{stem}.py"), stem / "__init__.py"])


def _named(words: Container[str], folder: Path) -> Iterator[Path]:
    """The files whose paths from `folder` are made of these words."""
    for path in (each for each in folder.iterdir() if each.name in words):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _named(words, path)


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError):  # a build that imports it says more
        return ast.Module([], [])


def _imported_names(tree: ast.Module) -> dict[str, str]:
    """What each name that an import binds stands for. Relative imports lose their dots."""
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = getattr(node, "module", None)
            for alias in node.names:
                dotted = f"{home}.{alias.name}" if home else alias.name
                names[dotted if alias.name == "*" else alias.asname or alias.name] = dotted
    return names


def _top_functions(node: ast.AST) -> Iterator[ast.FunctionDef]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield child
        elif isinstance(child, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _top_functions(child)
