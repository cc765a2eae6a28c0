"""Import the author's code."""

import ast
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from cubinet_runtime.jit.content_toolchain import from_toolchain

from ..._support.errors import BuildError
from ..._support.paths import Locations, distribution_of, installed_in
from .. import Job
from . import diagnostics
from .guesses import answers, watching
from .import_hooks import Finder
from .stubs import Stub, explain


class Importer:
    def __init__(self, job: Job) -> None:
        self.locations = Locations(job.project.root)
        self._roots = job.project.import_roots
        self._preloaded = set(sys.modules)
        sys.path[:0] = map(str, job.project.import_roots)
        self._opened: dict[str, set[str]] = {}  # for each file, those whose code has read it
        sys.addaudithook(self._note_opened)
        self.job = job
        references = [job.module.setup, *(kernel.origin for kernel in job.module.kernels.values())]
        targets = [reference.partition(":")[0] for reference in references if reference]
        targets += filter(None, map(self._name_in_package, job.module.sources))
        self.finder = Finder(job, set(targets), self.locations)
        self.finder.install()
        self._bypass_bytecode()
        answers.answers.update(job.answers)

    def run_setup(self) -> None:
        if reference := self.job.module.setup:
            setup = self.resolve(reference)
            if isinstance(setup, Stub):
                raise BuildError(f"setup {reference!r} comes from {explain(setup)}.")
            with self.reporting(f"setup {reference!r}"):
                setup()

    def source(self, path: Path) -> ModuleType:
        """A file of `sources`: as part of its package if it has one, else as a script would be."""
        with self.reporting(self.locations.portable(str(path))):
            for module in list(sys.modules.values()):
                if getattr(module, "__dict__", {}).get("__file__") == str(path):
                    return module
            if name := self._name_in_package(path):
                return importlib.import_module(name)
            return self._load_script(path)

    def resolve(self, reference: str) -> Any:
        """The object behind "package.module:name"."""
        module, _, name = reference.partition(":")
        with self.reporting(repr(reference)):
            value = importlib.import_module(module)
            for part in name.split("."):
                value = value if isinstance(value, Stub) else getattr(value, part)
            return value

    @contextmanager
    def reporting(self, what: str) -> Iterator[None]:
        """Turn what the author's code raises into a short error."""
        try:
            yield
        except BuildError:
            raise
        except (Exception, SystemExit) as error:
            if diagnostics.is_accident(error):
                answers.accidents.append(diagnostics.import_problem(error)[0].splitlines()[0])
            raise diagnostics.import_failure(error, what, self.locations) from None

    def inputs(self, linked: Iterable[str]) -> tuple[dict[str, str], list[str]]:
        """Digests of the project's files that were read, and the paths of all such files."""
        imported = (
            getattr(module, "__dict__", {}).get("__file__")
            for name, module in list(sys.modules.items())
            if name not in self._preloaded
            and not (isinstance(module, ModuleType) and from_toolchain(module))
        )
        files = sorted(
            {f for f in (*imported, *linked) if isinstance(f, str) and Path(f).is_file()}
        )
        digests = {
            self.locations.portable(file): hashlib.sha256(Path(file).read_bytes()).hexdigest()
            for file in files
            if self.locations.in_project(file)
        }
        # A table or a setting that was read at import may be frozen into a kernel.
        opened = self._opened.copy().items()
        ours = self.locations.in_project
        data = [f for f, by in opened if (ours(f) or any(map(ours, by))) and Path(f).is_file()]
        return dict(sorted(digests.items())), sorted({*files, *data})

    def packages(self) -> dict[str, str]:
        """The version of each installed package whose module a `from` names."""
        found: dict[str, str] = {}
        for module in filter(None, map(sys.modules.get, sorted(self.finder.targets))):
            file = vars(module).get("__file__")
            if file and not from_toolchain(module) and not self.locations.in_project(file):
                found |= distribution_of(file)
        return found

    def _note_opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes):
            path, _, flags = arguments
            if flags & os.O_ACCMODE == os.O_RDONLY:
                name = os.path.abspath(os.fsdecode(path))
                if not name.startswith(("/proc/", "/sys/")):  # which change by themselves
                    self._opened.setdefault(name, set()).update(_calling_files())

    def _name_in_package(self, path: Path) -> str | None:
        """A namespace package looks like any folder, so it counts only for a relative import."""
        inside = (root for root in self._roots if path.is_relative_to(root))
        names = {root: path.relative_to(root).with_suffix("").parts for root in inside}
        found = [p for root, p in names.items() if (root / p[0] / "__init__.py").is_file()]
        if not found and re.search(rb"(?m)^from[ \t]*\.[\w. \t]*import\b", path.read_bytes()):
            found = [p for p in names.values() if p[1:] and all(map(str.isidentifier, p))]
        return ".".join(found[0]).removesuffix(".__init__") if found else None

    def _load_script(self, path: Path) -> ModuleType:
        name = path.stem
        # Last, so that a file of kernels named select.py or random.py hides nothing.
        sys.path.append(str(path.parent))
        found = name.isidentifier() and name not in sys.modules and importlib.util.find_spec(name)
        if not found or found.origin != str(path):
            name = self.locations.portable(str(path)).replace(".", "_")
        loader = SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _bypass_bytecode(self) -> None:
        """Python trusts a .pyc whose source changed within one second and kept its length."""
        from_bytecode = SourceFileLoader.get_code
        named = {target.partition(".")[0] for target in self.finder.targets}

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            home, top = installed_in(loader.path), name.partition(".")[0]
            installed = home is not None and home not in self._roots
            if watching.active and (not installed or top in named or top in watching.packages):
                tree = ast.parse(loader.get_data(loader.path), loader.path)
                return watching.compiled(tree, loader.path)
            if installed:
                return from_bytecode(loader, name)
            return loader.source_to_code(loader.get_data(loader.path), loader.path)

        SourceFileLoader.get_code = get_code  # type: ignore[assignment]


def _calling_files() -> Iterator[str]:
    """The files of the code that is running, back to the import that has started it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if (name := frame.f_code.co_filename).startswith("<frozen importlib"):
            return
        if os.path.isabs(name):
            yield name
