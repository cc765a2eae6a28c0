"""The optimiser: docs/optimizer.md describes it."""

from .variants import Optimizer, install

__all__ = ["Optimizer", "install"]
