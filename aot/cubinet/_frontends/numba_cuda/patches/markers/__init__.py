"""Make Numba emit the markers that the optimiser expands."""

from numba.cuda.descriptor import cuda_target

from . import counted_loops, indexing


def install() -> None:
    """Make Numba emit markers for the rest of this process. Only the optimiser can expand them."""
    context = cuda_target.target_context
    context.refresh()
    counted_loops.install(context)
    indexing.install()
