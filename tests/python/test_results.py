"""What a kernel returns, and the numbers that it takes at run time."""

import collections
import math
import types
import warnings

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16

import tilewright as tw
from support import DTYPES, assert_same

ROWS = tw.Tensor([tw.DYNAMIC, ...], tw.DT_FP32)
N = tw.frontend.dynamic("n")
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def every_way(kernel):
    return [kernel, kernel.reference, kernel.eager]


@tw.jit
def copy(x: tw.Tensor()):
    return x


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_result_has_the_dtype_and_the_library_of_the_argument(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    result = copy.reference(x)
    assert_same(result, x)
    assert result.flags.owndata
    tensor = (
        torch.from_numpy(x.view("i2")).view(torch.bfloat16)
        if dtype == bfloat16
        else torch.from_numpy(x)
    )
    result = copy.reference(tensor)
    assert result.dtype == tensor.dtype
    assert result.view(torch.uint8).tolist() == tensor.view(torch.uint8).tolist()


def test_a_result_is_an_ordinary_tensor_of_its_own():
    x = torch.ones(3, 2).T
    first, second = copy(x), copy(x)
    first += 1
    assert first.is_contiguous()
    assert (second == 1).all()
    assert first.resize_(100).shape == (100,)


def test_a_result_of_another_library_is_handed_to_it():
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **options):
            return self.array.__dlpack__(**options)

        def __array_namespace__(self):
            return types.SimpleNamespace(asarray=Foreign)

    result = copy(Foreign(x := normal(3)))
    assert type(result) is Foreign
    assert_same(result.array, x)


def test_the_structure_is_kept():
    pair = collections.namedtuple("Pair", "low high")

    @tw.jit
    def several(x: ROWS):
        n = x.shape[0]
        return (
            {"both": pair(x.min(0), x.max(0)), "list": [x + 1, None, "text", 3]},
            n * 2,
            n > 4,
            n / 2.0,
        )

    for run in every_way(several):
        for rows in (3, 5):
            named, *numbers = run(x := normal(rows, 2))
            assert numbers == [rows * 2, rows > 4, rows / 2]
            assert [*map(type, numbers)] == [int, bool, float]
            assert_same(named["both"].high, x.max(0))
            assert_same(named["list"][0], x + 1)
            assert named["list"][1:] == [None, "text", 3]


def test_a_result_s_shape_follows_from_the_sizes():
    @tw.jit
    def shapes(x: ROWS, y: ROWS):
        return tw.concat([x, y, x]), x[2:6], (x + y)[::2]

    for run in every_way(shapes):
        for rows in (0, 1, 4, 9):
            x, y = normal(2, rows, 3)
            for got, wanted in zip(
                run(x, y), [np.vstack([x, y, x]), x[2:6], (x + y)[::2]], strict=True
            ):
                assert_same(got, wanted)
        with pytest.raises(tw.UserError, match="do not broadcast"):
            run(normal(2, 3), np.broadcast_to(np.float32(0), (2**50 if run is shapes else 3, 3)))


def test_a_kernel_can_both_write_and_return():
    @tw.jit
    def exchange(x: tw.Tensor(), y: tw.Tensor()):
        old = x.clone()
        x[:] = y
        return old, x

    for run in every_way(exchange):
        old, new = run(x := np.zeros(3), np.ones(3))
        assert (old.tolist(), new.tolist(), x.tolist()) == ([0] * 3, [1] * 3, [1] * 3)


def test_run_time_control_flow_may_choose_the_result():
    @tw.jit
    def choose(x: ROWS, steps: tw.Scalar):
        if steps < 0:
            return -x
        for _ in tw.loop(steps):
            x = x * 2
        return x

    x = normal(3, 2)
    for steps, wanted in [(-1, -x), (0, x), (3, x * 8)]:
        assert_same(choose(x, steps), wanted)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda x: x.view([4], [0], valid_shape=[x[0]]),
            "valid shape .* may depend only on the sizes",
        ),
        (lambda x: object(), "it returns a object"),
    ],
)
def test_what_cannot_be_returned(body, message):
    @tw.jit
    def kernel(x: tw.Tensor()):
        return body(x)

    with pytest.raises(tw.UserError, match=message):
        kernel(np.arange(4))


def test_the_ascendc_target_returns_results_and_keeps_its_report():
    @tw.jit(target="ascendc")
    def scaled(x: ROWS, factor: tw.Scalar):
        return x * factor, x.sum(1) * x.shape[0] ** -0.5

    assert scaled.report is None
    product, sums = scaled(x := normal(5, 40), 0.3)
    np.testing.assert_allclose(product, x * 0.3, rtol=1e-6)
    np.testing.assert_allclose(sums, x.sum(1) * 5**-0.5, atol=1e-5)
    assert scaled.report.findings == []


def test_a_saved_kernel_returns_its_results(tmp_path):
    table = np.float32([1, 2, 3])

    @tw.jit
    def weigh(x: ROWS, factor: tw.Scalar):
        return {"rows": np.multiply(x, table) * factor, "count": x.shape[0]}

    tw.save(weigh, tmp_path / "weigh.so", normal(2, 3), 1.0)
    results = tw.load(tmp_path / "weigh.so")(x := normal(7, 3), 2.0)
    assert_same(results["rows"], x * table * 2)
    assert results["count"] == 7


def test_an_annotated_result_is_the_name_that_is_returned():
    @tw.frontend.jit
    def tiled(
        x: tw.Tensor([N, 4], tw.DT_FP32),
    ) -> (tw.Tensor([N, 4], tw.DT_FP32), tw.Tensor([N], tw.DT_FP32)):
        doubled = tw.Tensor([N, 4], tw.DT_FP32)
        for i in tw.loop(0, N, 2):
            tw.assemble(x[i : i + 2] * 2, [i, 0], doubled)
        sums[:] = x.sum(1)  # noqa: F823
        sums = (sums + 1).unsqueeze(1)
        sums[0:1] = 0
        return doubled, sums

    for run in every_way(tiled):
        for rows in (1, 5):
            doubled, sums = run(x := np.arange(rows * 4, dtype="f4").reshape(rows, 4))
            assert_same(doubled, x * 2)
            assert sums.tolist() == [0, *(x.sum(1)[1:] + 1)]
    assert "writes: result0" in tiled.explain(x)


def test_any_other_expression_is_copied_to_an_annotated_result():
    @tw.jit
    def total(x: ROWS) -> tw.Tensor([1, 1], tw.DT_FP32):
        return x.sum()

    assert total(np.ones((3, 2), "f4")).tolist() == [[6]]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (tw.Tensor([N], tw.DT_FP32), "the result's size 'n' is not that of any argument"),
        ([tw.Tensor([3], tw.DT_FP32)] * 2, "has 2 results, but it returns 1"),
        (tw.Tensor([4], tw.DT_FP32), "cannot store shape"),
        (tw.Tensor([], tw.DT_FP16), "its annotation has FP16, but it returns FP32"),
    ],
)
def test_a_result_must_suit_its_annotation(annotation, message):
    @tw.jit
    def kernel(x: tw.Tensor()) -> annotation:
        y = x + 1
        return y  # noqa: RET504

    with pytest.raises(tw.UserError, match=message):
        kernel(normal(3))


def test_a_scalar_is_passed_with_no_new_build():
    builds = []

    @tw.jit
    def step(
        x: tw.Tensor(),
        rate: tw.Scalar,
        out: tw.Tensor(),
        shift: tw.Scalar = 0,
        *,
        flip: tw.Scalar = False,
    ):
        builds.append(None)
        y = x * (1 - rate) + shift
        if flip:
            y = -y
        out[:] = y if rate < 1 else y * math.sqrt(rate)

    x, out = normal(2, 9)
    for rate, shift, flip in [
        (0.5, 0, False),
        (np.float32(0.25), np.int8(-3), True),
        (4.0, 2**40, np.True_),
    ]:
        for run in (step, step.reference):
            run(x, rate, out, shift, flip=flip)
            wanted = (
                (x * np.float32(1 - rate) + np.float32(shift))
                * (-1 if flip else 1)
                * max(rate, 1) ** 0.5
            )
            np.testing.assert_allclose(out, wanted, rtol=1e-6)
    assert len(builds) == 1
    step.eager(x, 4.0, out)
    np.testing.assert_allclose(out, x * -6, rtol=1e-6)
    for wrong, message in [
        ("1", "must be a number, but it is a str"),
        (x, "ndarray"),
        (2**63, "does not fit in 64 bits"),
    ]:
        with pytest.raises(tw.UserError, match=f"'rate' .*{message}"):
            step(x, wrong, out)


FLOATS_OF_SIZES = [
    lambda n: n * 0.5,
    lambda n: 1.5 - n,
    lambda n: n**-1,
    lambda n: 0.5**n,
    lambda n: n**2 + 0.5,
    lambda n: 1 / math.sqrt(n),
    lambda n: math.log(n) + math.hypot(n, 2),
    lambda n: float(n) / 3,
    lambda n: max(n, 4.5),
    lambda n: math.ceil(n / 2.0) + int(n * 0.3),
    lambda n: np.exp(-n * 0.1),
    lambda n: 2.0 if n * 0.5 > 2 else 3.0,
]


@pytest.mark.parametrize("formula", FLOATS_OF_SIZES)
def test_a_float_can_be_made_of_a_dynamic_size(formula):
    @tw.jit
    def scale(x: tw.Tensor([tw.DYNAMIC])):
        return x * formula(x.shape[0])

    for run in (scale.reference, scale.eager):
        for n in (3, 7):
            np.testing.assert_allclose(run(np.ones(n)), formula(n), rtol=1e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda i: (np.ones(2), i / 2),
            "10 values of 'factor'. For one build, annotate it as Scalar",
        ),
        (
            lambda i: (np.ones((2, i)), 1.0),
            "10 sizes of axis 1 of 'x'. For one build, annotate that axis as DYNAMIC",
        ),
        (
            lambda i: (np.ones(2), 1.0, lambda: i),
            "10 values of 'hook'. For one build, pass the same object",
        ),
    ],
)
def test_many_builds_give_one_warning_that_names_the_cause(call, message):
    @tw.jit
    def scale(x: tw.Tensor(), factor, hook=None):
        return x * factor

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for i in range(25):
            scale.reference(*call(i))
            assert len(caught) == (i >= 9)
    assert message in str(caught[0].message)


def test_an_annotation_does_not_change_what_the_names_mean():
    vector = tw.Tensor([2], tw.DT_FP32)

    @tw.jit
    def kernel(x: vector) -> (vector, vector, vector):
        a, b = tw.Tensor([2], tw.DT_FP32), tw.Tensor([2], tw.DT_FP32)
        a[0] = 5.0
        a, b = b, a
        c = x + 1
        for _ in tw.loop(2):
            c = c + 1
            residual = c
            c = c * 2
            c = c + residual
        return a, b, c

    for run in every_way(kernel):
        assert np.array(run(np.ones(2, "f4"))).tolist() == [[0, 0], [5, 0], [30, 30]]


def test_a_scalar_int_divides_as_in_python():
    def quotients(x, n: tw.Scalar):
        later = abs(n) / 2, max(n, -9) // 2, int(n * 1.5) / 2
        return x * (1 / n), x * np.sqrt(n * n), n / 2, n // 2, (n + 1) % 4, 7 // n, 7 % n, *later

    for n in (3, -3, -6):
        got, wanted = (f(np.ones(1), n) for f in (tw.jit(quotients).reference, quotients))
        assert got == wanted
