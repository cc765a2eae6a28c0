"""Every bug of benchmarks/planted.py is found at its line, and nothing in the sound kernels."""

import os
import re
import subprocess
import sys

from support import native


def test_all_planted_bugs_are_found():
    command = [sys.executable, native.ROOT / "benchmarks" / "planted.py"]
    done = subprocess.run(
        command, env=os.environ | native.KEPT_CACHE, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"\| line \d+ \|", done.stdout)) >= 30
