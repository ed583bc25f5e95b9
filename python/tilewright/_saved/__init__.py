"""Kernels and models as files that run with no compiler."""
