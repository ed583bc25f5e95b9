"""Products and freezing under torch.compile. Eager PyTorch is the judge."""

import re
from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tilewright as tw


@pytest.fixture(autouse=True)
def _inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def frozen(model, **options):
    return torch.compile(
        model, backend="tilewright", options={"freeze": True, "log": True}, **options
    )


def norm(channels):
    layer = nn.BatchNorm2d(channels)
    for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
        tensor.uniform_(0.5, 2)
    return layer


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(40, 8 * 16), nn.Linear(4 * 16, 40)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (-1, 16)).transpose(1, 2).split([4, 2, 2], 1)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return x + self.out(mixed.transpose(1, 2).flatten(2))


class Int4Linear(nn.Module):
    def __init__(self):
        super().__init__()
        self.pairs = nn.Buffer(torch.randint(256, (700, 8, 16), dtype=torch.uint8))
        self.scales = nn.Buffer(torch.rand(700, 8, 1) / 50)

    def forward(self, x):
        nibbles = torch.stack([self.pairs & 15, self.pairs >> 4], -1).flatten(-2)
        return F.linear(x, ((nibbles.to(x.dtype) - 8) * self.scales).flatten(-2))


LAYERS = {
    "MLP": (lambda: nn.Sequential(nn.Linear(33, 70), nn.GELU(), nn.Linear(70, 9)), (2, 11, 33)),
    "convolutions": (
        lambda: nn.Sequential(
            nn.Conv2d(3, 20, 3, 2, 1),
            norm(20),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
            nn.Conv2d(20, 20, 3, padding=1, groups=20),
            nn.AvgPool2d(2),
        ),
        (2, 3, 31, 28),
    ),
    "attention": (Attention, (2, 300, 40)),
    "INT4, one row": (Int4Linear, (1, 256)),
    "INT4": (Int4Linear, (19, 256)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_kernel(name, capsys):
    make, shape = LAYERS[name]
    model, x = make().eval(), torch.randn(shape)
    torch.testing.assert_close(frozen(model)(x), model(x), check_stride=True)
    log = capsys.readouterr().err
    assert "graph: 1 fused" in log
    assert "left," not in log


@pytest.mark.parametrize("name", ["MLP", "attention"])
def test_one_build_serves_every_length(name, capsys):
    make, (batch, _, width) = LAYERS[name]
    model = make().eval()
    ours = frozen(model, dynamic=True)
    for length in (50, 3, 411):
        x = torch.randn(batch, length, width)
        torch.testing.assert_close(ours(x), model(x))
    assert capsys.readouterr().err.count("forward graph") == 1


@pytest.mark.parametrize("name", ["MLP", "INT4, one row"])
def test_bf16_is_as_close_to_fp32_as_eager_is(name):
    make, shape = LAYERS[name]
    model, x = make().eval().bfloat16(), torch.randn(shape).bfloat16()
    exact = deepcopy(model).float()(x.float())
    assert (frozen(model)(x) - exact).norm() <= 1.1 * (model(x) - exact).norm()


def test_frozen_weights_follow_what_pytorch_shows():
    make, shape = LAYERS["convolutions"]
    model, x = make().eval(), torch.randn(shape)
    ours = frozen(model)

    @torch.enable_grad()
    def take_a_fused_step():
        model(x).sum().backward()
        torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()

    for change in [
        lambda: None,
        take_a_fused_step,
        lambda: (model.train()(5 * x + 3), model.eval()),
        lambda: model[0].weight.mul_(2),
        lambda: model[1].running_var.add_(1),
        lambda: model.load_state_dict(make().state_dict()),
        lambda: model.load_state_dict(make().state_dict(), assign=True),
        lambda: (model[0].weight.data.neg_(), tw.refresh_constants()),
    ]:
        change()
        torch.testing.assert_close(ours(x), model(x))


def test_two_models_of_one_shape_keep_their_own_weights():
    models, x = [nn.Linear(30, 40) for _ in "ab"], torch.randn(9, 30)
    compiled = [*map(frozen, models)]
    for ours, model in [*zip(compiled, models, strict=True)] * 2:
        torch.testing.assert_close(ours(x), model(x))


def test_without_freezing_even_an_unseen_write_counts():
    model, x = nn.Linear(30, 40), torch.randn(9, 30)
    ours = torch.compile(model, backend="tilewright")
    for _ in range(2):
        torch.testing.assert_close(ours(x), model(x))
        model.weight.data.neg_()


def test_a_buffer_that_the_model_writes_is_not_frozen():
    class Decaying(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Buffer(torch.ones(30, 40))

        def forward(self, x):
            return x @ self.weight.mul_(0.5)

    ours, theirs, x = frozen(Decaying()), Decaying(), torch.randn(9, 30)
    for _ in range(3):
        torch.testing.assert_close(ours(x), theirs(x))


def test_a_wholly_masked_row_gives_zeros():
    q, k, v = torch.randn(3, 1, 2, 9, 8)
    mask = torch.rand(9, 9) < 0.5
    mask[4] = False
    ours = frozen(lambda *operands: F.scaled_dot_product_attention(*operands))(q, k, v, mask)
    torch.testing.assert_close(ours, F.scaled_dot_product_attention(q, k, v, mask))
    assert not ours[:, :, 4].any()


def test_training_leaves_products_to_pytorch(capsys):
    model, x = nn.Linear(30, 40), torch.randn(9, 30)
    with torch.enable_grad():
        gradients = [
            torch.autograd.grad(f(x).square().sum(), model.weight) for f in (frozen(model), model)
        ]
    torch.testing.assert_close(*gradients)
    assert re.search("left, .*addmm.*the graph is for training", capsys.readouterr().err)
