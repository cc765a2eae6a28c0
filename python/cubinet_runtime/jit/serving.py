"""Give Numba's dispatchers the kernels of a wheel, where their content and types are the same."""

import json
import os
from typing import Any

from . import hook
from .imports import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..interfaces import Module
    from ..manifest import Kernel, Signature

_started: set[str] = set()


def is_allowed() -> bool:
    return os.environ.get("CUBINET_REPLACE_JIT", "").strip().lower() not in ("0", "false", "no")


def start(module: "Module") -> None:
    if is_allowed() and module.name not in _started:
        _started.add(module.name)
        hook.add(Wheel(module))
        when_imported("numba.cuda", _spare_compilers)


def _spare_compilers() -> None:
    if not hook.simulating() and not hook.unusable():
        from . import serving_deferral

        serving_deferral.attach()


class Wheel:
    """A provider for the hook."""

    precompiled = True

    def __init__(self, module: "Module") -> None:
        self._module = module
        self._texts: dict[str, bytes] = {}  # each kernel's manifest entry, not yet parsed
        self._kernels: dict[tuple[str, int], object] = {}
        self._reason = ""  # for the last miss

    def kernel_for(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> object:
        from . import content, serving_deferral, serving_misses

        name = self._module.name
        try:
            walk = content.walked(dispatcher)
            digest = content.content_of(walk).digest
            types = list(map(content.spell, argtypes))
            found = self._find("bytecode", digest, types)
            namesakes = [] if found else [*self._with("name", dispatcher.py_func.__code__.co_name)]
            if namesakes:  # perhaps built by another Python
                described = content.describe(dispatcher)
                found = self._find("content", described.digest, types)
        except content.OpaqueError as error:
            if isinstance(error, content.ChangedError):
                serving_deferral.catch_up(error.helpers)
            self._reason = f"{name} cannot serve it: {error}."
            return None
        if not found:
            stored = [signature["serves"] for _, signature in namesakes]
            parts = described.parts if namesakes else {}
            self._reason = serving_misses.explain(name, stored, parts, types)
            return None
        if objection := serving_misses.no_image(self._module, found[1]):
            self._reason = f"{name} has it, but {objection}"
            return None
        serving_deferral.skip(walk, argtypes)
        return self._kernel(*found)

    def why_not(self, dispatcher: Any, argtypes: tuple[Any, ...]) -> str:
        return self._reason

    def _find(self, key: str, digest: str, types: list[str]) -> "tuple[Kernel, Signature] | None":
        return next((p for p in self._with(key, digest) if p[1]["serves"]["types"] == types), None)

    def _with(self, key: str, value: str) -> "Iterator[tuple[Kernel, Signature]]":
        """The signatures whose `serves` has this value. Only entries that hold it are parsed."""
        bundle, wanted = self._module.bundle, json.dumps(value).encode()
        if not self._texts:
            self._texts = {name: bundle.kernel_text(name) for name in bundle.index["kernels"]}
        for name, text in self._texts.items():
            if wanted in text:
                entry = bundle.kernel(name)
                for signature in entry["signatures"]:
                    if signature.get("serves", {}).get(key) == value:
                        yield entry, signature

    def _kernel(self, entry: "Kernel", signature: "Signature") -> object:
        """Equal dispatchers share one, as those of a factory do, so that it loads only once."""
        from ..kernel import Kernel

        key = entry["name"], entry["signatures"].index(signature)
        if key not in self._kernels:
            self._kernels[key] = Kernel(self._module, {**entry, "signatures": [signature]})
        return self._kernels[key]
