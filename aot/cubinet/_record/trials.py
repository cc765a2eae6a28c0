"""Keep out of pyproject.toml every entry that would not lead back to the kernel that was seen."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._frontends import Job
from .._frontends.numba_cuda import process
from .._model import architectures
from .._model.settings import ModuleSettings, Settings, kernel_settings
from .._model.uses import Outcome, Use
from .._support.cache import Cache
from . import merge


def judge(
    uses: list[Use], settings: Settings, pyproject: dict[str, Any], module: str | None
) -> list[str]:
    """Give a `problem` to each use that fails. Returns warnings about those that do not."""
    by_module = defaultdict(list)
    for use in uses:
        if use.locator and not use.problem:
            owner = use.module or module or merge.module_for(use, settings, pyproject)
            by_module[owner].append(use)
    warnings = []
    for name, new in by_module.items():
        outcomes = _follow(new, settings, settings.modules.get(name, ModuleSettings(name)))
        for use in new:
            if warning := _compare(use, outcomes.get(_entry(use))):
                warnings.append((use, warning))
    _refuse_rivals([use for use in uses if not use.problem])
    return list(dict.fromkeys(warning for use, warning in warnings if not use.problem))


def _entry(use: Use) -> str:
    return json.dumps([use.module, use.name] if use.module else use.locator, sort_keys=True)


def _follow(uses: list[Use], settings: Settings, module: ModuleSettings) -> dict[str, Outcome]:
    """With no outcome for a locator whose module a build cannot import yet."""
    kernels = {_entry(use): kernel_settings(use.locator) for use in uses}
    chosen = settings.architectures or architectures.parse("sm_75")
    return process.follow(Job(settings, replace(module, kernels=kernels), chosen, 1, Cache()))


def _compare(use: Use, outcome: Outcome | None) -> str | None:
    origin, is_factory = use.locator["from"], "args" in use.locator
    if outcome is None:
        return (
            f"the entries from {origin.partition(':')[0]} are unchecked, because a build cannot "
            "import them as they are. If `cubinet build` asks for a change, record again after it."
        )
    changed = _differing(use.values, outcome.values)
    if outcome.problem:
        use.problem = f"a build does not find it at {origin}: {outcome.problem}"
    elif code := _differing(use.code, outcome.code):
        use.problem = f"in a build, {origin} gives a kernel with other {code[0].split()[0]}."
    elif changed and is_factory:
        use.problem = f"in a build, {origin} gives a kernel with another {changed[0]!r}."
    elif changed:
        return (
            f"{use.where}: {use.name} had {changed[0]} = {use.values[changed[0]]}, where a build "
            f"gets {outcome.values[changed[0]]}. The build will fail until a 'setup' function "
            "sets that value."
        )
    return None


def _refuse_rivals(uses: list[Use]) -> None:
    """One entry cannot stand for two kernels, as when a global has changed between them."""
    by_entry = defaultdict(list)
    for use in uses:
        by_entry[_entry(use)].append(use)
    for rivals in by_entry.values():
        seen: dict[str, str] = {}
        changed = []
        for use in rivals:
            changed += _differing(use.values | use.code, seen)
            seen |= use.values | use.code
        for use in rivals:
            use.values = {label: seen[label] for each in rivals for label in each.values}
            if changed:
                use.problem = f"it was compiled more than once, with another {changed[0]!r}."


def _differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [label for label, text in one.items() if other.get(label, text) != text]
