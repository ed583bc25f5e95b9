"""Kernels: what `jit` makes of a function."""
