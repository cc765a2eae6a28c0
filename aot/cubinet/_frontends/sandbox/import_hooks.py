"""Decide what each `import` of the author's code gets: the project's own file, or a stub."""

import __future__

import ast
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FrameType, ModuleType
from typing import Any

from ..._model.program import Advice
from ..._support.errors import BuildError
from ..._support.paths import Locations
from .. import Job
from . import diagnostics
from .guesses import answers, bytecode, watching
from .machinery import is_machinery
from .stubs import Stub, member

_COMPILER = ("cubinet", "cuda", "llvmlite", "numba", "numba_cuda", "numpy")


class Finder(MetaPathFinder):
    """`targets` are the modules that the settings name. Their parents may fail in part."""

    def __init__(self, job: Job, targets: set[str], locations: Locations) -> None:
        self.advice: list[Advice] = []
        self.locations = locations
        self.targets = targets
        self.stubs = job.module.stub
        self.extensions = {job.module.name, *job.project.modules}
        self._roots = list(map(str, job.project.import_roots))
        self._own: set[str] = set()
        lineages = map(_lineage, targets | self.extensions)
        self._parents = {name for lineage in lineages for name in lineage} - targets

    def install(self) -> None:
        for name in self.stubs:
            if not all(part.isidentifier() for part in name.split(".")):
                raise BuildError(f"'stub' takes the names that `import` does, not {name!r}.")
            if name.partition(".")[0] in _COMPILER:
                raise BuildError(f"'stub' cannot name {name!r}, which the compiler needs.")
            if hidden := sorted(target for target in self.targets if name in _lineage(target)):
                raise BuildError(f"'stub' names {name!r}, but the build needs {hidden[0]!r}.")
        for name in list(sys.modules):  # Numba imports SciPy, for one, where it finds it
            if any(part in self.stubs for part in _lineage(name)):
                del sys.modules[name]
        sys.meta_path.insert(0, self)
        sys.meta_path.append(_Missing(self))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parent = name.rpartition(".")[0]
        if name in self.extensions:
            # Never the one that is installed: it is stale, and importing it may start a build.
            if bytecode.handles_exceptions(next(_importing_frames())):
                raise ModuleNotFoundError(f"{name} is not built yet", name=name)
            return ModuleSpec(name, _ExtensionLoader(), is_package=True)
        if name in self.stubs:
            return _stub_spec(name, f"{name} is a stub")
        if isinstance(package := sys.modules.get(parent), Stub):
            return _stub_spec(name, package._reason)
        spec = self._in_project(name, path)
        if name in self._parents:
            others = (finder for finder in sys.meta_path if finder is not self)
            spec = spec or next(filter(None, (f.find_spec(name, path) for f in others)), None)
            if spec and spec.origin and spec.origin.endswith("__init__.py"):
                spec.loader = _ParentLoader(name, spec.origin, self)
        return spec

    def warn(self, position: answers.Position, message: str) -> None:
        self.advice.append(Advice(message, self.locations.portable(position[0]), position[1]))

    def _in_project(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """An editable install has its own finder, which may lead to another checkout."""
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or (path is not None and top not in self._own):
            return None
        spec = PathFinder.find_spec(name, self._roots if path is None else path)
        if spec is None or spec.loader is None:  # a bare folder does not count
            return None
        self._own.add(top)
        return spec


class _Missing(MetaPathFinder):
    """Stubs what only a parent's `__init__` needs, so that the rest of it still runs."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if any(name in _lineage(stub) for stub in self._finder.stubs):
            return _stub_spec(name, f"{name} is a stub")
        importer = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"  # not a mere probe
        if not importer or not self._is_for_a_parent():
            return None
        self._finder.warn(
            answers.position(next(_importing_frames())),
            f"{name} is missing, so a stub took its place. If no kernel depends on what importing "
            "it does, add it to 'stub'. Otherwise add it to build-system.requires.",
        )
        return _stub_spec(name, f"{name} is missing")

    def _is_for_a_parent(self) -> bool:
        for frame in _importing_frames():
            if frame.f_code is _ParentLoader.exec_module.__code__:
                return True
            named = frame.f_globals.get("__name__") in self._finder.targets
            if named or bytecode.handles_exceptions(frame):
                break
        return False


class _ParentLoader(SourceFileLoader):
    """Runs an `__init__` one statement at a time, and skips those that fail.

    Not running it at all would be quicker, but it may set a value that a kernel freezes.
    """

    def __init__(self, name: str, path: str, finder: Finder) -> None:
        super().__init__(name, path)
        self._finder = finder

    def exec_module(self, module: ModuleType) -> None:
        flags = 0
        for index, statement in enumerate(ast.parse(self.get_data(self.path), self.path).body):
            alone = ast.Module([statement], [])
            if index and ast.get_docstring(alone) is not None:
                continue
            code = watching.compiled(alone, self.path, flags)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            try:
                exec(code, vars(module))
            except BuildError:
                raise
            except (Exception, SystemExit) as error:
                self._skip(statement, module, error)

    def _skip(self, statement: ast.stmt, module: ModuleType, error: BaseException) -> None:
        locations = self._finder.locations
        failure = diagnostics.import_problem(error)[0].splitlines()[0]
        self._finder.warn(
            (self.path, statement.lineno),
            f"this statement was skipped, since it fails in a build ({failure}). If it would "
            "change a value that a kernel captures, set that value in a 'setup' function.",
        )
        reason = f"{locations.portable(self.path)}:{statement.lineno} failed ({failure})"
        for *owners, name in _assigned(statement):
            holder: Any = module
            for owner in owners:
                holder = getattr(holder, "__dict__", {}).get(owner)
            if isinstance(holder, ModuleType):
                setattr(holder, name, Stub(f"{holder.__name__}.{name}", reason))


class _StubLoader(Loader):
    def create_module(self, spec: ModuleSpec) -> Any:
        parent, _, name = spec.name.rpartition(".")
        package = sys.modules.get(parent)
        if isinstance(package, Stub):
            return member(package, name)
        return Stub(spec.name, spec.loader_state)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _ExtensionLoader(_StubLoader):
    def create_module(self, spec: ModuleSpec) -> Any:
        extension = Stub(spec.name, f"{spec.name} is not built yet")
        vars(member(extension, "cuda"))["is_available"] = lambda: True  # as Numba's says
        return extension


def _stub_spec(name: str, reason: str) -> ModuleSpec:
    return ModuleSpec(name, _StubLoader(), loader_state=reason, is_package=True)


def _lineage(name: str) -> list[str]:
    """A module's parents, and then itself."""
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _importing_frames() -> Iterator[FrameType]:
    """From the `import` statement outwards, without Python's own machinery."""
    frame: FrameType | None = answers.caller()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if not (package == "importlib" and is_machinery(frame)):
            yield frame
        frame = frame.f_back


def _assigned(node: ast.AST) -> Iterator[list[str]]:
    """The dotted names that a statement binds, or whose items it sets."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield [node.name]
    elif isinstance(node, ast.alias):
        if node.asname or node.name.isidentifier():
            yield [node.asname or node.name]
    elif isinstance(getattr(node, "ctx", None), ast.Store) and not hasattr(node, "elts"):
        yield ast.unparse(node).lstrip("*").partition("[")[0].split(".")
    elif not hasattr(node, "generators"):
        for child in ast.iter_child_nodes(node):
            yield from _assigned(child)
