"""`cubinet run --check` stops each wrong kernel at its line, and no right one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import native

PROGRAM = Path(__file__).parent / "samples" / "cases.py"
LINES = PROGRAM.read_text().splitlines()
RUN = [sys.executable, "-m", "cubinet", "run", "--check", "--", sys.executable]


@pytest.fixture(scope="module")
def outcomes():
    command, environment = [*RUN, PROGRAM], os.environ | native.KEPT_CACHE
    return json.loads(
        subprocess.check_output(command, env=environment, cwd=PROGRAM.parent, timeout=900)
    )


def line_of(name):
    return next(number for number, text in enumerate(LINES, 1) if f"<{name}>" in text)


def test_each_case_has_its_finding_at_its_line(outcomes):
    assert set(re.findall(r"<(\w+)>", "\n".join(LINES[10:]))) <= set(outcomes)
    for name, outcome in outcomes.items():
        assert outcome["kind"] == outcome["expected"], (name, outcome)
        if "accesses" in outcome:
            lines = [access["stack"][0][1] for access in outcome["accesses"] if access["stack"]]
            assert line_of(name.partition(":")[0]) in lines, outcome["text"]


def test_an_index_is_shown_against_the_shape_with_the_chain_of_calls(outcomes):
    call = next(n for n, text in enumerate(LINES, 1) if "put(a[0, 1:], n - 1)" in text)
    assert outcomes["in_a_view"]["text"].splitlines() == [
        "indexing(): index (3,) is outside axis 0 of 'row' (part or all of 'a'), whose shape is "
        "(3,).",
        "  in thread (0, 0, 0) of block (0, 0, 0)",
        f"    at cases.py:{line_of('in_a_view')}, in put",
        "      row[i] = 1  # <in_a_view>",
        f"    called from cases.py:{call}, in indexing",
        "      put(a[0, 1:], n - 1)",
    ]
    assert "(4, :) is outside axis 0 of 'a', whose shape is (3, 4)" in outcomes["row"]["text"]
    assert "The launch gave 16 bytes" in outcomes["dynamic"]["text"]
    for name, outermost in ("inlined", "indexing"), ("recursive", "records"):
        stack = outcomes[name]["accesses"][0]["stack"]
        assert len(stack) > 1 and stack[-1][2] == outermost


def test_a_race_gives_both_accesses_and_the_element(outcomes):
    race = outcomes["narrower"]
    assert (race["kernel"], race["array"], race["index"], race["shape"]) == (
        "sharing", "a", [1], [16],
    )  # fmt: skip
    assert [
        (a["action"], a["thread"], a["block"], a["stack"][0][3][:8]) for a in race["accesses"]
    ] == [
        ("read", [63, 0, 0], [1, 0, 0], "out[0] ="),
        ("write", [0, 0, 0], [0, 0, 0], "a[1] = 1"),
    ]


@pytest.mark.parametrize(
    ("name", "index"), [("fresh", 0), ("half_written", 4), ("copied", 7), ("strided_host_write", 1)]
)
def test_unwritten_elements_are_known_through_launches_and_copies(outcomes, name, index):
    assert (outcomes[name]["index"], outcomes[name]["shape"]) == ([index], [8])


def test_a_ufuncs_input_has_the_authors_name():
    program = """
import pytest
from numba import cuda, guvectorize, vectorize

@vectorize(["f4(f4, f4)"], target="cuda")
def add(left, right):
    return left + right

@guvectorize(["(f4[:], f4[:])"], "(n)->()", target="cuda")
def first(row, result):
    result[0] = row[0]

with pytest.raises(RuntimeError, match="read of 'right' at index"):
    add(1, cuda.device_array(4, "f4"))
with pytest.raises(RuntimeError, match="read of 'row' at index"):
    first(cuda.device_array((2, 3), "f4"))
"""
    subprocess.run([*RUN, "-c", program], env=os.environ | native.KEPT_CACHE, check=True)


def test_a_cached_kernel_quotes_its_source_as_it_is_now(tmp_path):
    program = """
import numpy as np
from numba import cuda

@cuda.jit(device=True)
def put(a):
    a[1] = 1  # {}

@cuda.jit
def kernel(a):
    put(a)  # {}

kernel[1, 1](np.zeros(1))
"""
    environment = os.environ | native.KEPT_CACHE
    for inner, outer in ("old", "old"), ("new", "old"), ("new", "new"):
        (tmp_path / "edited.py").write_text(program.format(inner, outer))
        done = subprocess.run(
            [*RUN, "edited.py"], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        finding = done.stderr.rpartition("CheckError")[2]
        assert f"a[1] = 1  # {inner}" in finding and f"put(a)  # {outer}" in finding


def test_limits_are_named(outcomes):
    assert "at most 2147483648 threads" in outcomes["too_many_threads"]["text"]
    assert "at most 268435456 elements" in outcomes["too_many_elements"]["text"]


def test_the_simulator_is_refused():
    environment = os.environ | native.KEPT_CACHE | {"NUMBA_ENABLE_CUDASIM": "1"}
    command = [*RUN, "-c", "import numba.cuda"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode and "the simulator cannot be checked" in done.stderr
