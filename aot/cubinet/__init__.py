"""Compile Numba CUDA kernels ahead of time and ship them in a wheel."""

from ._model.export import export

__all__ = ["export"]
__version__ = "0.1.0"
