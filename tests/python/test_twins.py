"""Ordinary NumPy and PyTorch functions, as kernels and as themselves."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ml_dtypes import bfloat16
from torch.utils._pytree import tree_flatten

import tilewright as tw

rng = np.random.default_rng(0)
WEIGHTS = np.array([0.299, 0.587, 0.114, 0.0, 1.0, -1.0])
NOISE = torch.ones(2)
TWINS = []


def sample(spelling):
    """Such as "f4:5x6", for an array of that dtype and shape."""
    dtype, _, shape = spelling.partition(":")
    sizes = [int(size) for size in shape.split("x") if size]
    values = (
        rng.standard_normal(sizes) * 2
        if dtype[0] == "f"
        else rng.integers(0, 2 if dtype == "?" else 5, sizes)
    )
    return np.asarray(values, dtype)


def twin(*arguments, libraries=(np,)):
    def register(function):
        for library in libraries:
            TWINS.append(
                pytest.param(
                    function, arguments, library, id=f"{function.__name__}-{library.__name__}"
                )
            )
        return function

    return register


def in_pytorch(*arguments):
    return twin(*arguments, libraries=[torch])


def in_both(*arguments):
    return twin(*arguments, libraries=[np, torch])


def assert_alike(got, wanted):
    (ours, structure), (theirs, wanted_structure) = tree_flatten(got), tree_flatten(wanted)
    assert structure.num_leaves == wanted_structure.num_leaves
    for place, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        assert type(one) is type(other), place
        if torch.is_tensor(other):
            torch.testing.assert_close(
                one, other, equal_nan=True, msg=lambda text, at=place: f"{at}: {text}"
            )
        elif isinstance(other, np.ndarray | np.generic):
            close = 1e-2 if other.dtype == "f2" else 2e-5 if other.dtype.kind == "f" else 0
            np.testing.assert_allclose(one, other, close, close, err_msg=str(place), strict=True)
        else:
            assert one == other


@twin("f4:5x6")
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@twin("f4:5x6", "f4:6", "f8:6")
def layer_norm(x, gamma, beta, epsilon=1e-5):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(
        x.var(-1, keepdims=True) + epsilon
    ) * gamma + beta


@twin("f4:2x5x4", "f4:2x7x4", "f4:2x7x3")
def attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    scores = np.where(np.tril(np.ones((5, 7), bool)), scores, -np.inf)
    return softmax(scores) @ v


@twin("f8:6x6")
def heat(grid):
    for _ in range(3):
        grid[1:-1, 1:-1] += 0.1 * (grid[:-2, 1:-1] + grid[2:, 1:-1] - 2 * grid[1:-1, 1:-1])
    return np.abs(np.diff(grid, axis=0)).max()


@twin("f4:5x6", "i8:5")
def cross_entropy(logits, labels):
    shifted = logits - logits.max(1)[:, None]
    return -(shifted[np.arange(len(labels)), labels] - np.log(np.exp(shifted).sum(1))).mean()


@twin("u1:4x6")
def grey(image):
    return (image @ WEIGHTS).clip(0, 255).astype(np.uint8), image * [1, 2, 3, 4, 5, 6], np.arange(3)


@twin("f4:4x3")
def filled_row_by_row(x):
    out = np.zeros((len(x), 2), dtype=x.dtype)
    for i, row in enumerate(np.asarray(x)):
        out[i] = np.array([row.sum(), row[0]])
    out.reshape(-1)[::3] *= 2
    return out, isinstance(x, np.ndarray), np.float64(out[0, 0]), x.size


@in_both("i1:3", "u1:3", "i4:3", "f2:3", "f4:3", "f8:", "?:3", "i8:")
def promotion(i1, u1, i4, f2, f4, f8, truths, i8):
    return (
        *(
            i1 + u1,
            i1 * 2,
            i1 * 2.5,
            i4 / 2,
            i4 + f2,
            f2 * f4,
            f2 * 0.1,
            f4 * f8,
            i1 + i8,
            i1 * f8,
            u1 - 3,
        ),
        *(
            truths + truths,
            truths * 2,
            truths & (i1 > 1),
            ~truths,
            ~u1,
            i4 // 2,
            i4 % -3,
            f4 // 0.1,
            i1**2,
        ),
        *(
            2**i4,
            abs(f4) ** 0.5,
            -f2,
            i1 < 2.5,
            f4 == f8,
            u1 << 1,
            truths == truths,
            1 - f2,
            7 / (i4 + 1),
        ),
        *(
            i1.sum(),
            truths.sum(),
            f2.sum(),
            u1.prod(),
            i4.cumsum(0),
            truths.any(),
            u1.all(),
            i1.max(),
        ),
    )


@twin("i1:2x3", "f4:2x3", "?:2x3")
def numpy_s_own_promotion(small, x, truths):
    return (
        *(
            small.mean(),
            small.var(),
            np.sqrt(small),
            np.exp(truths),
            x * np.float64(2),
            small + np.int64(1),
        ),
        *(
            np.where(truths, small, 0.5),
            np.concatenate([small, x]),
            x.sum(dtype=np.float64),
            np.sign(x * np.nan),
        ),
        *(
            np.clip(small, 0.5, 2),
            np.round(x, 1),
            np.nan_to_num(x / small),
            np.fmax(x, np.nan),
            np.outer(x, small),
        ),
    )


@in_both("f4:4x5")
def defaults(x):
    return x.var(), x.std(0), x.argmax(), x.argmin(1), x.argsort(), x.sum(), x.mean(), x.T.argmax()


@in_both("f4:4x5")
def clamped_slices(x):
    return (
        x[2:100],
        x[-100:2],
        x[3:1],
        x[1:, -2:],
        x[::2, 1::3],
        x[1][2],
        x[..., 0],
        x[None, -1, None],
        x[9:].sum(0),
    )


@in_both("f4:3x4x5", "i8:2", "i8:3x1")
def index_arrays(x, i, j):
    i, j = i % 3, j % 4 - 2
    return (
        x[i],
        x[:, j],
        x[i, j],
        x[i, :, j],
        x[0, :, i],
        x[:, 1, i],
        x[..., i],
        x[i, ..., j],
        x[[0, 0]],
        x[None, i, 1:],
    )


@in_both("f4:4x5", "f4:5", "i8:3")
def writes(x, y, rows):
    row, alias, before = x[1], x, x + 0
    row += y
    alias *= 2
    x.T[0] = 7
    x[::2, 1::2] = y[:2]
    x[x > 3] = -1
    x[rows % 4, 2] = 5
    x[:-1] = x[1:] + 0
    y[1] += 1
    total = x.sum()
    kept = total
    total += 1
    first = y[0]
    first += 1
    return row, before, kept, total


@in_both("f4:2x6")
def a_reshape_of_an_argument_is_a_view(x):
    flat = x.reshape(-1)
    flat[::5] = 0
    x[1] += 1
    return flat + 0


@twin("f4:3x4", "f4:3x4")
def outputs_by_keyword(x, out):
    np.add(x, 1, out=out)
    np.multiply(out, out, out=out)
    np.copyto(x, out[::-1])
    x.sort(axis=0)


@twin("f4:3x4")
def rearranging(x):
    left, right = np.split(x, 2, axis=1)
    return (
        *(
            np.hstack([right, left]),
            np.vstack([x, x[0]]),
            np.pad(x, ((1, 0), (0, 2))),
            np.flip(x, 0),
            x[::-1, ::-3],
        ),
        *(
            np.take(x, [1, 5]),
            x.dot(x.T),
            x.flatten(),
            np.triu(x, 1),
            np.broadcast_to(x[0], (2, 4)),
            x.shape,
        ),
    )


@in_pytorch("f4:2x5x8", "f4:24x8", "f4:8")
def transformer_block(x, w, gamma):
    batch, length, width = x.shape
    # Without the division the scores are in the hundreds, and the softmax magnifies their rounding.
    h = F.layer_norm(x, (width,), gamma) / width
    q, k, v = (
        t.view(batch, length, 2, -1).transpose(1, 2) for t in F.linear(h, w).chunk(3, dim=-1)
    )
    mask = torch.ones(length, length, dtype=torch.bool, device=x.device).tril()
    scores = (q @ k.transpose(-2, -1) * q.size(-1) ** -0.5).masked_fill(~mask, float("-inf"))
    mixed = (scores.softmax(-1) @ v).transpose(1, 2).contiguous().view_as(x)
    return x + F.gelu(mixed) - F.scaled_dot_product_attention(q, k, v, is_causal=True).mean()


@in_pytorch("f2:4x8", "f2:8")
def rms_norm(x, weight):
    wide = x.to(torch.float32)
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).type_as(x)


@in_pytorch("f4:7", "f4:7", "f4:7", "f4:7")
def adam(weight, gradient, mean, square, rate=0.1):
    mean.mul_(0.9).add_(gradient, alpha=0.1)
    square.abs_().mul_(0.99).addcmul_(gradient, gradient, value=0.01)
    weight.addcdiv_(mean, square.sqrt().add_(1e-8), value=-rate)
    gradient.zero_()
    F.relu(mean, inplace=True)


@in_pytorch("f4:4x6", "i8:4x2")
def pytorch_s_own(x, index):
    best = x.max(dim=1)
    return (
        *(
            best.values,
            best.indices,
            *x.min(0, True),
            torch.max(x, -x),
            *x.topk(2),
            *x.sort(0, True),
            x.var(0, False),
        ),
        *(
            x.gather(1, index),
            x.split([1, 5], 1)[1],
            x.repeat(2, 1),
            x.flatten(),
            x.unsqueeze(0).squeeze(),
            x.flip(1),
        ),
        *(
            torch.arange(6) * x,
            torch.tensor(2.0) - x,
            torch.einsum("ij,kj->ik", x, x),
            x.narrow(1, -3, 2),
            x.norm(dim=1),
        ),
        *(
            x.new_zeros(2),
            torch.full((2,), 3),
            torch.is_tensor(x),
            x.where(x > 0, 0),
            x.sum(()),
            F.pad(x, (1, 1)),
        ),
    )


@in_pytorch("f4:4x6", "f4:4x6")
def composite_functions(x, y):
    return (
        F.rms_norm(x, [6]),
        F.cosine_similarity(x, y),
        F.batch_norm(x, y[0], y[1].abs()),
        F.binary_cross_entropy_with_logits(x, y.sigmoid()),
        F.huber_loss(x, y),
        F.kl_div(x, y.softmax(1), reduction="batchmean"),
        x.data.clamp_min(0),
        (x * 1000).to(torch.float8_e4m3fn).float(),
    )


@twin("f4:3x4", "i8:2")
def borders_and_tables(x, index):
    modes = ["edge", "reflect", "symmetric", "wrap"]
    return *(np.pad(x, [(1, 4), (2, 0)], mode) for mode in modes), np.take(np.eye(9), index, axis=0)


@twin("f4:2x2", "f4:2", "f4:3x2x1")
def vectors_along_an_axis(x, y, z):
    many = np.broadcast_to(y[:1] == y[:1], (256,))
    return np.vecdot(x, y, axis=0), np.vecdot(z, x, axis=-2), np.vecdot(many, many)


@twin("f2:2x4", "f4:2", "f4:2x4")
def accumulating_in_the_output(x, total, running):
    large = np.abs(x) + 3e4
    return np.sum(large, axis=1, out=total), np.cumsum(large, axis=1, out=running)


@twin("f8:2x2", "f4:2", "i8:3x2")
def accumulating_for_a_narrower_output(x, single, whole):
    near = x * 0 + np.array([1e8 + 1, -1e8])
    halves = near.astype("f4") * 0 + 1.5
    np.sum(halves, axis=1, out=whole[0])
    np.mean(halves, axis=1, out=whole[1])
    np.cumsum(halves[0], dtype=None, out=whole[2])
    return np.sum(near, axis=1, out=single), whole


@in_pytorch("f4:2x3")
def rarer_arguments(x):
    copied = x.to(torch.float32, False, True)
    copied += 1
    truths = torch.any(x > 1, dim=()), torch.all(x > 1, dim=[])
    return x + 0, copied, truths, tuple(x.max(np.int64(1))), torch.argsort(x, 1, True)


def test_numpy_s_bfloat16():
    x = np.array([1, 2], bfloat16)
    assert_alike(tw.jit(lambda x: x + x).reference(x), x + x)


def test_a_write_to_an_outer_array_is_undone_and_refused():
    state, momentum = np.zeros(2), [torch.ones(2)]

    def counts(x):
        state[:] += 1
        return x + state

    for function, x in [(counts, state + 1), (lambda x: x + momentum[0].mul_(2), torch.ones(2))]:
        with pytest.raises(tw.UserError, match="an array from outside the kernel"):
            tw.jit(function)(x)
    assert (state.tolist(), momentum[0].tolist()) == ([0, 0], [1, 1])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("way", ["__call__", "reference", "eager"])
@pytest.mark.parametrize(("function", "spellings", "library"), TWINS)
def test_a_kernel_does_what_its_function_does(function, spellings, library, way):
    theirs = [library.asarray(sample(one)) for one in spellings]
    ours = copy.deepcopy(theirs)
    assert_alike(getattr(tw.jit(function), way)(*ours), function(*theirs))
    assert_alike(ours, theirs)


def test_each_library_gets_its_own_build():
    @tw.jit
    def spread(x, *, other):
        return x.var() + other

    for _ in range(2):
        assert spread(np.float32([0, 2]), other=0) == 1
        assert spread(torch.tensor([0.0, 2]), other=0) == 2
        assert spread(np.float32([0, 2]), other=np.ones(())).shape == ()
        assert spread(np.float32([0, 2]), other=np.ones(1)).shape == (1,)


def test_the_language_works_on_arrays_too():
    @tw.jit
    def mixed(out: tw.Tensor(), x, rate: tw.Scalar):
        total = 0
        for i in tw.loop(len(x)):
            x[i] *= rate
            total = total + tw.exp(x[i])
        tw.assemble(total[:1], [1], x[0])
        out[:] = tw.sum(x, 1) + out
        return total.mean()

    x, out = sample("f4:3x4"), np.ones(3, "f4")
    wanted = x / 2
    total = np.exp(wanted).sum(0)
    wanted[0, 1] = total[0]
    assert_alike((mixed(out, x, 0.5), x, out), (total.mean(), wanted, wanted.sum(1) + 1))


def stale_reshape(x):
    y = x.T * 2
    flat = y.reshape(-1)
    y += 1
    return flat


def write_through_reshape(x):
    x.T.reshape(-1)[0] = 1


def write_broadcast(x):
    np.broadcast_to(x, (2, 3, 4))[0] = 1


def write_outside(x):
    WEIGHTS[:4] += x[0]


def lossy(x):
    whole = x.astype(int)
    whole += 0.5


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[x > 0], "how many elements a mask selects"),
        (lambda x: x if x.sum() > 0 else -x, "cannot decide an `if`"),
        (lambda x: float(x[0, 0]), "become a Python number"),
        (lambda x: x.nonzero(), "has no 'nonzero'"),
        (lambda x: np.fft.fft(x), "NumPy has no 'fft'"),
        (lambda x: x.reshape(4, 3, order="F"), "cannot follow these arguments"),
        (lambda x: np.sum(x, 1, np.float64), "by keyword"),
        (lambda x: x[3], "3 is out of range for an axis of size 3"),
        (lambda x: x[:0].max(), "size 0 has no greatest"),
        (lambda x: (x > 0) - (x > 1), "NumPy refuses this: numpy boolean subtract"),
        (lambda x: x.astype("i4") @ x.T.astype("i4"), "floats or INT8"),
        (lambda x: x.astype("u1") < -1, "out of range"),
        (lambda x: x + np.random.default_rng().random(4), "would draw once"),
        (lambda x: torch.randn(2), "would draw once"),
        (lambda x: torch.randn_like(torch.ones(2)), "would draw once"),
        (lambda x: NOISE.normal_(), "would draw once"),
        (lambda x: x.astype("int4"), "rules of its own for INT4"),
        (lossy, "NumPy refuses this: Cannot cast"),
        (stale_reshape, "may share its memory with one that was written"),
        (write_through_reshape, "may share its memory with another"),
        (write_broadcast, "is broadcast"),
        (write_outside, "from outside the kernel"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, message):
    x = sample("f4:3x4")
    with pytest.raises(tw.UserError, match=message):
        tw.jit(function)(given := x.copy())
    assert_alike(given, x)


def test_arrays_that_cannot_be_followed():
    add = tw.jit(lambda a, b: a + b)
    layer = torch.nn.Linear(2, 2)
    for call, message in [
        (lambda: add(np.ma.ones(2), 1), "is a MaskedArray"),
        (lambda: add(np.ones(2), torch.ones(2)), "cannot mix|refuses"),
        (lambda: add(np.ones(2), [np.ones(2)]), "give the tensor a parameter of its own"),
        (lambda: tw.jit(lambda x: layer(x))(torch.ones(2)), "could get no gradient"),
        (lambda: tw.jit(lambda x: F.dropout(x))(torch.ones(2)), "PyTorch has no 'dropout'"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            call()


def test_a_reshape_is_a_view_only_of_a_contiguous_argument():
    with pytest.raises(tw.UserError, match="must be contiguous"):
        tw.jit(a_reshape_of_an_argument_is_a_view)(sample("f4:6x2").T)
