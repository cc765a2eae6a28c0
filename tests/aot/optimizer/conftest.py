import importlib
import itertools
import sys
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytest

from cubinet._pipeline import tuning
from support.compiling import build_module

_numbers = itertools.count()


@dataclass
class Target:
    """Where kernels run, and the array library for it."""

    architecture: str
    xp: Any
    directories: pytest.TempPathFactory

    def build(self, source, *, optimize=True):
        name = f"optimized{next(_numbers)}"
        settings = "" if optimize else "optimize = false"
        site = build_module(
            source, self.directories.mktemp(name), self.architecture, name, settings
        )
        sys.path.append(str(site))
        try:
            return importlib.import_module(name)
        finally:
            sys.path.remove(str(site))

    def launches(self, kernel):
        """How often each variant has run."""
        counts = Counter()
        for info in kernel.info():
            counts.update({variant["name"]: variant["launches"] for variant in info["variants"]})
        return counts


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def target(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUBINET_DEVICE", request.param)
        if request.param == "cpu":
            yield Target("cpu", np, tmp_path_factory)
        else:
            cupy = pytest.importorskip("cupy")
            yield Target(f"sm_{cupy.cuda.Device().compute_capability}", cupy, tmp_path_factory)


@pytest.fixture
def mappings(target, monkeypatch):
    """Call it to make the next builds use these mappings, or with None all candidates."""

    def ask(given):
        asked = ((target.architecture, given and tuple(given)),)
        monkeypatch.setattr(tuning, "wished", lambda wishes, _: replace(wishes, mappings=asked))

    return ask
