"""The example kernels against PyTorch, at sizes that do and do not divide their tiles."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from tile_kernels.dynamic_quantisation import quantise
from tile_kernels.expert_routing import route
from tile_kernels.flash_attention import flash_attention
from tile_kernels.gated_ffn import gated_ffn
from tile_kernels.paged_attention import paged_attention
from tile_kernels.ragged_batch import mean_pool
from tile_kernels.rotary_embedding import rotary

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PRECISIONS = [(torch.float32, 2e-5), (torch.bfloat16, 2e-2)]


@pytest.fixture(autouse=True)
def _one_build(cache_dir):
    torch.manual_seed(0)
    yield
    assert len(list(cache_dir.iterdir())) == 1


def unwritten(*shape, dtype=torch.float32):
    return torch.full(shape, 77, dtype=dtype)


def test_ragged_batch():
    for lengths in ([64, 32], [1, 0, 33, 95, 7], [500] * 20):
        tokens, out = torch.randn(len(lengths), max(lengths), 40), unwritten(len(lengths), 40)
        for row, length in zip(tokens, lengths, strict=True):
            row[length:] = torch.nan
        mean_pool(tokens, torch.tensor(lengths, dtype=torch.int32), out)
        assert_close(out, tokens.nanmean(1).nan_to_num())


@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_gated_ffn(dtype, tolerance):
    weights = [(torch.randn(shape) / 12).to(dtype) for shape in [(72, 300), (72, 300), (300, 72)]]
    gate, up, down = (w.float() for w in weights)
    for tokens in (192, 1, 250):
        x, out = torch.randn(tokens, 72).to(dtype), unwritten(tokens, 72, dtype=dtype)
        gated_ffn(x, *weights, out)
        expected = (F.silu(x.float() @ gate) * (x.float() @ up)) @ down
        assert_close(out.float(), expected, rtol=tolerance, atol=tolerance)


def test_rotary_embedding():
    angles = torch.outer(torch.arange(100.0), 1e4 ** -torch.linspace(0, 1, 12)).repeat(1, 2)
    for tokens in (32, 1, 45):
        x, out = torch.randn(tokens, 3, 24), unwritten(tokens, 3, 24)
        positions = torch.randint(100, (tokens,))
        rotary(x, positions, angles.cos(), angles.sin(), out)
        turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles[positions, None, :12])
        assert_close(out, torch.cat([turned.real, turned.imag], -1))


def test_dynamic_quantisation():
    for rows in (32, 3, 55):
        x = torch.randn(rows, 100).half()
        x[1] = 0
        out, scales = unwritten(rows, 100, dtype=torch.int8), unwritten(rows, 1)
        quantise(x, out, scales)
        expected = x.float().abs().amax(-1, True).clamp(min=1e-12) / 127
        assert_close(scales, expected)
        assert torch.equal(out, (x / scales).round().to(torch.int8))


def test_expert_routing():
    router = torch.randn(16, 48) / 4
    for tokens in (128, 1, 150):
        x, weights = torch.randn(tokens, 48), unwritten(tokens, 4)
        experts, load = unwritten(tokens, 4, dtype=torch.int32), unwritten(16, dtype=torch.int32)
        route(x, router, weights, experts, load, k=4)
        best, chosen = (x @ router.T).softmax(-1).topk(4)
        assert_close(weights, best / best.sum(-1, True))
        assert experts.tolist() == chosen.tolist()
        assert load.tolist() == chosen.flatten().bincount(minlength=16).tolist()


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_flash_attention(dtype, tolerance, causal):
    for heads, queries, keys in [(2, 192, 512), (1, 1, 1), (3, 333, 333), (2, 5, 700)]:
        q, k, v = (torch.randn(heads, n, 40).to(dtype) for n in (queries, keys, keys))
        out = unwritten(*q.shape, dtype=dtype)
        flash_attention(q, k, v, out, causal)
        expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=causal)
        assert_close(out.float(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("group", [1, 4, 8])
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS)
def test_paged_attention(dtype, tolerance, group):
    for lengths in ([32, 64], [1, 17, 100, 47, 16]):
        k_pages, v_pages = torch.full((2, 40, 2, 16, 24), torch.nan, dtype=dtype)
        table = torch.randperm(40).int()[: 7 * len(lengths)].reshape(-1, 7)
        q = torch.randn(len(lengths), 2 * group, 24).to(dtype)
        expected = []
        for query, pages, length in zip(q, table, lengths, strict=True):
            k, v = torch.randn(2, 2, length, 24).to(dtype)
            for t in range(length):
                k_pages[pages[t // 16], :, t % 16], v_pages[pages[t // 16], :, t % 16] = (
                    k[:, t],
                    v[:, t],
                )
            pages[-(-length // 16) :] = -1
            grouped = query.float().reshape(2, group, 24)
            expected.append(
                F.scaled_dot_product_attention(grouped, k.float(), v.float()).flatten(0, 1)
            )
        out = unwritten(*q.shape, dtype=dtype)
        paged_attention(q, k_pages, v_pages, table, torch.tensor(lengths, dtype=torch.int32), out)
        assert_close(out.float(), torch.stack(expected), rtol=tolerance, atol=tolerance)
