"""Times the layers of common models beside PyTorch, Inductor, ONNX Runtime and OpenVINO.

Arguments choose the layers whose names hold one of them.
"""

import copy
import statistics
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

from engines import contenders
from limits import fma_rate, seconds_to_read
from timing import best_medians, prepare

OURS = "Tilewright"
COLUMNS = ["PyTorch", "Inductor", "ONNX Runtime", "OpenVINO", OURS]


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


class Layer(NamedTuple):
    make: Callable[[], nn.Module]
    shape: tuple[int, ...]
    multiply_adds: int
    dtype: torch.dtype = torch.float32


MLP, WIDE, PIXELS = 2 * 768 * 3072, 4096 * 11008, 56 * 56
LAYERS = {
    "MLP, 16 rows": Layer(feed_forward, (16, 768), 16 * MLP),
    "MLP, 256 rows": Layer(feed_forward, (256, 768), 256 * MLP),
    "MLP, 256 rows, BF16": Layer(feed_forward, (256, 768), 256 * MLP, torch.bfloat16),
    "INT8 weights, 1 row": Layer(lambda: ByteWeights(4096, 11008), (1, 4096), WIDE, torch.bfloat16),
    "INT4 weights, 1 row": Layer(
        lambda: NibbleWeights(4096, 11008), (1, 4096), WIDE, torch.bfloat16
    ),
    "INT8 by INT8, 256 rows": Layer(
        lambda: ByteWeightsAndInputs(2048, 2048), (256, 2048), 256 * 2048**2
    ),
    "causal attention, 1024 tokens": Layer(
        SelfAttention, (1, 1024, 576), 1024 * 576 * (960 + 576 + 1024)
    ),
    "two 3 by 3 convolutions": Layer(
        lambda: convolutions(*[(64, 64, 3, 1)] * 2), (1, 64, 56, 56), 2 * PIXELS * 9 * 64**2
    ),
    "separable convolution": Layer(
        lambda: convolutions((24, 144, 1, 1), (144, 144, 3, 144), (144, 24, 1, 1)),
        (1, 24, 56, 56),
        PIXELS * 144 * (24 + 9 + 24),
    ),
}


def report(name: str, layer: Layer) -> float:
    torch.manual_seed(0)
    torch.compiler.reset()
    module, x = layer.make().eval().to(layer.dtype), torch.randn(layer.shape, dtype=layer.dtype)
    exact = copy.deepcopy(module).float()(x.float())

    def error_of(result: Any) -> float:
        return ((torch.as_tensor(result) - exact).norm() / exact.norm()).item()

    allowed = 2 * error_of(module(x)) + 1e-4
    calls = {who: call for who, call in contenders(module, x).items() if error_of(call()) < allowed}
    assert OURS in calls, f"our result for {name} is wrong"
    seconds = best_medians(calls, pause=0.1)
    size = x.nbytes + sum(weights.nbytes for weights in module.state_dict().values())
    limit = max(layer.multiply_adds / fma_rate("cpu"), seconds_to_read(size))
    ratio = min(time for who, time in seconds.items() if who != OURS) / seconds[OURS]
    times = [f"{seconds[who] * 1e3:.2f}" if who in seconds else "" for who in COLUMNS]
    print(f"| {name}", *times, f"{ratio:.2f}", f"{limit / seconds[OURS]:.0%} |", sep=" | ")
    return ratio


def main() -> None:
    print(f"The machine does {fma_rate('cpu') / 1e9:.0f} billion multiply-adds a second.\n")
    print("| Layer, in milliseconds", *COLUMNS, "Ratio", "Of the limit |", sep=" | ")
    print("|---|" + "--:|" * (len(COLUMNS) + 2))
    chosen = [name for name in LAYERS if any(word in name for word in sys.argv[1:] or [""])]
    ratios = [report(name, LAYERS[name]) for name in chosen]
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    with torch.no_grad(), prepare():
        main()
