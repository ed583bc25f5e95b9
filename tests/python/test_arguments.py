"""What a kernel can be called with: shapes, layouts, overlaps and kinds of array."""

import array
import itertools

import numpy as np
import pytest
import torch

import tilewright as tw
from support import TW, assert_same, check, kernel_of

TORCH_DTYPES = [getattr(torch, str(dtype)) for dtype in TW]


def numbers(*shape):
    return np.random.default_rng(len(shape)).integers(-9, 9, shape).astype(np.float32)


@tw.jit
def axpy(x: tw.Tensor(), y: tw.Tensor(), out: tw.Tensor()):
    out[:] = x * 2 + y


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_torch_tensors_of_every_dtype(dtype):
    x, out = torch.tensor([0, 1, 1, 0, 1]).to(dtype), torch.zeros(5, dtype=dtype)
    kernel_of(lambda x, out: out.move(tw.cast(x == 0, x.dtype)), 2)(x, out)
    assert out.tolist() == [1, 0, 0, 1, 0]


def test_kinds_of_array_mix():
    out = np.zeros(3, np.float32)
    axpy(torch.nn.Parameter(torch.ones(3)), array.array("f", [1, 2, 3]), out)
    assert out.tolist() == [3, 4, 5]


def test_an_array_that_only_speaks_dlpack():
    class Wrapped:
        def __init__(self, inner):
            self.inner = inner

        def __dlpack__(self, **options):
            return self.inner.__dlpack__(**options)

    x, out = numbers(4, 6).T, np.zeros((6, 4), np.float32)
    x.flags.writeable = False
    axpy(Wrapped(x), x, Wrapped(out))
    assert_same(out, 3 * x)


@pytest.mark.parametrize("rank", range(1, 11))
def test_broadcasting(rank):
    x = numbers(*[3 if axis % 2 else 1 for axis in range(rank)])
    y = numbers(*[1 if axis % 2 else 2 for axis in range(rank)][rank // 3 :])
    check(lambda x, y: x * 2 + y, [x, y], x * 2 + y)


@pytest.mark.parametrize("length", [2, 3, 10, 63])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.float64])
def test_short_rows_with_broadcasts(length, dtype):
    shapes = [(3, 1500, length), (length,), (1500, 1), (3, 1, length)]
    inputs = [numbers(*shape).astype(dtype) for shape in shapes]
    formula = lambda x, a, b, c: x * a + b - c  # noqa: E731
    check(formula, inputs, formula(*inputs))


def test_every_pair_of_layouts():
    def layouts():
        yield numbers(70, 45)
        yield numbers(45, 70).T
        yield numbers(75, 50)[2:72, 3:48]
        yield numbers(70, 90)[::-1, ::2]

    for x, out in itertools.product(
        [*layouts(), np.broadcast_to(numbers(45), (70, 45))], layouts()
    ):
        axpy(x, x, out)
        assert_same(out, 3 * x)


def test_empty_tensors():
    out = torch.empty(4, 0)
    axpy(torch.empty(4, 0), torch.ones(4, 1), out)
    check(lambda x: tw.softmax(x, 1), [numbers(0, 5)], numbers(0, 5), dynamic=True)
    check(lambda x, y: x + tw.sum(y, 0), [numbers(5), numbers(0, 5)], numbers(5) + 0)


def test_one_build_serves_every_dynamic_size(cache_dir):
    traces = []

    @tw.jit
    def centre(x: tw.Tensor([tw.DYNAMIC, ...], tw.DT_FP32), out: tw.Tensor([tw.DYN, ...])):
        traces.append(x.shape)
        out[:] = x - tw.sum(x, 0, True) / x.shape[0]

    for rows in (1, 0, 2, 33, 5000):
        x, out = numbers(rows, 40), np.zeros((rows, 40), np.float32)
        centre(x, out)
        assert_same(out, x - x.sum(0) / np.float32(max(rows, 1)))
    assert len(traces) == len(list(cache_dir.iterdir())) == 1


def test_an_adam_step_is_one_nest_in_place():
    def step(sqrt, p, g, m, v):
        m[:] = m * 0.5 + g * 0.5
        v[:] = v * 0.75 + g * g * 0.25
        p[:] = p - m / (sqrt(v) + 1)

    ours = [abs(numbers(30, 50)) + i for i in range(4)]
    theirs = [x.copy() for x in ours]
    kernel = kernel_of(lambda *tensors: step(tw.sqrt, *tensors), 4)
    kernel(*ours)
    step(np.sqrt, *theirs)
    assert_same(np.stack(ours), np.stack(theirs))
    assert "1 nest" in kernel.explain(*ours)
    assert "0 bytes of temporaries" in kernel.explain(*ours)


def test_a_swap():
    @tw.jit
    def swap(a: tw.Tensor(), b: tw.Tensor()):
        a[:], b[:] = tw.clone(b), tw.clone(a)

    a, b = np.arange(100), -np.arange(100)
    swap(a, b)
    assert_same(a, -np.arange(100))
    assert_same(b, np.arange(100))


def test_a_transpose_onto_itself():
    x = numbers(40, 40)
    expected = x.T * 2 + x
    axpy(x.T, x, x)
    assert_same(x, expected)


def test_assemble_writes_a_box_and_clips_it():
    @tw.jit
    def paste(x: tw.Tensor(), out: tw.Tensor([tw.DYNAMIC, tw.STATIC])):
        tw.assemble([(x, [1, 2]), (x + 1, [out.shape[0] - 1, -1])], out)

    out = np.zeros((5, 6), np.int32)
    paste(np.ones((2, 3), np.int32), out)
    expected = np.zeros_like(out)
    expected[1:3, 2:5], expected[4, :2] = 1, 2
    assert_same(out, expected)


def test_assemble_into_a_local_tensor():
    def side_by_side(a, b):
        both = tw.Tensor([4, 7], tw.DT_FP32)
        both.assemble(a, [0, 0])
        both.assemble(b, [0, 4])
        return both + 1

    a, b = numbers(4, 3), -numbers(4, 3)
    check(side_by_side, [a, b], np.hstack([a, np.zeros((4, 1), np.float32), b]) + 1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_equal_counts_copy_flat(dynamic):
    x, row = numbers(6, 10), numbers(10)
    check(lambda x: x * 2, [x], (x * 2).reshape(3, 4, 5), dynamic)
    check(lambda x, row: x + row, [x, row], (x + row).reshape(60), dynamic)
    check(lambda x: tw.sum(x, 1), [x], x.sum(1, keepdims=True), dynamic)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_tensors_that_are_not_aligned_to_their_elements(dtype):
    def misaligned(values):
        copy = np.zeros(values.nbytes + 1, np.uint8)[1:].view(dtype).reshape(values.shape)
        copy[:] = values
        return copy

    @tw.jit
    def kernel(x: tw.Tensor(), out: tw.Tensor()):
        out[:] = tw.transpose(x, 0, 1) + tw.amax(x, 0, True) + tw.cumsum(x, 1)

    x = np.arange(37 * 37, dtype=dtype).reshape(37, 37) % 7
    kernel(misaligned(x), out := misaligned(x * 0))
    np.testing.assert_array_equal(out, x.T + x.max(0) + x.cumsum(1))
    with pytest.raises(tw.UserError, match="'x' is not aligned"):
        kernel.reference(misaligned(x), x.copy())
