"""Give the dispatchers of `numba.cuda` compiled kernels and our launcher. Start at hook.py."""
