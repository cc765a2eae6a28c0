"""The back end: from NVVM IR to PTX, LTO-IR and cubins. It knows nothing of Numba."""
