"""NumPy's and PyTorch's spellings, on parameters that are annotated as tensors."""

import numpy as np
import pytest
import torch

import tilewright as tw

rng = np.random.default_rng(0)

# Each takes an array of shape [n, 6], and the module whose functions have the standard's names.
NUMPY = """x.mean(1); x.mean(); x.mean(axis=(0, 1), keepdims=True); x.max(axis=1); x.min(0); x.max()
x.sum(axis=-1, keepdims=True); x.sum(); x.prod(axis=1); x.std(axis=0, ddof=1); x.var(axis=1, ddof=0)
x.argmax(axis=None).astype(np.int64); x.cumsum(axis=1); (x > 0).any(axis=1); (x > -9).all(); x.T
x.mT; x.transpose(); x[None].transpose(2, 0, 1); x.reshape(-1, 2, 3); x.reshape(-1); x.ravel()
x.flatten(); x[:, :1].squeeze(1); x.swapaxes(0, 1); x.clip(0, 1); x.copy(); x * x.ndim + x.size
x[None]; x[:, None]; x[..., None, 1:4]; x[1, None]; x[::2]; x[::-1]; x[::-2, 1::3]; x[-2:0:-1, ::-4]
x[1:100:2]; x[0, ::2]; x[[2, 0, -1]]; x[:, x.argmax(axis=1)]; x[1, 2]; (x * 9).astype(np.int8)
x.astype("float16"); (x > 0) & (x < 1); (x < 0) | (x > 1); (x < 0) ^ (x < 1); ~(x > 0); x @ x[0]
x[None] @ x.T; (x.astype(np.int32) << 2) >> 1; np.float64(2) * x; np.float32(0) < x; np.exp(x)
np.maximum(x, 0); np.where(x > 0, x, 0.0); np.sum(x, axis=1); np.var(x, axis=1); np.argmax(x)
np.sqrt(np.abs(x).astype(np.int32)); np.concatenate([x, x], axis=1); np.linalg.norm(x, axis=1)
np.add.reduce(x); xp.mean(x, axis=0); xp.max(x, axis=1, keepdims=True); xp.min(x); xp.square(x)
xp.std(x, axis=1, correction=1); xp.sum(x, axis=(0, 1)); xp.all(x > 0, axis=1); xp.any(x > 1)
xp.count_nonzero(x > 0, axis=1); xp.subtract(x, 1); xp.multiply(x, x); xp.divide(x, 2); xp.negative(x)
xp.positive(x); xp.equal(x, x); xp.not_equal(x, 0); xp.less(x, 0); xp.less_equal(x, 0)
xp.greater_equal(x, 0); xp.bitwise_invert(x > 0); xp.logical_xor(x > 0, x > 1); xp.isinf(x)
xp.floor_divide(x, 0.1); xp.logaddexp(x, -x); xp.cumulative_sum(x, axis=0); xp.cumulative_prod(x, axis=1)
xp.astype(x, np.float64); xp.sort(x, axis=0); xp.diff(x, axis=0); xp.vecdot(x, x); xp.expand_dims(x, axis=1)
xp.broadcast_to(x[:1], (3, 2, 6)); xp.squeeze(x[None], axis=0); xp.permute_dims(x, (1, 0))
xp.matrix_transpose(x); xp.moveaxis(x[None], 0, -1); xp.flip(x); xp.flip(x, axis=1); xp.roll(x, 2, axis=0)
xp.roll(x, -7); xp.repeat(x, 2, axis=1); xp.tile(x, (2, 1, 2)); xp.stack([x, -x], axis=1)
xp.concat([x, x], axis=0); xp.unstack(x, axis=1)[2]; xp.take(x, x.argmax(axis=1), axis=1)
xp.take_along_axis(x, x.argmin(axis=1, keepdims=True), axis=1); xp.zeros_like(x); xp.ones_like(x)
xp.full_like(x, 3, dtype=np.int8); x.__array_namespace__().exp(x)"""
PYTORCH = """x.mean(dim=-1, keepdim=True); x.max(dim=1).values; x.min(dim=0)[1].long(); x.std(dim=1)
x.to(torch.float16); x.half().float(); x.view(-1, 3); x.permute(1, 0); x.t(); x.clamp(min=0); x.abs()
x.flip(0); x[:1].expand(3, 6); x.chunk(2, dim=1)[1]; x.masked_fill(x > 0, 2); x * x.numel()
x.contiguous(); torch.exp(x); torch.sum(x, dim=1); torch.var(x, 1); torch.argmax(x); torch.cat([x, x], 1)
torch.where(x > 0, x, 0.0); torch.softmax(x, -1); F.softmax(x, dim=0); torch.max(x, 1)[0]"""


def each_of(table):
    return [one.strip() for line in table.splitlines() for one in line.split(";")]


def compare(text, arrays, size, way="reference"):
    formula = eval(f"lambda x, xp: {text}", globals() | {"F": torch.nn.functional})

    @tw.jit
    def kernel(x: tw.Tensor([size, 6])):
        return formula(x, tw)

    for x in arrays:
        wanted = np.atleast_1d(formula(x, np))
        # A NumPy scalar is only a number to a tensor.
        wanted = wanted.astype("f4") if text.startswith("np.float64") else wanted
        got = np.asarray((getattr(kernel, way) if way else kernel)(x))
        np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=1e-6, strict=True)


def samples():
    return [rng.standard_normal((rows, 6), np.float32) for rows in (3, 4)]


@pytest.mark.parametrize("size", [tw.STATIC, tw.DYNAMIC])
@pytest.mark.parametrize("text", each_of(NUMPY))
def test_a_numpy_spelling(text, size):
    compare(text, samples(), size)


@pytest.mark.parametrize("size", [tw.STATIC, tw.DYNAMIC])
@pytest.mark.parametrize("text", each_of(PYTORCH))
def test_a_pytorch_spelling(text, size):
    compare(text, map(torch.from_numpy, samples()), size)


def test_pytorch_traces_what_has_no_spelling_of_ours():
    compare("F.gelu(x) + torch.logsumexp(x, 1, True)", map(torch.from_numpy, samples()), tw.STATIC)
    with pytest.raises(tw.UserError, match="only for static sizes"):
        compare("F.gelu(x)", map(torch.from_numpy, samples()), tw.DYNAMIC)


@pytest.mark.parametrize("target", ["cpu", "ascendc"])
def test_steps_in_compiled_code(target):
    @tw.jit(target=target)
    def stepped(x: tw.Tensor([tw.DYNAMIC, 70]), out: tw.Tensor([tw.DYNAMIC, 70])):
        out[::-2, 1::3] = x[::2, 68::-3]
        return x[::-1] + x[:, ::-1], (x - x.sum(1, True))[::-1, ::2]

    for rows in (1, 6, 33):
        x, out = rng.integers(-9, 9, (2, rows, 70)).astype("f4")
        wanted = out.copy()
        wanted[::-2, 1::3] = x[::2, 68::-3]
        mirrored, sums = stepped(x, out)
        np.testing.assert_array_equal(out, wanted)
        np.testing.assert_array_equal(mirrored, x[::-1] + x[:, ::-1])
        np.testing.assert_array_equal(sums, (x - x.sum(1, keepdims=True))[::-1, ::2])


WRITES = """x[:] = 0; x[1:3] = 2; x[0] = 1.5; x[::2] = x[:1] * 2; x[::-1] = x + 1; x[None, 1] = x[0]
x[x > 0] = 0; x[x[:, :1].reshape(-1) > 0] = 1; x[[0, 2]] = 7; x[:, 1::4] = -1; x[0, 0] = x[1, 1]"""


@pytest.mark.parametrize("size", [tw.STATIC, tw.DYNAMIC])
@pytest.mark.parametrize("text", each_of(WRITES))
def test_a_write(text, size):
    @tw.jit
    def kernel(x: tw.Tensor([size, 6])):
        exec(text)

    for x in samples():
        kernel.reference(got := x.copy())
        exec(text)
        np.testing.assert_array_equal(got, x)


def test_steps_of_a_parallel_loop_may_write_each_other_s_gaps():
    @tw.jit
    def interleave(x: tw.Tensor(), out: tw.Tensor()):
        for i in tw.loop(2, parallel=True):
            if i == 0:
                out[0::2] = x[0::2] + 1
            else:
                out[1::2] = x[1::2] + 1

    x, out = np.ones(1 << 20, "f4"), np.zeros(1 << 20, "f4")
    assert "in parallel" not in interleave.explain(x, out)
    interleave(x, out)
    assert (out == 2).all()


def test_a_huge_step_needs_no_huge_memory():
    @tw.jit
    def first(x: tw.Tensor([tw.DYNAMIC]), out: tw.Tensor([tw.DYNAMIC])):
        out[:: 2**40] = x[:: 2**40]

    first(np.ones(4), out := np.zeros(4))
    assert out.tolist() == [1, 0, 0, 0]


def test_a_step_counts_only_the_valid_elements():
    @tw.jit
    def backwards(x: tw.Tensor(), n: tw.Scalar):
        ragged = tw.view(x, [4], [0], valid_shape=[n])
        return [tw.fillpad(one, value=-1) for one in (ragged[::-1], ragged[::-2], x[n::-2])]

    assert [one.tolist() for one in backwards(np.arange(6.0), 3)] == [
        [2, 1, 0, -1],
        [2, 0],
        [3, 1, -1],
    ]


def test_a_range_of_run_time_integers():
    @tw.jit
    def ranges(x: tw.Tensor([tw.DYNAMIC]), first: tw.Scalar):
        n = x.shape[0]
        return tw.arange(n), tw.arange(n, 0, -2, dtype=tw.DT_FP32), tw.arange(first, first + 3)

    for n in (0, 5):
        wanted = [[*range(n)], [*range(n, 0, -2)], [7, 8, 9]]
        assert [one.tolist() for one in ranges(np.ones(n), 7)] == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.cumsumm(0)", "a tensor has no 'cumsumm' in a kernel; the nearest .* 'cumsum'"),
        ("tw.arctan(x)", "tilewright has no 'arctan' .* nearest .* 'atan'"),
        ("np.nanmax(x)", "NumPy has no 'nanmax' .* nearest .* 'amax'"),
        ("torch.median(x)", "PyTorch has no 'median' .* nearest .* 'mean'"),
        ("np.sum(x, where=True)", "cannot follow these arguments: .*'where'"),
        ("x[x > 0]", "how many elements a mask selects"),
        ("x[::0]", "step cannot be 0"),
        ("tw.max(x, x)", "use `maximum`"),
        ("x.sum(dim=0, axis=1)", "two names for one argument"),
        ("x & x", "needs integers or BOOL"),
    ],
)
def test_what_is_not_supported(text, message):
    with pytest.raises(tw.UserError, match=message):
        compare(f"{text} if xp is tw else x", samples(), tw.STATIC)


def test_a_variance_by_numpy_s_keyword_says_whose_default_it_has():
    with pytest.warns(UserWarning, match="divides by n - 1 here"):
        compare("x.var(axis=1) if xp is tw else x.var(axis=1, ddof=1)", samples(), tw.STATIC)
