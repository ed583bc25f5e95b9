"""Traced tensors and scalars, and the state of the kernel that is being built."""
