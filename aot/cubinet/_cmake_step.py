"""The command that `cubinet_add_module` runs at build time."""

import argparse
from dataclasses import replace
from pathlib import Path

from . import _architectures, _embed, _report, _settings
from ._errors import BuildError, context, suggestion


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--module", required=True)
    parser.add_argument("--project", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--package", type=Path, required=True)
    parser.add_argument("--source", action="append", default=[])
    parser.add_argument("--architecture", action="append")
    arguments = parser.parse_args()
    with _report.exit_on_error():
        settings, module = _settings_for(arguments)
        compiled = _report.compile_and_report(settings, module, None)
        _embed.write(compiled, arguments.work, arguments.package)


def _settings_for(
    arguments: argparse.Namespace,
) -> tuple[_settings.Settings, _settings.ModuleSettings]:
    """The project's settings, with the CMake function's keywords laid over them."""
    root, name = arguments.project, arguments.module
    pyproject = _settings.read_pyproject(root) if (root / "pyproject.toml").exists() else {}
    settings = _settings.parse(root, pyproject)
    with context(f"cubinet_add_module({name})"):
        _settings.check_module_name(name)
        if arguments.architecture and not _settings.architectures_from_environment():
            settings = replace(settings, architectures=_architectures.parse(arguments.architecture))
        if name not in settings.modules and not arguments.source:
            raise BuildError(
                "it has no SOURCES, and pyproject.toml has no table for it. "
                + suggestion(name, settings.modules)
            )
        module = settings.modules.get(name, _settings.ModuleSettings(name))
        sources = (*module.sources, *_settings.find_sources(root, arguments.source))
    return settings, replace(module, sources=tuple(dict.fromkeys(sources)))


if __name__ == "__main__":
    main()
