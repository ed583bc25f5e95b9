"""Compiled kernels agree with the reference evaluator. For a longer run, pass --programs."""

import numpy as np

from random_programs import approximate_kernel, exact_kernel
from support import assert_same, awkward


def on_the_cpu(kernel, *arguments):
    kernel(*arguments)


def run_both_ways(case, kernel, draw, run):
    """Yields, for each shape, the memory that the compiled kernel left, and the evaluator."""
    for shape in case.shapes_to_try():
        compiled = case.memory(shape, draw)
        evaluated = {pool: array.copy() for pool, array in compiled.items()}
        run(kernel, *case.carve(shape, compiled))
        kernel.reference(*case.carve(shape, evaluated))
        yield compiled, evaluated


def check_exact_program(seed, run):
    rng = np.random.default_rng(seed)
    edges = rng.choice([0, 0.001, 0.2])
    case, kernel = exact_kernel(seed)
    for compiled, evaluated in run_both_ways(
        case, kernel, lambda n, t: awkward(rng, n, t, edges), run
    ):
        for pool in compiled:
            assert_same(compiled[pool], evaluated[pool], f"argument {pool}")


def check_approximate_program(seed, run):
    rng = np.random.default_rng(seed)
    errors = []
    case, kernel = approximate_kernel(seed, errors)
    for compiled, evaluated in run_both_ways(
        case, kernel, lambda n, t: rng.uniform(-2, 2, n).astype(t), run
    ):
        for pool, error in enumerate([0] * case.inputs + errors):
            actual, expected = compiled[pool].astype(float), evaluated[pool].astype(float)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=error)


def test_exact_program(seed):
    check_exact_program(seed, on_the_cpu)


def test_approximate_program(seed):
    check_approximate_program(seed, on_the_cpu)
