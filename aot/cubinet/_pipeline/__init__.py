"""Run the stages in order: front end, optimiser, targets.

compilation   the order of the stages, for a project's module
signature     the same for one signature of a live kernel, with no project
build         what the stages share: targets, architectures, the cache and the workers
optimization, images, manifests, advice
              the stages after the front end
progress      the progress bar and the summary
"""

from .._frontends import Frontend
from .._frontends.numba_cuda.process import NumbaProcess


def start_frontend() -> Frontend:
    """Start a front end for one module. That takes a while, so do it before other slow imports."""
    return NumbaProcess()
