"""Where a line means something else than in NumPy, it warns once, and only if it did differ."""

import re
import warnings

import numpy as np
import pytest
import torch

import tilewright as tw
from support import kernel_of, marked_line

CASES = []
ANNOTATIONS = [tw.Tensor(), tw.Tensor([tw.DYNAMIC, tw.DYNAMIC]), tw.Tensor()]


def warns(message, when, unless=None):
    """`when` and `unless` are values of n[0], for which the line does and does not differ."""
    return lambda body: CASES.append(pytest.param(body, message, when, unless, id=body.__name__))


@warns("dropped a remainder", 5, unless=6)
def true_division(n, x, out):
    out[0] = n[0] / 2  # here


@warns("rounded toward zero", -3, unless=-4)
def floor_division(n, x, out):
    out[0] = n[0] // 2  # here


@warns("rounded toward zero", -1, unless=0)
def remainder_of_a_carried_int(n, x, out):
    k = 0
    for _ in tw.loop(2):
        k += n[0]
    out[0] = k % 3  # here


@warns("divided by zero", 0, unless=2)
def zero_divisor(n, x, out):
    out[0] = 8 // n[0]  # here


@warns("`&` on a SymbolicScalar is logical", 2, unless=3)
def low_bit(n, x, out):
    out[0] = n[0] & 1  # here


@warns(r"`\|` on a SymbolicScalar is logical", 2, unless=0)
def set_bit(n, x, out):
    out[0] = n[0] | 1  # here


@warns("`~` on a SymbolicScalar is logical", 2, unless=1)
def flipped_bits(n, x, out):
    out[0] = ~n[0]  # here


@warns("negative at run time", -1, unless=1)
def negative_row(n, x, out):
    out[:] = x[n[0], 0:4]  # here


@warns("past the end", 4, unless=3)
def element_past_the_end(n, x, out):
    out[n[0]] = 1  # here


@warns("overhangs the end", 3, unless=2)
def padding_that_is_reduced(n, x, out):
    start = n[0]
    out[0:1] = tw.amin(x[0, start : start + 4], 0)  # here


@warns("does not have the shape of this slice", 0, unless=2)
def long_store(n, x, out):
    out[n[0] : n[0] + 2] = x[0, 0:4]  # here


@warns("in row-major order", 0)
def flat_copy(n, x, out):
    out[:] = x[0:2, 0:2]  # here


@warns("stores v at the origin", 2, unless=0)
def short_store_in_a_loop(n, x, out):
    for _ in tw.loop(n[0]):
        out[:] = x[0, 0:1]  # here


@warns("takes the shape of what is stored", 0)
def local_that_would_broadcast(n, x, out):
    t = out + 1
    t[:] = x[0, 0:1]  # here
    out[0:] = t


@warns("made a new tensor", 1, unless=0)
def augmented_argument(n, x, out):
    out[0] = 1
    if n[0] > 0:
        x *= 2  # here


@warns("made a new tensor", 0)
def augmented_second_name(n, x, out):
    a = b = out + 1
    a += 1  # here
    out[:] = a + b


@warns("made a new tensor", 2, unless=1)
def augmented_slice_that_the_next_step_takes_again(n, x, out):
    kept = out + 1
    for _ in tw.loop(n[0]):
        part = kept[0:4]
        part += 1  # here
        out[:] = part


@warns("used after line", 1, unless=2)
def slice_that_a_write_to_another_slice_overlaps(n, x, out):
    kept, start = out + 1, n[0]
    part = kept[0:2]  # here
    kept[start : start + 2].fill_(5)
    out[0:2] = part


@warns("made a new tensor", 1)
def augmented_slice_of_a_carried_tensor(n, x, out):
    whole, part = out + 1, out + 2
    for _ in tw.loop(n[0]):
        whole = whole * 2
        part = whole[0:4]
    part += 1  # here
    out[:] = whole


@warns("writes to a slice", 0)
def filled_slice(n, x, out):
    out[0] = 1
    out[1:3].fill_(1)  # here


@warns("used after line", 1, unless=2)
def overwritten_slice(n, x, out):
    part = out[0:2]  # here
    out[n[0]] = 5
    out[2:4] = part


@warns("never equal to torch.int64", 0)
def foreign_dtype(n, x, out):
    out[0] = x.dtype in (torch.float32, torch.int64)  # here


@warns("never equals a tuple", 0)
def shape_as_a_tuple(n, x, out):
    out[0] = out.shape == (4,)  # here


@warns("infinite or zero in FP16", 70_000, unless=60_000)
def number_beyond_half_precision(n, x, out):
    out[:] = tw.cast(tw.cast(out, tw.DT_FP16) / n[0], out.dtype)  # here


def heard(call, count):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call(np.int64([count]), np.arange(1, 13).reshape(2, 6), np.zeros(4, np.int64))
    return caught


@pytest.mark.parametrize("way", ["__call__", "reference", "eager"])
@pytest.mark.parametrize(("body", "message", "when", "unless"), CASES)
def test_it_warns_once_on_its_line(body, message, when, unless, way):
    if body.__name__ == "remainder_of_a_carried_int" and way == "eager":
        pytest.skip("nothing is carried in an eager call, so the int stays Python's")
    call = getattr(kernel_of(body, ANNOTATIONS), way)
    assert unless is None or not heard(call, unless)
    [warning] = heard(call, when)
    assert (warning.filename, warning.lineno) == (__file__, marked_line(body))
    assert re.search(message, str(warning.message))
    assert not heard(call, when)


def test_a_name_that_no_step_assigned():
    def body(n, x, out):
        for i in tw.loop(n[0]):
            last = out + i
        out[:] = last  # here

    kernel = kernel_of(body, ANNOTATIONS)
    assert not heard(kernel, 2)
    assert [warning.lineno for warning in heard(kernel, 0)] == [marked_line(body)]


def test_what_means_the_same_is_silent():
    def body(n, x, out):
        total = tw.zeros(1, dtype=x.dtype)
        for i in tw.loop(0, x.shape[1], 4):
            total += tw.sum(x[0, i : i + 4] * x[1, i : i + 4], 0)
            x[1, i : i + 4] = x[0, i : i + 4] + 1
            x[0:1, i : i + 4] += 1
        out[:] += total
        rows = x * 2
        for i in tw.loop(2):
            row = rows[i, 0:4]
            row += 1
            out[:] += row
        tile = out[0:2]
        tile[:] = tile * 2
        out[0:2] = tile

    assert not heard(kernel_of(body, ANNOTATIONS), 0)


def test_a_warning_that_the_sizes_decide_reaches_the_core_model():
    @tw.jit(target="ascendc")
    def average(x: tw.Tensor([tw.DYNAMIC]), out: tw.Tensor()):
        out[:] = tw.sum(x, 0) * (1 / x.shape[0])

    with pytest.warns(UserWarning, match="dropped a remainder"):
        average(np.ones(5, np.float32), np.zeros(1, np.float32))
