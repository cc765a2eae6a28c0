"""The `cuda` target: from NVVM IR to PTX, LTO-IR and cubins, with NVIDIA's compilers."""
