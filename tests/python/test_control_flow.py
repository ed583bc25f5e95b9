"""Run-time loops and branches, and what they carry. Plain Python and NumPy are the judge."""

import functools
import itertools
import linecache

import numpy as np
import pytest

import tilewright as tw
from support import assert_same, kernel_of

VECTOR = tw.Tensor([tw.DYNAMIC])
ROWS = tw.Tensor([tw.DYNAMIC, tw.STATIC])


def results(body, *inputs, size=8):
    """What `body(x, out)` leaves in `out` for each input, compiled and evaluated alike."""
    kernel = kernel_of(body, [VECTOR, tw.Tensor()])
    found = []
    for values in inputs:
        compiled, evaluated = np.zeros((2, size), np.int32)
        kernel(np.int32(values), compiled)
        kernel.reference(np.int32(values), evaluated)
        assert_same(compiled, evaluated)
        found.append(np.trim_zeros(compiled, "b").tolist())
    return found


@pytest.mark.parametrize("step", [1, 3, -2, None])
def test_a_loop_is_a_range(step):
    def body(x, out):
        n = 0
        for i in tw.loop(x[0], x[1], step or x[2], name="ignored", idx="too"):
            out[n] = 100 + i + 1000 * tw.is_loop_begin(i) + 10_000 * tw.is_loop_end(i)
            n += 1

    bounds = [(0, 7, 2), (5, 5, 1), (6, -1, -3), (2, 3, 5), (3, 2, -1)]
    ranges = [range(a, b, step or c) for a, b, c in bounds]
    expected = [[100 + i + 1000 * (i == r[0]) + 10_000 * (i == r[-1]) for i in r] for r in ranges]
    assert results(body, *bounds) == expected


def test_loop_unroll_takes_the_largest_factors_first():
    def body(x, out):
        n = 0
        for i, k in tw.loop_unroll(x[0], unroll_list=[2, 4]):
            assert type(k) is int
            out[n] = 10 * i + k
            n = n + 1

    assert results(body, [11], [0], [3]) == [[4, 44, 82, 101], [], [2, 21]]


def test_each_way_of_carrying_a_tensor():
    def add_to(target, term):
        target[:] = target + term

    def body(x, out):
        rebound, written, helped = (tw.zeros(1, dtype=x.dtype) for _ in range(3))
        alias, declared, number, pair = helped, tw.Tensor([1], x.dtype), 0, (rebound, 1)
        for i in tw.loop(x.shape[0]):
            term = tw.view(x, [1], [i], valid_shape=[1])
            rebound += term
            written.move(written * 2 + term)
            add_to(helped, term)
            number = number + term
            pair = (pair[0] + term * pair[1], pair[1] + 1)
            if tw.is_loop_begin(i):
                declared[:] = term
            else:
                declared[:] = tw.maximum(declared, term)
        out[:] = tw.concat([rebound, written, alias, number, pair[0], declared])

    assert results(body, [1, 5, 2], [], size=6) == [[8, 16, 8, 8, 17, 5], []]


def test_what_one_arm_sets_lasts_into_later_iterations():
    def body(x, out):
        declared = tw.Tensor([1], x.dtype)
        for i in tw.loop(x.shape[0]):
            if x[i] > 0:
                latest = x[i : i + 1]
                declared[:] = latest * 10
            out[i:] = latest + declared

    assert results(body, [3, 0, 4, -1]) == [[33, 33, 44, 44]]


def test_a_name_can_be_used_again_for_another_shape():
    def body(x, out):
        t = tw.zeros(2, 3)
        for i in tw.loop(2):
            for j in tw.loop(x[0]):
                t = tw.full([1], i + j + 1, x.dtype)
                out[i * 2 + j :] = t

    assert results(body, [2]) == [[1, 2, 2, 3]]


def test_a_cast_of_memory_that_changes_is_carried():
    def body(x, out):
        previous = tw.cast(out, tw.DT_INT64)
        for i in tw.loop(3):
            out[:] = tw.cast(previous, out.dtype) * 10 + i + 1
            previous = tw.cast(out, tw.DT_INT64)

    assert results(body, [0], size=1) == [[123]]


def test_floats_are_carried_and_merged():
    def body(x, out):
        scale, offset = 64.0, 0.5
        if x[0] > 2:
            offset = 3
        for i in tw.loop(x[0]):
            out[i:] = tw.cast(tw.ones(1, dtype=tw.DT_FP16) * scale + offset, out.dtype)
            scale *= 0.5

    assert results(body, [2], [3]) == [[64, 32], [67, 35, 19]]


def test_a_sum_can_start_smaller_than_its_terms():
    def body(x, out):
        total = tw.ones(1, dtype=x.dtype)
        for _ in tw.loop(x[0]):
            total = total + tw.arange(8)
        out[:] = total

    assert results(body, [2]) == [list(range(1, 17, 2))]


def test_a_tensor_can_be_reshaped_as_it_is_updated():
    def body(x, out):
        held = tw.arange(8)
        for _ in tw.loop(x[0]):
            held = tw.reshape(held, [2, 4]) + 1
        out[:] = held

    assert results(body, [0], [3]) == [list(range(8)), list(range(3, 11))]


def test_double_buffering():
    def body(x, out):
        a, b = tw.ones(1, dtype=x.dtype), tw.Tensor([1], x.dtype)
        for _ in tw.loop(x[0]):
            b[:] = a * 2
            a, b = b, a
        out[0:], out[1:] = a, b

    assert results(body, [3], [4]) == [[8, 4], [16, 8]]


def test_a_tensor_outlives_loops_that_never_run():
    def body(x, out):
        pair = tw.arange(7, 9)
        for i, k in tw.loop_unroll(x.shape[0], unroll_list=[4, 2]):
            tile = x[i : i + k]
        for _ in tw.loop(x[0] - 1):
            pair = tw.reshape(pair, [1, 2], inplace=True)
            out = tw.reshape(out, [2, 4], inplace=True)
        out[0:, 0:], out[1:, 0:] = tw.sum(tile, 0).unsqueeze(0), pair

    assert results(body, [1, 2, 3, 4], [3] * 6) == [[10, 0, 0, 0, 7, 8], [6, 0, 0, 0, 7, 8]]


def test_a_local_tensor_can_have_a_bounded_run_time_size():
    def body(x, out):
        out[0:] = tw.Tensor([x[0].min(4)], x.dtype) + 1

    assert results(body, [2], [9]) == [[1, 1], [1, 1, 1, 1]]


def test_variables_swap_and_outlive_the_loop():
    def body(x, out):
        a, b = 0, 1
        for i in tw.loop(x[0]):
            a, b = b, a + b
            last = tw.full([1], i, x.dtype)
        out[0], out[1], out[2:] = a, i, last

    assert results(body, [10], [1]) == [[55, 9, 9], [1]]


def test_branches_merge_in_called_functions_too():
    class Classifier:
        def classify(self, n, tensor):
            label = 7
            if n < 0:
                label, tensor = 1, -tensor
            elif (n > 3) & (n != 9):
                label = min(n, 5)
            return label, tensor

    def body(x, out):
        out[0], out[1:] = functools.partial(Classifier().classify, x[0])(x[1:2] + 1)

    assert results(body, [-2, 3], [4, 3], [9, 3], [8, 3]) == [[1, -4], [4, 4], [7, 4], [5, 4]]


def test_a_build_time_condition_skips_its_other_arm():
    def body(x, out):
        for step in itertools.count():
            if step == 1:
                continue
            if tw.SymbolicScalar(step) > 2:
                break
            out[step] = step + 1 if x.dim == 1 else tw.no_such_name

    assert results(body, [0]) == [[1, 0, 3]]


def test_a_named_flag_starts_at_zero():
    def body(x, out):
        flag = tw.SymbolicScalar(0)
        for i in tw.loop(x.shape[0]):
            if tw.cond(x[i] > 5):
                flag = tw.SymbolicScalar("flag") + 1
        if flag > 0:
            out[0] = 1

    assert results(body, [1, 9, 2], [1, 2]) == [[1], []]


def test_settings_and_reshapings_are_not_carried():
    def body(x, out):
        weights, tile, sizes = tw.arange(1, 5), 1, [1]
        tw.set_vec_tile_shapes(8)
        for i in tw.loop(2):
            tile, sizes = 4, [1, 4]
            tw.set_vec_tile_shapes(*sizes)
            for _ in tw.loop(1):
                weights = tw.reshape(weights, [1, tile], inplace=True)
            out[i * tile :] = tw.reshape(weights, [tile]) * (i + 1)
        assert (tw.get_vec_tile_shapes(), tile) == ([8], 4)

    assert results(body, [0]) == [[1, 2, 3, 4, 2, 4, 6, 8]]


def test_a_local_is_fresh_inside_a_loop_and_lasts_outside():
    def body(x, out):
        lasting = tw.Tensor([4], x.dtype)
        for i in tw.loop(x.shape[0]):
            fresh = tw.Tensor([4], x.dtype)
            fresh[i:] = x[i : i + 1]
            if x[i] > 0:
                lasting[i:] = x[i : i + 1]
            out[4:] = fresh
        out[0:] = lasting

    assert results(body, [3, -1, 5]) == [[3, 0, 5, 0, 0, 0, 5]]


def test_a_carried_tensor_keeps_its_valid_shape():
    def body(x, out):
        held = tw.full([4], 9, x.dtype)
        for i in tw.loop(0, x.shape[0], 4):
            held[:] = x[i : i + 4] + tw.sum(held, 0)
        out[0:], out[4] = held, held.valid_shape[0]

    assert results(body, [1] * 6, []) == [[149, 149, 0, 0, 2], [9, 9, 9, 9, 4]]


def test_an_unrolled_recurrence_stays_small():
    def body(x, out):
        offset = 0
        for _ in range(60):
            offset = offset + min(x[0] - offset, x[1])
        out[0] = offset

    assert results(body, [1000, 7], [100, 7]) == [[420], [100]]


def test_a_kernel_from_a_notebook_cell():
    cell = "def body(x, out):\n for i in tw.loop(2):\n  if x[i] > 0:\n   out[i] = 5\n"
    linecache.cache["<cell 1>"] = (len(cell), None, cell.splitlines(keepends=True), "<cell 1>")
    namespace = {"tw": tw}
    exec(compile(cell, "<cell 1>", "exec"), namespace)
    assert results(namespace["body"], [0, 1]) == [[0, 5]]


def test_source_that_is_not_the_functions_is_not_used():
    cell = "def body(x, out):\n    for i in tw.loop(2):\n        out[i] = {}\n"
    linecache.cache["<cell 2>"] = (0, None, cell.format(1).splitlines(keepends=True), "<cell 2>")
    namespace = {"tw": tw}
    exec(compile(cell.format(2), "<cell 2>", "exec"), namespace)
    with pytest.raises(tw.UserError, match="has not been edited"):
        results(namespace["body"], [0])


def test_lambdas_on_one_line_are_told_apart():
    nested = lambda: [n + 1 for n in (1,)], lambda: [n + 2 for n in (1,)]
    swapped = lambda: [max(min(5, 7), max(1, 6))], lambda: [max(min(5, 7), min(1, 6))]

    def body(x, out):
        for i, function in enumerate(nested + swapped):
            out[i] = function()[0]

    assert results(body, [0]) == [[2, 3, 6, 5]]


def breaks(x, out):
    for _ in tw.loop(3):
        break


def returns_from_a_branch(x, out):
    for _ in range(2):
        if x[0] > 0:
            return


def writes_through_a_chosen_name(x, out):
    a, b = +out, out + 1
    for i in tw.loop(3):
        chosen = b
        if i == 0:
            chosen = a
        chosen[:] = chosen + 1
    out[:] = a


def grows(x, out):
    held = +out
    for _ in tw.loop(3):
        held = tw.concat([held, out])


def mixes_kinds(x, out):
    held = +out
    if x[0] > 0:
        held = "text"
    out[:] = out + held


def chooses_an_argument(x, out):
    target = +out
    if x[0] > 0:
        target = out
    target[:] = out + 1


def never_ends(x, out):
    while True:
        pass


def never_stops_adding(x, out):
    for _ in itertools.count():
        x = x + 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (breaks, "`break` cannot leave a run-time loop"),
        (returns_from_a_branch, "`return` cannot leave a run-time branch"),
        (writes_through_a_chosen_name, "may have given this tensor another name"),
        (lambda x, out: tw.zeros(x[0]), "has no bound before the run"),
        (grows, r"'held' is read and then changed from INT32\[8\] to INT32\[16\]"),
        (mixes_kinds, "'held' .which is not the same kind of value in both arms"),
        (chooses_an_argument, "cannot stand for an argument"),
        (never_ends, "may never end"),
        (never_stops_adding, "more than 100000 operations"),
        (lambda x, out: [i for i in tw.loop(3)], "subject of a `for` statement"),  # noqa: C416
        (lambda x, out: x[0] > 0 and x[1] > 0, "not known until the kernel runs"),
        (lambda x, out: x[0 : x[1]], "must reduce to constants"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(tw.UserError, match=message) as raised:
        results(body, [1, 2])
    assert str(raised.value).startswith(__file__)


def tiles(x, out, step=8, read=0, **hints):
    for i in tw.loop(0, x.shape[0], step, **hints):
        out[i:] = tw.softmax(x[i + read : i + read + 8], -1)


def accumulates(x, out):
    for i in tw.loop(x.shape[0], parallel=True):
        tw.atomic_add(x[i : i + 1], [0, 0], out)


def carries(x, out):
    total = tw.zeros(1, 512)
    for i in tw.loop(x.shape[0], parallel=True):
        total = total + x[i : i + 1]
        out[i:] = total


@pytest.mark.parametrize(
    ("body", "in_place", "parallel"),
    [
        (tiles, False, True),
        (tiles, True, True),
        (functools.partial(tiles, read=1), False, True),
        (functools.partial(tiles, read=1), True, False),
        (functools.partial(tiles, step=7), False, False),
        (functools.partial(tiles, step=16, parallel=True), False, True),
        (accumulates, False, False),
        (carries, False, False),
    ],
)
def test_only_independent_iterations_run_at_once(body, in_place, parallel):
    kernel = kernel_of(body, [ROWS, ROWS])
    compiled = np.random.default_rng(0).integers(0, 5, (2, 403, 512)).astype(np.float32)
    evaluated = compiled.copy()
    assert ("in parallel" in kernel.explain(compiled[0], compiled[1 - in_place])) == parallel
    kernel(compiled[0], compiled[1 - in_place])
    kernel.reference(evaluated[0], evaluated[1 - in_place])
    np.testing.assert_allclose(compiled, evaluated, rtol=2e-6)


def test_a_loop_over_tiles_copies_nothing():
    x, out = np.zeros((2, 403, 512), np.float32)
    assert " 0 bytes of temporaries" in kernel_of(tiles, [ROWS, ROWS]).explain(x, out)
