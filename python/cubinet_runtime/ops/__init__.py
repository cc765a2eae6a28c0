"""Kernels as functions: what a call would give, and the operators of frameworks made from that."""
