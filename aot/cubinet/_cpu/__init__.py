"""The `cpu` architecture: native code from the NVVM IR that goes to the GPU."""

from .._errors import BuildError
from .._program import Program
from .table import table_source

__all__ = ["compile_object", "table_source"]


def compile_object(program: Program) -> bytes:
    """A position-independent object for any processor of this platform.

    Raises `BuildError`, naming the feature, for code that cannot run on a CPU.
    """
    raise BuildError("the cpu architecture is not available yet")
