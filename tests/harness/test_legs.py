""".ci/legs.sh runs CI's legs side by side, and loses no failure."""

import subprocess

import pytest

from support.native import ROOT


def run_legs(script, directory):
    command = ["bash", "-euc", f'. "$0"\n{script}\nconclude', ROOT / ".ci" / "legs.sh"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)


def test_legs_run_at_once_and_their_output_is_kept_apart(tmp_path):
    script = """
    mkfifo pipe
    start first sh -c 'echo a; echo > pipe; echo b >&2'
    start second sh -c 'echo c; read line < pipe; echo d'
    """
    done = run_legs(script, tmp_path)
    assert done.returncode == 0
    assert "== first: passed\na\nb\n" in done.stdout
    assert "== second: passed\nc\nd\n" in done.stdout


@pytest.mark.parametrize("waiting", ["", "finish bad", "finish bad good"])
def test_any_failed_step_fails_the_run_and_the_other_legs_finish(tmp_path, waiting):
    script = f"steps() {{ false; echo went on; }}\nstart bad steps\nstart good echo done\n{waiting}"
    done = run_legs(script, tmp_path)
    assert done.returncode == 1
    assert "== good: passed\ndone\n" in done.stdout
    assert "went on" not in done.stdout
    assert done.stdout.endswith("Failed: bad\n")
