"""The operations that move elements about, against PyTorch."""

import operator
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilewright as tw
from support import DTYPES, assert_same, awkward, check, fenced, kernel_of

torch.manual_seed(0)
X, Y = torch.randint(-9, 9, (2, 3, 5, 12)).float()
INDEX = torch.randint(3, (2, 4, 12))
ROWS = torch.tensor([4, 0, 4], dtype=torch.int32)
BYTES = torch.randint(-128, 128, (5, 12), dtype=torch.int8)
SCALE = torch.rand(5) + 0.5


def put(x, indices, values, accumulate):
    x = tw.clone(x)
    tw.index_put_(x, indices, values, accumulate)
    return x


def alternate(x, y):
    return torch.stack([x, y], -1).flatten(-2)


CASES = {
    "concat": (
        [X, Y],
        lambda x, y: tw.concat([x, y[:, 1:3], x * 2], 1),
        torch.cat([X, Y[:, 1:3], X * 2], 1),
    ),
    "permute": ([X], lambda x: x.permute([2, 0, 1]), X.permute(2, 0, 1)),
    "expand_clone": ([X[:, :1]], lambda x: x.expand_clone([3, 7, 12]), X[:, :1].expand(3, 7, 12)),
    "arange": ([X], lambda x: tw.arange(20, 3, -4), torch.arange(20, 3, -4).int()),
    "arange of floats": ([X], lambda x: tw.arange(0.5, 3, 0.3), torch.arange(0.5, 3, 0.3)),
    "tril": ([X], lambda x: x.tril(2), X.tril(2)),
    "triu_": ([X], lambda x: tw.clone(x).triu_(-1), X.triu(-1)),
    "pad": ([X], lambda x: x.pad([0, 3, 0, 1], value=2.5), F.pad(X, [0, 3, 0, 1], value=2.5)),
    "one_hot": ([ROWS], lambda i: tw.one_hot(i, 6), F.one_hot(ROWS.long(), 6)),
    "gathermask": (
        [X],
        lambda x: tw.concat([x.gathermask(m) for m in (2, 5, 7)], -1),
        torch.cat([X[..., 1::2], X[..., 2::4], X], -1),
    ),
    "interleave": ([X, Y], lambda x, y: tw.concat(tw.interleave(x, y), -1), alternate(X, Y)),
    "deinterleave": (
        [X, Y],
        lambda x, y: tw.concat(tw.deinterleave(*tw.interleave(x, y))),
        torch.cat([X, Y]),
    ),
    **{
        f"gather {d}": (
            [X, INDEX],
            lambda x, i, d=d: (x + 1).gather(d, i),
            (X + 1).gather(d, INDEX),
        )
        for d in range(3)
    },
    "gather by subscript": ([X, INDEX], lambda x, i: x[1:i], X.gather(1, INDEX)),
    "index_select": ([X, ROWS], lambda x, i: tw.index_select(x, 1, i), X[:, ROWS]),
    "index_select of rank 2": (
        [X, INDEX[0]],
        lambda x, i: tw.index_select(x, -1, i),
        X[..., INDEX[0]],
    ),
    **{
        f"scatter {d}": (
            [X, INDEX, Y],
            lambda x, i, y, d=d: x.scatter(d, i, y),
            X.scatter(d, INDEX, Y),
        )
        for d in range(3)
    },
    "scatter add": (
        [X, INDEX, Y],
        lambda x, i, y: tw.scatter(x, 1, i, y, reduce="add"),
        X.scatter_add(1, INDEX, Y),
    ),
    "scatter multiply": (
        [X, INDEX],
        lambda x, i: tw.scatter(x, 0, i, 2.0, reduce="multiply"),
        X.scatter(0, INDEX, 2.0, reduce="multiply"),
    ),
    "index_add": (
        [X, ROWS, Y[:, :3]],
        lambda x, i, y: tw.index_add_ub(x, 1, i, y, alpha=2),
        X.index_add(1, ROWS, Y[:, :3], alpha=2),
    ),
    "index_put_": (
        [X, ROWS // 2 - 1, ROWS, Y[0, :3]],
        lambda x, i, j, v: put(x, (i, j), v, True),
        X.index_put((ROWS // 2 - 1, ROWS), Y[0, :3], True),
    ),
    "axpy_": ([X, Y], lambda x, y: tw.clone(y).axpy_(x, 3.0), Y + 3 * X),
    **{f"cumsum {d}": ([X], lambda x, d=d: x.cumsum(d), X.cumsum(d)) for d in (0, -1)},
    "cumsum of integers": ([BYTES], lambda x: x.cumsum(1), BYTES.cumsum(1)),
    "cumprod": ([X], lambda x: x.cumprod(1), X.cumprod(1)),
    "argsort": ([X], lambda x: tw.argsort(x, 1), X.argsort(dim=1, stable=True).int()),
    "topk": ([X], lambda x: x.topk(5, largest=False)[0], X.topk(5, largest=False)[0]),
    "quantize": (
        [X[0] * 20, SCALE],
        lambda x, s: tw.quantize(x, s, tw.DT_INT8, -1),
        (X[0] * 20 * SCALE[:, None]).round().clamp(-128, 127).to(torch.int8),
    ),
    "dequantize": (
        [BYTES.T, SCALE],
        lambda x, s: tw.dequantize(x, s, tw.DT_FP32, -2, s),
        (BYTES.T + SCALE) * SCALE,
    ),
    "ScalarDivS": (
        [SCALE],
        lambda x: tw.pypto_impl.ScalarDivS(x, tw.Element(tw.DT_FP32, 3.0), True),
        torch.tensor(3.0) / SCALE,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_torch(name):
    inputs, formula, expected = CASES[name]
    check(formula, [x.numpy() for x in inputs], expected.numpy())


@pytest.mark.parametrize(
    ("dim", "correction", "keepdim"), [(1, 1, False), ([0, 2], 0, True), (None, 1, False)]
)
def test_var(dim, correction, keepdim):
    expected = torch.var(X + 1000, dim, correction=correction, keepdim=keepdim).numpy()
    check(
        lambda x: x.var(dim, correction, keepdim),
        [(X + 1000).numpy()],
        np.atleast_1d(expected),
        rtol=1e-5,
    )


@pytest.mark.parametrize("dtype", DTYPES[:12:2], ids=str)
def test_sorting_is_stable_and_puts_nan_last(dtype):
    x = awkward(np.random.default_rng(0), (3, 300), dtype)
    order = np.argsort(x, stable=True).astype(np.int32)
    falling = (299 - np.argsort(x[:, ::-1], stable=True)[:, ::-1]).astype(np.int32)
    check(tw.argsort, [x], order)
    check(lambda x: tw.topk(x, 20)[1], [x], falling[:, :20])


@pytest.mark.parametrize("dtype", ["f4", "f2", "i4", "u1"])
def test_sorting_lines_of_every_length(dtype):
    lines = tw.Tensor([2, tw.DYNAMIC])
    kernel = kernel_of(lambda x, order: order.move(tw.argsort(x)), [lines, lines])
    for length in [*range(1, 70), 127, 128, 129, 1000, 5003]:
        x = awkward(np.random.default_rng(length), (2, length), np.dtype(dtype))
        kernel(x, order := np.empty(x.shape, np.int32))
        np.testing.assert_array_equal(order, np.argsort(x, stable=True))


@pytest.mark.parametrize("shape", [(12, 6), (3, 4, 1, 6)])
@pytest.mark.parametrize("same_memory", [False, True])
def test_scatter_update_accumulates_over_a_loop(shape, same_memory):
    def body(cache, slots, new, cache_out):
        for i in tw.loop(0, slots.shape[0], 2):
            source = new[i : i + 2] if cache.dim == 4 else tw.reshape(new[i : i + 2], [4, 6])
            cache_out[:] = tw.scatter_update(cache, -2, slots[i : i + 2], source)

    cache, slots = np.zeros(shape, np.int8), np.int64([[7, 2], [-1, 11], [0, 5]])
    new = np.arange(1, 37, dtype=np.int8).reshape(3, 2, 1, 6)
    cache_out, expected = cache if same_memory else cache.copy(), np.zeros((12, 6), np.int8)
    expected[slots[slots >= 0]] = new[slots >= 0][:, 0]
    kernel_of(body, [tw.Tensor([tw.DYNAMIC])] * 4)(cache, slots, new, cache_out)
    assert_same(cache_out, expected.reshape(shape))


@pytest.mark.parametrize("accumulate", [False, True])
def test_index_put_skips_what_a_ragged_index_lacks(accumulate):
    def formula(x, index):
        result = tw.clone(x)
        tile = tw.view(index, [3, 3], [0, 0])
        tw.index_put_(result, (tile,), tw.full([3, 3], 9, x.dtype), accumulate)
        return result

    x, index = torch.arange(1.0, 7.0), torch.tensor([[1, 2], [-1, 3]])
    expected = x.index_put((index,), torch.tensor(9.0), accumulate)
    check(formula, [x.numpy(), index.numpy()], expected.numpy())


@pytest.mark.parametrize("dynamic", [False, True])
def test_index_put_counts_from_the_valid_end_of_a_ragged_tile(dynamic):
    def formula(x, rows, columns):
        tile = tw.view(x, [8, 16], [0, 0])
        tw.index_put_(tile, (rows, columns), tw.full([2], 99, x.dtype))
        return tile

    x, rows, columns = X[0].numpy(), np.int32([-1, -5]), np.int32([-12, -2])
    expected = x.copy()
    expected[rows, columns] = 99
    check(formula, [x, rows, columns], expected, dynamic)


@pytest.mark.parametrize("position", [-5, 4])
def test_index_put_refuses_the_padding_of_a_ragged_tile(position):
    def body(x, index):
        tile = tw.view(x, [8], [0])
        tw.index_put_(tile, (index,), tw.ones(1))
        x[:] = tile

    kernel = kernel_of(body, 2)
    for run in (kernel, kernel.reference):
        with pytest.raises(tw.UserError, match=f"index {position} is out of range .* size 4"):
            run(np.zeros(4, np.float32), np.int32([position]))


@pytest.mark.parametrize(
    "put",
    [
        lambda cache, rows, new: tw.scatter_update(
            cache.reshape([6, 1, 1, 3], inplace=True),
            -2,
            rows,
            new.reshape([2, 2, 1, 3], valid_shape=[1, 2, 1, 2]),
        ),
        lambda cache, rows, new: tw.index_put_(
            cache, (rows,), tw.view(new, [2, 2, 3], [0, 0, 0], valid_shape=[1, 2, 2])
        ),
    ],
    ids=["scatter_update", "index_put_"],
)
def test_what_ragged_rows_lack_is_not_written(put):
    rows, new = np.int32([[4, 1], [2, 3]]), X[:2, :2, :3].numpy()
    expected = np.full((6, 3), 99, np.float32)
    expected[rows[0], :2] = new[0, :, :2]
    kernel = kernel_of(put, 3)
    for run in (kernel, kernel.reference):
        run(cache := np.full_like(expected, 99), rows, new)
        assert_same(cache, expected)


def test_paged_gathers():
    cache, tokens, table = (
        X.reshape(15, 12).numpy(),
        np.int32([[5, 0, 7, 3]]),
        np.int32([[4, 0, 2, -1]]),
    )
    rows = cache[[2, 12, 7, 0]]
    check(lambda *x: tw.experimental.gather_in_ub(*x, 3, -2), [cache, tokens, table], rows)
    check(
        lambda *x: tw.experimental.gather_in_l1(*x, 3, 5, True, True),
        [cache, tokens, table],
        rows[:, :5],
    )


@pytest.mark.parametrize("position", [4, -5, 2**40])
@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("gather", lambda x, i, out: out.move(tw.gather(x, 0, i))),
        ("index_select", lambda x, i, out: out.move(tw.index_select(x, 0, i))),
        ("scatter", lambda x, i, out: tw.scatter_(x, 0, i, out)),
        ("index_add", lambda x, i, out: tw.index_add_(x, 0, i, out)),
        ("index_put_", lambda x, i, out: tw.index_put_(x, (i,), out)),
    ],
)
def test_an_index_out_of_range_is_an_error_that_names_it(name, body, position):
    kernel = kernel_of(body, 3)
    message = (
        f"{__file__}:{body.__code__.co_firstlineno}: {name}: "
        f"the index {position} is out of range for an axis of size 4"
    )
    for run in (kernel, kernel.reference):
        with pytest.raises(tw.UserError, match=re.escape(message)):
            run(fenced(np.ones(4, np.float32)), np.int64([0, position, 1]), np.ones(3, np.float32))


@pytest.mark.parametrize(
    "name",
    [
        "sort32",
        "mrgsort",
        "experimental.online_softmax",
        "distributed.all_reduce",
    ],
)
def test_what_is_not_implemented_says_so(name):
    with pytest.raises(tw.UserError, match=f"{name}: Tilewright does not implement"):
        operator.attrgetter(name)(tw)()
