"""The front end for numba-cuda. The only package that imports Numba."""
