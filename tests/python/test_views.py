"""Views, valid shapes, the write forms and reshapes."""

import operator

import numpy as np
import pytest

import tilewright as tw
from support import assert_same, check, fenced, kernel_of

X = np.arange(1, 61, dtype=np.float32).reshape(6, 10)


def padded(part, shape, value=0):
    result = np.full(shape, value, part.dtype)
    result[tuple(map(slice, part.shape))] = part
    return result


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1:4],
        np.s_[:, 2:5],
        np.s_[..., -3:],
        np.s_[2],
        np.s_[:, -1],
        np.s_[-2, 1:-1],
        np.s_[:, :],
    ],
    ids=str,
)
def test_subscripts(key):
    check(lambda x: x[key] * 1, [X], X[key])


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_overhang_is_outside_the_valid_shape(dynamic):
    x = fenced(X)
    check(
        lambda x: tw.fillpad(x[4:8, 7:15] + 1, value=-1),
        [x],
        padded(X[4:, 7:] + 1, (4, 8), -1),
        dynamic,
    )
    check(lambda x: tw.amin(x[4:8, 7:15], 1)[0:2], [x], X[4:, 7], dynamic)
    check(
        lambda x: tw.fillpad(tw.sum(x[6:8, 0:4], 0), value=5), [x], np.zeros(4, np.float32), dynamic
    )


@pytest.mark.parametrize("at_end", [False, True])
def test_valid_elements_outside_the_source_are_zero(at_end):
    def body(x, place, out):
        out[:] = tw.view(x, [4, 4], [place[0], place[1]], valid_shape=[4, 4])

    kernel, canvas = kernel_of(body, 3), np.pad(X, 20)
    for row, column in [(1, 2), (4, 8), (-1, -3), (15, 0), (-9, 3), (2, 6)]:
        out = np.ones((4, 4), np.float32)
        kernel(fenced(X, at_end), np.int32([row, column]), out)
        assert_same(out, canvas[20 + row :, 20 + column :][:4, :4])
    assert "copied only where it overhangs" in kernel.explain(X, np.int32([0, 0]), out)


def test_a_valid_shape_can_widen_again():
    def formula(x):
        narrow = tw.view(x, [4, 4], [1, 1], valid_shape=[1, 2])
        return tw.view(narrow, [4, 4], [0, 0], valid_shape=[4, 4])

    check(formula, [X], X[1:5, 1:5])


def test_widening_goes_back_through_every_view_as_far_as_a_copy():
    def widened(x):
        return tw.view(x[1:4][1:3], [2], [3], valid_shape=[2])

    check(lambda x: widened(x[1:7]), [X[0]], X[0, 6:8])
    check(lambda x: widened(tw.clone(x[1:7])), [X[0]], padded(X[0, 6:7], (2,)))


@pytest.mark.parametrize(
    "same",
    [
        tw.clone,
        operator.pos,
        tw.floor,
        lambda x: tw.round(x, 1),
        lambda x: tw.cast(x, x.dtype),
        lambda x: tw.interleave(x, x)[0],
    ],
)
def test_what_an_operation_makes_of_a_view_cannot_be_widened(same):
    x = np.full(8, 7, np.int32)
    check(lambda x: tw.view(same(x[0:4]), [4], [2], valid_shape=[4]), [x], padded(x[:2], (4,)))


def test_a_fill_stops_at_the_valid_box():
    check(
        lambda x: tw.view(x[8:12].fill_(7), [4], [0], valid_shape=[4]),
        [X[0]],
        np.float32([7, 7, 0, 0]),
    )


@pytest.mark.parametrize("value", [7, tw.Element(tw.DT_INT8, 7)])
def test_full_fills_a_valid_shape_beyond_its_run_time_size(value):
    check(
        lambda n: tw.full([n[0].min(4)], value, tw.DT_FP32, valid_shape=[4]),
        [np.int32([2])],
        np.full(4, 7, np.float32),
    )


@pytest.mark.parametrize("pad", [tw.fillpad, lambda x: tw.pad(x, [0, 0])])
def test_padding_shows_nothing_outside_a_view(pad):
    check(lambda x: pad(tw.view(x[4:8], [4], [-2])), [X[0]], np.pad(X[0, 4:6], (2, 0)))


def test_expand_clone_shows_nothing_outside_a_view():
    check(lambda x: tw.expand_clone(x[0:4][2:6], [4]), [X[0]], padded(X[0, 2:4], (4,)))


def test_an_element_outside_a_view_is_zero():
    def formula(values, places):
        part = values[1:4]
        return tw.concat([tw.full([1], part[places[i]], tw.DT_INT32) for i in range(4)])

    check(formula, [np.int32([5, 6, 7, 8, 9]), np.int32([-1, 0, 2, 3])], np.int32([0, 6, 8, 0]))


def test_widening_never_shows_memory_that_was_not_written():
    def formula(x):
        # The first iteration leaves data in the memory that the second only partly writes.
        total = tw.zeros(4, 20)
        for i in tw.loop(0, 6, 4):
            written = x[i : i + 4] + 0
            written[0:, 0:] = x[i : i + 1]
            both = [tw.view(written, [4, 10], [0, 0], valid_shape=[4, 10]), tw.zeros(4, 10)]
            joined = tw.concat([written, written], 1)
            total[:] = tw.concat(both, 1) + tw.view(joined, [4, 20], [0, 0], valid_shape=[4, 20])
        return total

    check(formula, [X], padded(np.hstack([2 * X[4:], X[4:]]), (4, 20)))


def test_valid_shapes_propagate():
    def body(x):
        tile = x[4:8, 0:10]
        valid = lambda t: [int(extent) for extent in t.valid_shape]  # noqa: E731
        assert valid(tw.exp(tile) + tw.ones(4, 10)) == valid(tile + x[0:1]) == [2, 10]
        assert valid(tw.sum(tile, 0, True)) == [1, 10]
        assert valid(tile.transpose(0, 1).unsqueeze(0)) == [1, 10, 2]
        assert valid(tw.matmul(tile, x[3:9], x.dtype, b_trans=True)) == [2, 3]
        assert valid(tw.concat([tile, tile], 1)) == [2, 20]
        assert valid(tw.topk(tile, 3)[1]) == [2, 3]
        assert valid(tw.reshape(tile, [40])) == [40]
        assert valid(tw.reshape(tile, [2, -1], valid_shape=[1, 20])) == [1, 20]
        assert valid(tw.full([3], 0, x.dtype, valid_shape=[2])) == [2]

    kernel_of(body, 1).reference(X)


def test_a_view_is_a_value():
    def body(x, out):
        first = x[0:2]
        x[0:] = x[2:4] * 2
        first[:] = first + 1
        first[1, 1] = 0
        out[:] = first

    x, out = X.copy(), np.zeros((2, 10), np.float32)
    kernel_of(body, 2)(x, out)
    assert_same(x, np.vstack([X[2:4] * 2, X[2:]]))
    assert_same(out, np.where(X[:2] == 12, 0, X[:2] + 1))


def test_write_forms():
    def body(x, out):
        out[1:, 2:] = x[0:1, 0:3]
        out[3, 4:5] = x[5, 0:4]  # Only the start matters.
        out[:2, -1] = x[0:6, 0]
        out[5, 0] = 7
        tw.atomic_add(x[0:2, 0:2], [0, 2], out)

    out, expected = np.zeros((2, 6, 10), np.float32)
    kernel_of(body, 2)(X, out)
    expected[1, 2:5], expected[3, 4:8], expected[:, -1], expected[5, 0] = (
        X[0, :3],
        X[5, :4],
        X[:, 0],
        7,
    )
    expected[:2, 2:4] += X[:2, :2]
    assert_same(out, expected)


def test_reshapes():
    check(lambda x: x.transpose(0, 1).reshape([4, -1]), [X], X.T.reshape(4, 15))
    check(
        lambda x: tw.sum((x + 1).reshape([3, 2, 2, 5]), 2), [X], (X + 1).reshape(3, 2, 2, 5).sum(2)
    )
    check(lambda x: x[5:7, 0:3].reshape([6]), [X], padded(X[5, :3], 6), dynamic=True)


def test_an_in_place_reshape_is_the_same_memory():
    @tw.jit
    def body(x: tw.Tensor([tw.DYNAMIC, tw.DYNAMIC, tw.STATIC]), out: tw.Tensor()):
        rows = tw.reshape(x, [x.shape[0] * x.shape[1], x.shape[2]], inplace=True)
        for i in tw.loop(rows.shape[0]):
            rows[i:] = rows[i : i + 1] + i
        out[:] = x[1, 0]
        x[:] = rows

    x, out = X.reshape(2, 3, 10).copy(), np.zeros(10, np.float32)
    body(x, out)
    assert_same(x.reshape(6, 10), X + np.arange(6, dtype=np.float32)[:, None])
    assert_same(out, X[3] + 3)
    with pytest.raises(tw.UserError, match="'x' must be contiguous"):
        body(x.transpose(1, 0, 2), out)


def test_writes_show_through_an_in_place_reshape_of_any_tensor():
    def formula(x):
        computed = x + 1
        flat = tw.reshape(computed, [60], inplace=True)
        for i in tw.loop(2):
            flat[i * 10 :] = x[5]
        computed[:] = computed * 2
        return flat

    check(formula, [X], 2 * np.vstack([X[5], X[5], X[2:] + 1]).ravel())


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_ragged_tile_fills_an_argument_of_its_valid_shape(dynamic):
    check(lambda x: tw.view(x, [8, 16], [0, 0]) * 2, [X], X * 2, dynamic)


def test_a_tensor_with_a_second_name_takes_on_a_valid_shape():
    def formula(x):
        held = tw.ones(4, 10)
        flat = tw.reshape(held, [40], inplace=True)
        held[:] = x[4:8]
        return tw.sum(held, 0) + flat[0:10]

    check(formula, [X], X[4:].sum(0) + X[4])


def test_reinterpreting_bytes():
    check(lambda x: tw.view(x, dtype=tw.DT_INT16), [X], X.view(np.int16))
    check(lambda x: tw.view(x * 2, dtype=tw.DT_INT64), [X], (X * 2).view(np.int64))
    check(tw.pack, [X], X.view(np.uint8).ravel())
    check(lambda x: tw.unpack(tw.pack(x[1:3]), tw.DT_FP32), [X], X[1:3].ravel())
