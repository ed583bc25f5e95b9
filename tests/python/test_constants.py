"""Constant arguments: what is kept from call to call, and what has it computed again.

A write through NumPy cannot be seen, so a result that ignores one shows that a copy was kept.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tilewright as tw
from support import run_script

WEIGHTS = tw.Tensor(constant=True)


@tw.jit
def linear(x: tw.Tensor(), weights: WEIGHTS, out: tw.Tensor()):
    out[:] = x @ weights


def whole(*shape):
    return torch.randint(-4, 5, shape).float()


def product(x, weights, kernel=linear):
    out = torch.empty(x.shape[0], weights.shape[1])
    kernel(x, weights, out)
    return out


@pytest.fixture
def x():
    torch.manual_seed(0)
    return whole(20, 70)


@pytest.fixture
def weights(x):
    """They have been packed."""
    weights = whole(70, 50)
    assert torch.equal(product(x, weights), x @ weights)
    return weights


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.add_(1),
        lambda w: w[3:5].zero_(),
        lambda w: w.detach().neg_(),
        lambda w: w.set_(whole(70, 50)),
        lambda w: setattr(w, "data", whole(70, 50)),
        lambda w: linear(whole(70, 2), whole(2, 50), w),
    ],
    ids=["in place", "through a view", "detached", "set_", "new data", "by a kernel"],
)
def test_a_write_that_pytorch_shows_is_packed_again(x, weights, write):
    write(weights)
    assert torch.equal(product(x, weights), x @ weights)


@pytest.mark.parametrize("alias", [lambda w: w.numpy(), lambda w: w.data], ids=["NumPy", "data"])
def test_an_unseen_write_needs_a_refresh(x, weights, alias):
    before = x @ weights
    alias(weights)[:] += 1
    assert torch.equal(product(x, weights), before)
    tw.refresh_constants()
    assert torch.equal(product(x, weights), x @ weights)


def test_builds_share_what_is_packed(x, weights):
    before = x @ weights
    weights.numpy()[:] = 0
    assert torch.equal(product(x[:13], weights), before[:13])


def test_each_set_of_constants_stays_packed(x):
    layers = [whole(70, 50) for _ in range(3)]
    expected = [x @ weights for weights in layers]
    for _ in range(2):
        for weights, wanted in zip(layers, expected, strict=True):
            assert torch.equal(product(x, weights), wanted)
            weights.numpy()[:] = 0


def test_views_of_one_tensor_are_told_apart(x):
    both = whole(2, 70, 70)
    for weights in (both[0], both[1], both[0].T, both[0, :, :50]):
        assert torch.equal(product(x, weights), x @ weights)


@pytest.mark.parametrize("convert", [torch.Tensor.clone, lambda w: w.numpy().copy()])
def test_a_new_constant_at_a_freed_address(x, convert):
    for _ in range(20):
        values = whole(70, 50)
        assert torch.equal(product(x, convert(values)), x @ values)


def test_inference_tensors(x):
    with torch.inference_mode():
        weights = whole(70, 50)
        assert torch.equal(product(x, weights), x @ weights)
        weights += 1
        tw.refresh_constants()
        assert torch.equal(product(x, weights), x @ weights)


def test_costly_work_on_constants_is_done_once():
    @tw.jit
    def scale(x: tw.Tensor(), variance: WEIGHTS, out: tw.Tensor()):
        out[:] = x * tw.rsqrt(variance)

    x, variance, out = np.ones((64, 40), "f4"), np.full(40, 4, "f4"), np.empty((64, 40), "f4")
    for expected in (0.5, 0.5):
        scale(x, variance, out)
        assert (out == expected).all()
        variance[:] = 16
    scale.eager(x, variance, out)
    assert (out == 0.25).all()


def test_a_nest_reads_a_kept_buffer_and_keeps_a_row_of_its_own():
    @tw.jit
    def scaled_softmax(x: tw.Tensor(), variance: WEIGHTS, out: tw.Tensor()):
        e = tw.exp(x)
        out[:] = e / tw.sum(e, -1, True) * tw.rsqrt(variance)

    x, out = torch.rand(64, 256), torch.empty(64, 256)
    scaled_softmax(x, torch.full([256], 4.0), out)
    torch.testing.assert_close(out, x.softmax(-1) / 2)


def test_threads_race_to_pack(x):
    weights = whole(70, 900)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            weights.add_(1)
            for result in pool.map(product, [x] * 4, [weights] * 4):
                assert torch.equal(result, x @ weights)


def test_a_kernel_cannot_write_to_a_constant(x):
    @tw.jit
    def clear(weights: WEIGHTS):
        weights.fill_(0)

    with pytest.raises(tw.UserError, match=r"'weights'.*constant"):
        clear(x)


def test_a_constant_that_is_also_the_output_is_read_afresh():
    x, weights = whole(30, 30).numpy(), whole(30, 30).numpy()
    for _ in range(2):
        expected = x @ weights
        linear(x, weights, weights)
        np.testing.assert_array_equal(weights, expected)


def test_packed_copies_go_with_their_tensors(tmp_path):
    script = """
        import resource, numpy as np, tilewright as tw

        @tw.jit
        def linear(x: tw.Tensor(), w: tw.Tensor(constant=True), out: tw.Tensor()):
            out[:] = x @ w

        def peak():
            for _ in range(20):
                linear(x, np.ones((1024, 2048), "f4"), out)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

        x, out = np.ones((8, 1024), "f4"), np.empty((8, 2048), "f4")
        print(-peak() + peak())
    """
    assert int(run_script(tmp_path, script)) < 40  # Twenty copies would take 160 MiB.
