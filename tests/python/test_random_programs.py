"""Compiled kernels agree with their judges. For a longer run, pass --programs."""

import pytest

from random_products import check_random_product
from random_programs import check_approximate_program, check_exact_program
from support import run_fenced


def at_end(kernel, *arguments):
    run_fenced(kernel, arguments, at_end=True)


def at_start(kernel, *arguments):
    run_fenced(kernel, arguments, at_end=False)


def test_exact_program(seed):
    check_exact_program(seed, [at_end, at_start])


def test_approximate_program(seed):
    check_approximate_program(seed, [at_end, at_start])


def test_product(seed):
    check_random_product(seed, [at_end, at_start])


def test_a_chain_whose_end_is_one_block():
    check_exact_program(543018, [at_end])


@pytest.mark.parametrize("number", [532056, 556055, 562006])
def test_an_inner_loop_that_starts_from_another_shape_in_each_trace(number):
    check_exact_program(number, [at_end])
