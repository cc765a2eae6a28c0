"""Compile Numba CUDA kernels ahead of time and ship them in a wheel."""

__version__ = "0.1.0"
