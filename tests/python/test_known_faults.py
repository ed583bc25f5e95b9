"""Each kind of fault that other compilers have shipped. The cache's are in test_cache."""

import mmap

import numpy as np
import pytest

import tilewright as tw
from support import DTYPES, FLOATS, INTEGERS, TW, assert_same, check, fenced, kernel_of, run_script

ROWS = tw.Tensor([tw.DYNAMIC, tw.DYNAMIC])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_tail_touches_nothing_past_its_row(dtype):
    def copy_and_reduce(x, out, top):
        out[:] = tw.where(x == 0, 1, x)
        top[:] = tw.amax(x, 1)

    dynamic = kernel_of(copy_and_reduce, [ROWS, ROWS, tw.Tensor([tw.DYNAMIC])])
    static = kernel_of(copy_and_reduce, 3)
    for kernel, length in [(static, 3), (static, 66), *((dynamic, n) for n in range(2, 70))]:
        for at_end in (True, False):
            x = fenced(np.ones((5, length), dtype), at_end)
            padded = fenced(np.zeros((5, length + 3), dtype), at_end)
            top = fenced(np.zeros(5, dtype), at_end)
            kernel(x, padded[:, 3:], top)
            assert padded[:, 3:].all()
            assert top.all()
            assert not padded[:, :3].any()


@pytest.mark.parametrize("length", [3, 13])
def test_gathered_and_packed_rows_stay_within_their_tensors(length):
    rng = np.random.default_rng(0)
    x, row, column = (
        fenced(rng.integers(0, 9, s).astype("f4")) for s in [(37, length), (length,), (37, 1)]
    )
    scaled, centred = fenced(x), fenced(x)
    kernel_of(lambda x, r, c, out: out.move(x * r + c), 4)(x, row, column, scaled)
    kernel_of(lambda x, out: out.move(x - tw.amax(x, 1, True)), 2)(x, centred)
    assert_same(scaled, x * row + column)
    assert_same(centred, x - x.max(1, keepdims=True))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float16, np.float32])
def test_idle_lanes_stay_out_of_reductions(dtype, dynamic):
    x = np.arange(5, 23).astype(dtype)
    check(lambda x: tw.amin(x, 0), [x], x[:1], dynamic)
    check(lambda x: tw.sum(x * 0 + 1, 0), [x], np.array([18], dtype), dynamic)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_idle_lanes_do_not_divide(dtype):
    kernel = kernel_of(lambda a, b, out: out.move(a % b + a // b), [ROWS] * 3)
    for length in (3, 5, 7):
        a = np.arange(20, 20 + 2 * length, dtype=dtype).reshape(2, length)
        out = np.zeros_like(a)
        kernel(a, a - 17, out)
        assert_same(out, a % (a - 17) + a // (a - 17))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_nan_is_not_lost(dtype):
    x, nans = np.array([np.nan, 1]).astype(dtype), np.full(2, np.nan).astype(dtype)
    for pick, reduce in [(tw.maximum, tw.amax), (tw.minimum, tw.amin)]:
        check(lambda x, f=pick: f(x, np.nan), [x], nans)
        check(
            lambda x, f=pick: f(tw.full([2], np.nan, x.dtype), tw.full([2], 1, x.dtype)), [x], nans
        )
        check(lambda x, f=reduce: f(x, 0), [x], nans[:1])


@pytest.mark.parametrize(
    ("half", "rounded"), [(tw.DT_FP16, 0.142822265625), (tw.DT_BF16, 0.142578125)]
)
def test_narrowing_is_not_dropped(half, rounded):
    x, expected = np.full(9, 1 / 7, np.float32), np.full(9, rounded, np.float32)
    check(lambda x: tw.cast(tw.cast(x, half), tw.DT_FP32), [x], expected)
    check(lambda x: tw.cast(tw.cast(tw.full([9], 1 / 7, x.dtype), half), tw.DT_FP32), [x], expected)
    check(lambda x: tw.cast(tw.cast(x, tw.DT_INT8), tw.DT_INT32), [np.int32([260])], np.int32([4]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("base", "exponent", "power"),
    [(-0.0, 0.5, 0.0), (-2, 3, -8), (0, -1, np.inf), (-np.inf, 0.5, np.inf)],
)
def test_pow_keeps_its_special_values(base, exponent, power, dtype):
    x, y, expected = (np.full(3, value, float).astype(dtype) for value in (base, exponent, power))
    check(lambda x: x**exponent, [x], expected)
    check(tw.pow, [x, y], expected)


@pytest.mark.parametrize("annotation", [tw.Tensor(), tw.Tensor([tw.DYNAMIC])])
def test_a_long_sum_does_not_stall(annotation):
    ones, out = np.broadcast_to(np.float32(1), 2**29), np.zeros(1, np.float32)
    kernel_of(lambda x, out: out.move(tw.sum(x, 0)), [annotation, tw.Tensor()])(ones, out)
    assert out[0] == 536870912


@pytest.mark.parametrize("length", [1, 5, 100_000])
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_a_store_does_not_overtake_a_read(length, dtype):
    a, b, c = rows = np.random.default_rng(0).integers(0, 100, (3, length)).astype(dtype)
    copy = kernel_of(lambda x, out: out.move(x), 2)
    down, up, within = rows.copy(), rows.copy(), rows.copy()
    copy(down[:2], down[1:])
    copy(up[1:], up[:2])
    kernel_of(lambda x: tw.assemble(x, [1, 0], x), 1)(within)
    assert_same(down, np.stack([a, a, b]))
    assert_same(up, np.stack([b, c, c]))
    assert_same(within, np.stack([a, a, b]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_constant_keeps_its_digits(dtype):
    x = np.random.default_rng(0).standard_normal(50).astype(dtype)
    check(lambda x: x * (1 / 3), [x], x * dtype.type(1 / 3))
    for special in (np.nan, -np.inf, -0.0, 1e-40, 5e-324, 1e4):
        check(
            lambda x, c=special: tw.where(x > 0, x, c), [x], np.where(x > 0, x, dtype.type(special))
        )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_an_integer_constant_keeps_its_digits(dtype):
    limits = np.iinfo(dtype)
    pick = lambda c: tw.where(c, tw.Element(TW[dtype], limits.min), limits.max)  # noqa: E731
    check(pick, [np.array([True, False])], np.array([limits.min, limits.max], dtype))


def test_subnormals_are_not_flushed():
    x = np.full(9, 1e-38, np.float32)
    check(tw.log, [x], np.full(9, -87.49823, np.float32), rtol=2e-7)
    check(lambda x: x / 1024 + x / 3, [x * 1024], x + x * 1024 / np.float32(3))
    assert x[0] / 2 > 0  # Loading a kernel has not changed the process's own mode.


def test_a_recomputed_product_cancels_exactly():
    x = np.random.default_rng(0).standard_normal((9, 100)).astype(np.float32)
    check(lambda x: tw.amax(x * 0.7 - tw.amax(x * 0.7, 1, True), 1), [x], np.zeros(9, np.float32))


def test_only_a_written_product_fuses_into_a_sum():
    x = np.float32([3e38, 1e-45, 1.1])
    with np.errstate(over="ignore"):
        check(lambda x: x / 0.5 - x, [x], x / np.float32(0.5) - x)
        check(lambda x, y: x**2 - y, [x[1:], x[1:] ** 2], np.zeros(2, np.float32))


def test_an_index_has_64_bits():
    size = 2**31 + 77
    x = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS), np.int8)
    top, count = np.zeros(1, np.int8), np.zeros(1, np.int64)

    def store_last_and_scan(x, top, count):
        tw.assemble(tw.full([1], 42, x.dtype), [x.shape[0] - 1], x)
        top[:] = tw.amax(x, 0)
        count[:] = count + x.shape[0]

    for annotation in (tw.Tensor(), tw.Tensor([tw.DYNAMIC])):
        x[-1] = count[0] = 0
        kernel_of(store_last_and_scan, [annotation, tw.Tensor(), tw.Tensor()])(x, top, count)
        assert (x[-1], top[0], count[0]) == (42, 42, size)
    with pytest.raises(tw.UserError, match="too long for INT32"):
        kernel_of(lambda x, out: out.move(tw.argmax(x)), 2)(x, np.zeros(1, np.int32))


@pytest.mark.parametrize("target", ["cpu", "cuda", "ascendc"])
def test_no_numbered_name_in_emitted_code_hides_a_type(target, gpu):
    def many_loops(x, trips):
        for step in range(18):
            for _ in tw.loop(trips[0]):
                x[:] = tw.cast(tw.cast(tw.cast(x, tw.DT_INT16), tw.DT_INT8), x.dtype) + step % 3

    kernel = kernel_of(many_loops, 2, target=target)
    x, trips = np.zeros(40, np.int32), np.int32([2])
    gpu.run(kernel, x, trips) if target == "cuda" else kernel(x, trips)
    assert (x == 36).all()


FORKING = """
    import os, signal
    {imports}

    def parallel_kernel():
        import numpy as np
        import tilewright as tw

        @tw.jit
        def double(x: tw.Tensor(), out: tw.Tensor()):
            out[:] = x + x

        x, out = np.ones((2, 1 << 20), np.float32)
        double(x, out)
        return out.min() == out.max() == 2

    {in_parent}
    if os.fork() == 0:
        signal.alarm(30)
        os._exit(0 if parallel_kernel() else 1)
    print(os.wait()[1])
"""


@pytest.mark.parametrize(
    ("imports", "in_parent"),
    [
        ("import tilewright, torch", "assert parallel_kernel()"),
        ("import torch, tilewright", "torch.ones(1 << 22).exp()"),
        ("import torch", "torch.ones(1 << 22).exp()"),
    ],
)
def test_a_forked_child_finishes(imports, in_parent, tmp_path):
    source = FORKING.format(imports=imports, in_parent=in_parent)
    assert run_script(tmp_path, source, OMP_NUM_THREADS="2") == "0\n"


def test_bits_do_not_depend_on_threads_or_addresses(tmp_path):
    source = """
        import hashlib, os
        import numpy as np
        import tilewright as tw
        from tilewright import Tensor as T

        @tw.jit
        def sums(x: T, rows: T, columns: T, flat: T, total: T):
            rows[:] = tw.sum(tw.softmax(x, 1) * x, 1)
            columns[:] = tw.sum(x, 0)
            total[:] = tw.sum(tw.sin(flat), 0)

        shift = int(os.environ["OMP_NUM_THREADS"])
        flat = np.zeros(3_000_010, np.float32)[shift:][:3_000_000]
        flat[:] = np.random.default_rng(0).standard_normal(flat.size)
        rows, columns, total = (np.zeros(n, np.float32) for n in (3000, 1000, 1))
        sums(flat.reshape(3000, 1000), rows, columns, flat, total)
        print(hashlib.sha256(np.concatenate([rows, columns, total])).hexdigest())
    """
    assert len({run_script(tmp_path, source, OMP_NUM_THREADS=n) for n in "127"}) == 1


def test_equal_scatters_each_happen():
    def body(index, x, twice, other):
        tw.scatter_(twice, 0, index, x, reduce="add")
        tw.scatter_(twice, 0, index, x, reduce="add")
        tw.scatter_(other, 0, index, x, reduce="add")

    twice, other = np.ones((2, 6), np.int32)
    kernel_of(body, 4)(np.int32([5, 0, 5]), np.int32([1, 2, 3]), twice, other)
    assert (twice.tolist(), other.tolist()) == ([5, 1, 1, 1, 1, 9], [3, 1, 1, 1, 1, 5])


@pytest.mark.parametrize("way", ["__call__", "reference", "eager"])
def test_a_dynamic_size_whose_bytes_would_wrap(way):
    def body(x, out):
        cube = tw.Tensor([x.shape[0]] * 3, x.dtype)
        cube[0:, 0:, 0:] = out
        out[:] = cube[0:1, 0:1, 0:4]

    call = getattr(kernel_of(body, [tw.Tensor([tw.DYNAMIC]), tw.Tensor()]), way)
    with pytest.raises(tw.UserError, match=r"too many elements to address.* is 2097152"):
        call(np.broadcast_to(np.float32(0), 2**21), np.ones((1, 1, 4), np.float32))


def _softmaxes(n, x):
    return tw.softmax(x, -1)


def _shifted(n, x):
    return tw.view(x, x.shape, [n[0], 0])


@pytest.mark.parametrize("step", [_softmaxes, _shifted])
def test_a_long_chain_gives_code_in_proportion_and_the_right_values(step):
    def chain(times):
        def body(n, x, out):
            for _ in range(times):
                x = step(n, x)
            out[0:, 0:] = x

        return kernel_of(body, 3)

    x = np.random.default_rng(0).standard_normal((64, 16), np.float32)
    arguments = np.int32([1]), x, np.zeros_like(x)
    assert len(chain(200).source(*arguments)) < 13 * len(chain(20).source(*arguments))
    chain(20)(*arguments)
    for _ in range(20):
        x = np.exp(x) / np.exp(x).sum(-1, keepdims=True) if step is _softmaxes else x[1:]
    np.testing.assert_allclose(arguments[2][: len(x)], x, rtol=1e-5)
    assert not arguments[2][len(x) :].any()
