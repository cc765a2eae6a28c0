"""Whether this machine has a real GPU."""

import subprocess
import sys
from functools import cache


@cache
def has_gpu():
    # Asked in another process, because one that has started the driver cannot fork.
    probe = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    return subprocess.run([sys.executable, "-S", "-c", probe], capture_output=True).returncode == 0


def gpu_architectures():
    """The cubin architectures of this machine's GPUs, if it has any."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    found = subprocess.check_output(query, text=True).split() if has_gpu() else []
    return sorted({f"sm_{capability.replace('.', '')}" for capability in found})
