"""Variants whose real threads are not those asked for. See docs/concepts/rewrites.md.

obstacles, independence  decide whether that is allowed
flattening, accumulators make one plain function of the kernel, which `body` describes
profile, costs, choice   estimate each `layout`, and choose
rounding                 rules out those that could change a float's bits
divergence, joining      write the real thread's code
widening                 merges its neighbouring accesses
"""

from . import obstacles
from .choice import Choice
from .costs import resident_warps
from .obstacles import Obstacle
from .rewriting import Rewriter
from .widening import strictest

__all__ = ["Choice", "Obstacle", "Rewriter", "obstacles", "resident_warps", "strictest"]
