"""Ascend C kernels and whole operators on the model of the chip, and their reports."""
