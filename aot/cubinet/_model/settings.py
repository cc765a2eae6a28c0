"""The `[tool.cubinet]` table of a project's pyproject.toml."""

import keyword
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cubinet_runtime import freshness

from .._support.errors import BuildError, context
from . import architectures, declaration, import_roots
from .architectures import Architecture
from .declaration import Declaration, flag, mapping, reject_unknown_keys
from .keys import FLAG, REFERENCE, STRING, STRINGS, WORDS, Key, keys_of, table_of

CHECK_VARIABLE = "_CUBINET_BUILD_CHECK"  # carries --check to the build's steps and launcher.cmake

_NAMING = "guides/migration.md#naming-a-kernel"
_RECORDED = Key(table_of({"type": "object"}), "guides/recording.md#recorded-values")
_ARCHITECTURES = Key(
    WORDS,
    "reference/settings.md#spelling-of-architectures",
    architectures.DEFAULT_IN_WORDS,
)


@dataclass(frozen=True)
class KernelSettings:
    declaration: Declaration
    origin: Annotated[str | None, Key(REFERENCE, _NAMING, name="from")] = None
    """Where to import the kernel from, as `"package.module:name"`. Without it, the table adds to
    the kernel of that name in `sources`."""
    args: Annotated[list[Any] | None, Key({"type": "array"}, _NAMING)] = None
    """If `from` names a function that returns the kernel, the list of arguments to call it with."""
    kwargs: Annotated[dict[str, Any] | None, Key({"type": "object"}, _NAMING)] = None
    """The table of keyword arguments for that call."""

    @property
    def factory(self) -> tuple[list[Any], dict[str, Any]] | None:
        """The arguments to call `origin` with, if it is to be called."""
        if self.args is None and self.kwargs is None:
            return None
        return self.args or [], self.kwargs or {}


@dataclass(frozen=True)
class ModuleSettings:
    name: str
    sources: Annotated[
        tuple[Path, ...], Key(STRINGS, "guides/declaring.md#which-kernels-are-compiled")
    ] = ()
    """Files or glob patterns. Those of their kernels that have signatures are compiled."""
    stub: Annotated[tuple[str, ...], Key(STRINGS, "concepts/imports.md")] = ()
    """Packages that the kernels' modules import, but that compiling does not need."""
    setup: Annotated[str | None, Key(REFERENCE, "concepts/imports.md")] = None
    """A function to call before the kernels are imported, as `"package.module:function"`."""
    optimize: Annotated[bool, Key(FLAG, "concepts/optimizer.md", "`true`")] = True
    """Whether the optimiser runs."""
    kernels: Annotated[dict[str, KernelSettings], Key(KernelSettings)] = field(default_factory=dict)
    """Tables for single kernels, each under the name that the kernel gets in the module."""
    replace_jit: Annotated[bool, Key(FLAG, "concepts/serving.md", "`false`")] = False
    """Whether installing the wheel makes it serve `numba.cuda`, as `cuda.replace_jit()` does."""
    # These folders, and the file of `tuning`, need not exist until the build.
    captures: Annotated[tuple[Path, ...], Key(STRINGS, "guides/recording.md#captures")] = ()
    """Folders of captured kernels to compile. A module may have nothing else."""
    recorded_values: Annotated[dict[str, dict[str, str]], _RECORDED] = field(default_factory=dict)
    """For each kernel, the values that it must freeze, or their digests. `cubinet record` writes
    them."""
    tuning: Annotated[Path | None, Key(STRING, "guides/tuning.md#the-file")] = None
    """The file of choices that `cubinet tune` stored."""

    @property
    def needs_frontend(self) -> bool:
        return bool(self.sources or self.kernels or not self.captures)

    @property
    def is_empty(self) -> bool:
        return not (self.sources or self.kernels or self.captures)


@dataclass(frozen=True)
class Settings:
    root: Path
    architectures: Annotated[tuple[Architecture, ...] | None, _ARCHITECTURES] = None
    """What to compile for."""
    modules: Annotated[dict[str, ModuleSettings], Key(ModuleSettings)] = field(default_factory=dict)
    """A table for each Python module to build, under its full name in quotes."""
    import_roots: tuple[Path, ...] = ()  # where the project's own packages are
    cpu_triple: str | None = None  # the platform of `cpu` code, if it is not this one
    check: bool = False  # `cubinet build --check`: `cpu` code alone, which checks itself
    pure: bool = False  # the architecture is "none"; `architectures` is the list that it overrides


def load(root: Path, arch: str | None = None) -> Settings:
    """The settings of the project in `root`, which must have a module to build."""
    settings = parse(root, read_pyproject(root), arch)
    if not settings.modules:
        raise BuildError(
            f"{root / 'pyproject.toml'} names no module to build. Add:\n"
            '  [tool.cubinet.modules."mylib._kernels"]\n'
            '  sources = ["kernels/example.py"]'
        )
    return settings


def read_pyproject(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        hint = " `cubinet init` writes one." * (root.is_dir() and not os.path.lexists(path))
        raise BuildError(f"cannot read {path}: {error.strerror}.{hint}") from None
    except ValueError as error:
        raise BuildError(f"{path} is not valid TOML in UTF-8: {error}") from None


def parse(root: Path, pyproject: Mapping[str, Any], arch: str | None = None) -> Settings:
    root = root.resolve()
    with context("pyproject.toml, [tool.cubinet]"):
        tool = mapping(pyproject, "tool")
        table = mapping(tool, "cubinet")
        reject_unknown_keys(table, tuple(keys_of(Settings)))
        tables = mapping(table, "modules")
    chosen, pure = None, False
    for origin, text in (
        ("pyproject.toml, [tool.cubinet]", table.get("architectures")),
        ("CUBINET_ARCHITECTURES", architectures_from_environment()),
        ("--arch", arch),
    ):
        if text is not None:
            with context(origin):
                pure = architectures.is_none(text)
                chosen = chosen if pure else architectures.parse(text)
    modules = {}
    for name in tables:
        with context(f'pyproject.toml, [tool.cubinet.modules."{name}"]'):
            modules[name] = _module(root, name, mapping(tables, name))
    roots, check = import_roots.find(root, tool, modules), bool(os.environ.get(CHECK_VARIABLE))
    return Settings(root, chosen, modules, roots, check=check, pure=pure)


def architectures_from_environment() -> str | None:
    return os.environ.get("CUBINET_ARCHITECTURES") or None


def check_module_name(name: str) -> None:
    if not all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split(".")):
        raise BuildError(f"{name!r} is not a name that Python can import.")


def find_sources(root: Path, patterns: Sequence[str]) -> tuple[Path, ...]:
    found: list[Path] = []
    for pattern in (text.replace("\\", "/") for text in patterns):
        matches = [pattern] if (root / pattern).exists() else freshness.matches(str(root), pattern)
        if not matches:
            raise BuildError(f"'sources' names {pattern!r}, but {root} has no such file.")
        for match in matches:
            if not (root / match).is_file():
                raise BuildError(
                    f"'sources' takes files, and {match!r} is a folder. "
                    f'Write "{match.rstrip("/")}/*.py".'
                )
            found.append(Path(os.path.normpath(root / match)))
    return tuple(dict.fromkeys(found))


def _module(root: Path, name: str, table: Mapping[str, Any]) -> ModuleSettings:
    check_module_name(name)
    known = tuple(keys_of(ModuleSettings))
    for key, value in table.items():
        if key not in known and isinstance(value, Mapping) and {"sources", "captures"} & {*value}:
            raise BuildError(f'put the whole name in quotes: modules."{name}.{key}".')
    reject_unknown_keys(table, known)
    kernels = {}
    for kernel in mapping(table, "kernels"):
        with context(f"kernel {kernel!r}"):
            kernels[kernel] = kernel_settings(mapping(table["kernels"], kernel))
    return ModuleSettings(
        name=name,
        sources=find_sources(root, _strings(table, "sources")),
        stub=_strings(table, "stub"),
        setup=_reference(table, "setup"),
        optimize=flag(table, "optimize") is not False,
        kernels=kernels,
        captures=tuple(
            dict.fromkeys(folder_of(root, text) for text in _strings(table, "captures"))
        ),
        recorded_values=_recorded_values(mapping(table, "recorded_values")),
        replace_jit=bool(flag(table, "replace_jit")),
        tuning=_file(root, table, "tuning"),
    )


def _file(root: Path, table: Mapping[str, Any], key: str) -> Path | None:
    if (text := table.get(key)) is None:
        return None
    if not (isinstance(text, str) and text.strip() and "\0" not in text):
        raise BuildError(f'{key!r} must name one file, as in "{key}.json", not {text!r}.')
    return folder_of(root, text.strip())


def _recorded_values(table: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    with context("'recorded_values'"):
        return {name: {k: str(v) for k, v in mapping(table, name).items()} for name in table}


def folder_of(root: Path, text: str) -> Path:
    return Path(os.path.normpath(root / text.replace("\\", "/")))


def kernel_settings(table: Mapping[str, Any]) -> KernelSettings:
    reject_unknown_keys(table, tuple(keys_of(KernelSettings)))
    origin, args, kwargs = _reference(table, "from"), None, None
    if "args" in table or "kwargs" in table:
        args, kwargs = table.get("args", []), dict(mapping(table, "kwargs"))
        if origin is None or not isinstance(args, list):
            raise BuildError("'args' (a list) and 'kwargs' (a table) go with a factory in 'from'.")
    declared = {key: value for key, value in table.items() if key in declaration.KEYS}
    return KernelSettings(declaration.parse(declared), origin, args, kwargs)


def _strings(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise BuildError(f"{key!r} must be a list of strings, not {value!r}.")
    return tuple(item.strip() for item in items)


def _reference(table: Mapping[str, Any], key: str) -> str | None:
    if key not in table:
        return None
    halves = [half.strip() for half in str(table[key]).split(":")]
    if len(halves) != 2 or not all(p.isidentifier() for h in halves for p in h.split(".")):
        raise BuildError(f'{key!r} must look like "package.module:name", not {table[key]!r}.')
    return ":".join(halves)
