import sys
from pathlib import Path

from cubinet import _frontends
from cubinet._frontends.sandbox.guesses import answers


def test_no_frame_of_a_front_end_passes_for_the_authors():
    def caller_seen_from(file):
        return eval(compile("answers.caller()", str(file), "eval"), {"answers": answers})

    folder = Path(_frontends.__file__).parent
    files = [*folder.rglob("*.py")]
    assert folder / "numba_cuda" / "worker.py" in files
    for file in files:
        assert caller_seen_from(file).f_back is sys._getframe(), file
    authors = f"{folder}_of_the_author/kernels.py"
    assert caller_seen_from(authors).f_code.co_filename == authors
