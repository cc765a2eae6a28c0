"""Load a trial's variants, and find those that could run a launch."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import cubinet_runtime
from cubinet_runtime.kernel import Kernel

from .._model.manifest import Condition, Type, Variant
from .._model.tuning import spell
from .._model.wishes import LEAST_FILL
from .catalogue import Code, Trial
from .copies import Copies
from .devices import Device
from .launches import Launch

HOME = "_cubinet_trial"  # the module that their kernels say they are from
Run = Callable[[], object]


@dataclass
class Field:
    """The contenders for one launch. Their names are those of `Timing`."""

    runs: dict[str, Run] = field(default_factory=dict)
    default: str = ""
    unmapped: list[str] = field(default_factory=list)


class Variants:
    """One build of a signature, from which kernels with only some of its variants are made."""

    def __init__(self, code: Code) -> None:
        bundle, objects = code
        if objects:
            from .._run import loading  # it needs llvmlite, which a GPU does not

            kernel = loading.kernel_of(loading.Packed(bundle, objects, b"", []), HOME)
            self._module, entry = kernel._module, kernel._entry
        else:
            self._module = cubinet_runtime.Module(
                {"__name__": HOME}, cubinet_runtime.Bundle(bundle)
            )
            self._module.warned.add("ptx")
            entry = self._module.bundle.kernel(next(iter(self._module.bundle.index["kernels"])))
        (self._signature,) = entry["signatures"]
        # The launch has been checked and sized, and its outputs exist.
        self._entry: Any = {"name": entry["name"], "doc": "", "arguments": entry["arguments"]}
        self._entry |= {"shapes": {}, "over": [], "block": None}
        self.all = self._signature["variants"]
        self.types: list[Type] = self._signature["types"]
        self._kernels: dict[tuple[str, ...], Kernel] = {}
        self._libraries: dict[Any, Any] = {}

    def kernel(self, variants: Iterable[Variant]) -> Kernel:
        chosen = list(map(_as_if_tuned, variants))
        key = tuple(variant["name"] for variant in chosen)
        if key not in self._kernels:
            entry = self._entry | {"signatures": [{**self._signature, "variants": chosen}]}
            self._kernels[key] = Kernel(self._module, entry)
            self._kernels[key]._libraries = self._libraries
        return self._kernels[key]


class Contenders:
    def __init__(self, trial: Trial) -> None:
        self.default, *self._candidates = map(Variants, trial.builds)
        self.sums = trial.sums
        self.has_choice = any(len(each.all) > 1 for each in (self.default, *self._candidates))

    def accept(self, launch: Launch, copies: Copies) -> bool:
        """Whether their signature takes the launch's arguments. An empty grid runs nothing."""
        try:
            self.default.kernel(self.default.all)[0, launch.block](*copies.arguments)
        except (TypeError, OverflowError):
            return False
        return True

    def field_for(self, launch: Launch, copies: Copies, device: Device) -> Field:
        """The launcher itself says which variants suit, so this runs each once on the copies."""
        found = Field()

        def enter(build: Variants, variants: list[Variant]) -> str:
            kernel = build.kernel(variants)
            configured = kernel[launch.grid, launch.block, device.stream, launch.shared]
            before = [kernel._launches(0, index) for index in range(len(variants))]
            copies.restore()
            configured(*copies.arguments)
            ran = next(v for n, v in enumerate(variants) if kernel._launches(0, n) > before[n])
            name = spell(ran["mapping"]) if "mapping" in ran else ran["name"]
            found.runs.setdefault(name, functools.partial(configured, *copies.arguments))
            return name

        plain = [variant for variant in self.default.all if "mapping" not in variant]
        while "general" not in found.unmapped:
            found.unmapped.append(enter(self.default, [v for v in plain if _is_new(v, found)]))
        found.default = enter(self.default, self.default.all)
        for build in self._candidates:
            for text in dict.fromkeys(spell(v["mapping"]) for v in build.all if "mapping" in v):
                kept = [v for v in build.all if "mapping" not in v or spell(v["mapping"]) == text]
                enter(build, kept)
        return found


def _is_new(variant: Variant, found: Field) -> bool:
    return variant["name"] not in found.unmapped


def _as_if_tuned(variant: Variant) -> Variant:
    """A candidate is built for any launch, but would never be chosen for a small one."""
    if "mapping" not in variant or any(c["kind"] == "fills" for c in variant["conditions"]):
        return variant
    fills: Condition = {
        "kind": "fills",
        "value": LEAST_FILL * math.prod(variant["mapping"]["work"]),
    }
    return {**variant, "conditions": [*variant["conditions"], fills]}
