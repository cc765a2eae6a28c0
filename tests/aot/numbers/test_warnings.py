"""The warnings about Numba's typing rules and its hidden exceptions name the right lines only."""

import re
from pathlib import Path

import pytest

from support.compiling import compile_source

SOURCE = Path(__file__).with_name("surprising_kernels.py").read_text()
WORDS = {
    "signed": "makes the result an int64",
    "compared": "compares a uint64",
    "merged": "makes it a float64",
    "difference": "subtracts unsigned",
    "reversed": "cuda.brev",
    "mask": "lane mask",
    "range": "range() arg 3 must not be zero",
    "tuple": "IndexError",
    "unpack": "raise ValueError here",
    "float64": "computes in float64",
}


@pytest.fixture(scope="module")
def advice(tmp_path_factory):
    directory = tmp_path_factory.mktemp("warnings")
    return compile_source(SOURCE, directory, "compute_90").advice


@pytest.mark.parametrize("comment", WORDS)
def test_a_warning_names_its_lines(advice, comment):
    lines = [n for n, line in enumerate(SOURCE.splitlines(), 1) if line.endswith(f"# {comment}")]
    (note,) = [note for note in advice if WORDS[comment] in note.message]
    others = re.findall(r"\d+", note.message.partition("Also on")[2])
    assert (note.file, [note.line, *map(int, others)]) == ("device_code.py", lines)


def test_there_is_no_other_warning(advice):
    assert [note for note in advice if not any(w in note.message for w in WORDS.values())] == []


def test_the_cache_follows_a_comment(tmp_path):
    source = '@cuda.jit("(u8[::1],)")\ndef k(x):\n    x[0] %= 10{}\n'
    counts = [
        len(compile_source(source.format(comment), tmp_path, "compute_90").advice)
        for comment in ("  #Cubinet: Ignore", "", "  # cubinet: ignore[unsigned]")
    ]
    assert counts == [0, 1, 0]
