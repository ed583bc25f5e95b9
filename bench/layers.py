"""Times the layers of common models beside PyTorch, Inductor, ONNX Runtime and OpenVINO.

Arguments choose the layers whose names hold one of them.
"""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from comparison import Row, compare


def feed_forward() -> nn.Module:
    return nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768), nn.LayerNorm(768))


class Quantised(nn.Module):
    """A linear layer with INT8 weights, and a scale for each output."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.codes = nn.Buffer(torch.randint(-127, 128, (width, depth), dtype=torch.int8))
        self.steps = nn.Buffer(torch.rand(width) * 1e-3)


class ByteWeights(Quantised):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x @ (self.codes.to(x.dtype) * self.steps[:, None]).T

    def by_hand(self) -> Callable[[torch.Tensor], torch.Tensor]:
        return lambda x: torch._weight_int8pack_mm(x, self.codes, self.steps)


class ByteWeightsAndInputs(Quantised):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        row_steps = x.abs().amax(1, keepdim=True) / 127
        codes = torch.round(x / row_steps).to(torch.int8)
        return torch._int_mm(codes, self.codes.T).float() * row_steps * self.steps


class NibbleWeights(nn.Module):
    """A linear layer with INT4 weights, and a scale for each 64 of them."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.bytes = nn.Buffer(torch.randint(256, (width, depth // 64, 32), dtype=torch.uint8))
        self.steps = nn.Buffer(torch.rand(width, depth // 64, 1) * 1e-2)

    def codes(self) -> torch.Tensor:
        return torch.stack([self.bytes & 15, self.bytes >> 4], 3).flatten(2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x @ ((self.codes().to(x.dtype) - 8) * self.steps).flatten(1).T

    def by_hand(self) -> Callable[[torch.Tensor], torch.Tensor]:
        codes = torch._convert_weight_to_int4pack_for_cpu(self.codes().flatten(1).int(), 1)
        steps_and_zeros = functional.pad(self.steps, (0, 1)).transpose(0, 1).contiguous()
        return lambda x: torch._weight_int4pack_mm_for_cpu(x, codes, 64, steps_and_zeros)


class SelfAttention(nn.Module):
    """Nine heads of 64, which share three heads of keys and values."""

    def __init__(self) -> None:
        super().__init__()
        self.inward, self.outward = nn.Linear(576, 960, bias=False), nn.Linear(576, 576, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.inward(x).view(1, -1, 15, 64).transpose(1, 2).split([9, 3, 3], 1)
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        return self.outward(mixed.transpose(1, 2).reshape(x.shape)) + x


def convolutions(*settings: tuple[int, int, int, int]) -> nn.Module:
    """Each has its inputs, outputs, side and groups, and is followed by a norm and a ReLU6."""
    layers: list[nn.Module] = []
    for inputs, outputs, side, groups in settings:
        layers += [nn.Conv2d(inputs, outputs, side, 1, side // 2, groups=groups, bias=False)]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU6()]
    return nn.Sequential(*layers)


MLP, WIDE, PIXELS = 2 * 768 * 3072, 4096 * 11008, 56 * 56
LAYERS = {
    "MLP, 16 rows": Row(feed_forward, (16, 768), 16 * MLP),
    "MLP, 256 rows": Row(feed_forward, (256, 768), 256 * MLP),
    "MLP, 256 rows, BF16": Row(feed_forward, (256, 768), 256 * MLP, torch.bfloat16),
    "INT8 weights, 1 row": Row(lambda: ByteWeights(4096, 11008), (1, 4096), WIDE, torch.bfloat16),
    "INT4 weights, 1 row": Row(lambda: NibbleWeights(4096, 11008), (1, 4096), WIDE, torch.bfloat16),
    "INT8 by INT8, 256 rows": Row(
        lambda: ByteWeightsAndInputs(2048, 2048), (256, 2048), 256 * 2048**2
    ),
    "causal attention, 1024 tokens": Row(
        SelfAttention, (1, 1024, 576), 1024 * 576 * (960 + 576 + 1024)
    ),
    "two 3 by 3 convolutions": Row(
        lambda: convolutions(*[(64, 64, 3, 1)] * 2), (1, 64, 56, 56), 2 * PIXELS * 9 * 64**2
    ),
    "separable convolution": Row(
        lambda: convolutions((24, 144, 1, 1), (144, 144, 3, 144), (144, 24, 1, 1)),
        (1, 24, 56, 56),
        PIXELS * 144 * (24 + 9 + 24),
    ),
}


if __name__ == "__main__":
    compare("Layer", LAYERS)
