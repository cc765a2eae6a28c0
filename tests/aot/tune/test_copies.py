"""What `cubinet tune` will not run twice, and how it compares the results of what it does run."""

import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

from cubinet._model import settings
from cubinet._pipeline import compilation
from cubinet._tune import hazards
from support import native
from support.compiling import write_project

KERNELS = """
@cuda.jit("(f4[:], i4[:])")
def counts(x, n):
    cuda.atomic.add(n, 0, 1)
    cuda.atomic.max(x, 0, 1)

@cuda.jit("(f8[:],)")
def sums(x):
    cuda.atomic.add(x, 0, 1)

@cuda.jit("(f4[:],)")
def takes(x):
    cuda.atomic.sub(x, 0, 1)

@cuda.jit("(f2[:], f4[:])")
def halves(x, y):
    y[0] = x[0] * x[1]

@cuda.jit("(i4[:],)")
def polls(flag):
    while not flag[0]:
        cuda.threadfence_system()

@cuda.jit((types.CPointer(types.float32),))
def points(p):
    p[0] = 1
"""


def test_side_effects_and_float_sums_are_found(tmp_path):
    project = settings.load(write_project(KERNELS, tmp_path))
    lowering = compilation.lowering(project, project.modules["sample"])
    with mock.patch.dict("os.environ", native.KEPT_CACHE), lowering as (lowered, *_):
        found = {spec.name: hazards.examine(spec.signatures[0]) for spec in lowered.specs}
    assert found["counts"] == found["halves"] == ("", False)
    assert found["sums"] == found["takes"] == ("", True)
    assert "may wait for something outside" in found["polls"][0]
    assert "outside its arrays" in found["points"][0]


def test_copies_overlap_as_the_originals_do_and_only_sums_have_a_tolerance():
    script = Path(__file__).with_name("samples") / "copying.py"
    with mock.patch.dict("os.environ", native.KEPT_CACHE):
        facts = json.loads(subprocess.check_output([sys.executable, script]))
    assert facts == {
        "distances kept": True,
        "input left in place": True,
        "originals unchanged": True,
        "rounding, without sums": False,
        "rounding": True,
        "an error": False,
        "a count": False,
        "a gap": False,
        "inputs that change": "its results vary",
        "too large": "copies of what it writes need",
    }
