"""Wait for the program to import a module. This file imports only `sys`, to be cheap at start."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def when_imported(
    name: str, after: "Callable[[], object]", before: "Callable[[], object] | None" = None
) -> None:
    """Call `before` and `after` around the running of module `name`, or now if it has run."""
    if name not in sys.modules:
        sys.meta_path.insert(0, _Watcher(name, after, before))
        return
    if before:
        before()
    after()


class _Watcher:
    """A finder that wraps the loader which the others find. It stays until the module has run."""

    def __init__(
        self, name: str, after: "Callable[[], object]", before: "Callable[[], object] | None"
    ) -> None:
        self._name, self._after, self._before = name, after, before
        self._asking = False  # numba-cuda's finder, too, asks all the others

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != self._name or self._asking:
            return None
        self._asking = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._asking = False
        if spec and spec.loader and self not in getattr(spec.loader, "_watchers", ()):
            self._wrap(spec.loader)
        return spec

    def _wrap(self, loader: "Any") -> None:
        execute = loader.exec_module

        def exec_module(module: "Any") -> None:
            if module.__name__ != self._name or self not in sys.meta_path:
                return execute(module)  # type: ignore[no-any-return]
            if self._before:
                self._before()
            execute(module)
            sys.meta_path.remove(self)
            self._after()
            return None

        loader.exec_module = exec_module
        loader._watchers = (*getattr(loader, "_watchers", ()), self)
