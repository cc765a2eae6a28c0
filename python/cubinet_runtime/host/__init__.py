"""The host calls of `numba.cuda`, without Numba. cuda.py imports each at its first use."""
