"""Skip the front end for a signature when nothing that decides its IR has changed.

A stale kernel is far worse than a slow build. So the key is made only of values known to be
described in full, and a function that reaches anything else is lowered every time. Its variants
and images still come from the cache, under the digest of the IR itself.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cubinet_runtime.jit import content

from ..._model.manifest import Serves
from ..._model.program import Advice, Lowered
from ..._support.cache import Cache, digest
from ..._support.paths import Locations
from . import content_key, links
from .lowering import Request


def served_by(lowered: Lowered, dispatcher: Any, types: Sequence[Any], *, live: bool) -> Serves:
    """Which of Numba's dispatchers the code can stand in for. Raises OpaqueError."""
    # Whatever brought it in, be that an intrinsic, the content would not show an edit of it.
    for item in lowered.program.links:
        if not item.builtin:
            raise content.OpaqueError(f"it links {item.name}, whose content cannot be compared")
    return content.serves(dispatcher, types, live=live)


def with_content(request: Request, lowered: Lowered, replace_jit: bool) -> Lowered:
    if request.device:
        return lowered
    try:
        serves = served_by(lowered, request.dispatcher, request.signature.arguments, live=False)
    except content.OpaqueError as error:
        advice = [Advice(f"replace_jit will leave {request.name} to Numba's JIT: {error}.")]
        return replace(lowered, advice=lowered.advice + advice) if replace_jit else lowered
    return replace(lowered, serves=serves)


class LoweredCache:
    def __init__(self, cache: Cache, capability: tuple[int, int], locations: Locations) -> None:
        self._cache = cache
        self._capability = capability
        self._locations = locations
        self._keys: dict[int, list[str]] = {}

    def get(self, request: Request) -> Lowered | None:
        if self._cache.directory is None:
            return None
        signature = request.signature
        asked = [signature.arguments, signature.returns, request.name, request.optimize]
        asked += ["check"] * request.check
        # The kernel of a ufunc is our own code, which the author's function and a few facts decide.
        author, facts = vars(request.dispatcher).get("made_from", (request.dispatcher, []))
        found = content_key.keys_of(author, asked + facts, self._locations, quotes=request.check)
        if found is None:
            return None
        keys = self._keys[id(request)] = [digest(key, self._capability) for key in found]
        lowered: Lowered | None = self._cache.get(keys[0]) or self._cache.get(keys[1])
        return lowered and _with_include_dirs(lowered)

    def put(self, request: Request, lowered: Lowered) -> None:
        """Keep the result of a request that `get` has missed."""
        if id(request) in self._keys and all(item.builtin for item in lowered.program.links):
            # Most kernels can move in their file and stay as they are.
            lines_matter = bool(lowered.advice or lowered.raises or request.check) or any(
                "DIFile" in module for module in lowered.program.modules
            )
            self._cache.put(self._keys[id(request)][lines_matter], lowered)


def _with_include_dirs(lowered: Lowered) -> Lowered:
    """The entry may come from an environment in another folder."""
    folders = tuple(map(str, links.numba_include_dirs())) if lowered.program.links else ()
    return replace(lowered, program=replace(lowered.program, include_dirs=folders))
