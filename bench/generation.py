"""Times greedy `generate` on SmolLM2-135M with a growing cache, beside eager PyTorch.

The weights are downloaded by name.
"""

import timeit

import torch
import transformers
from torch import nn

from timing import prepare

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 64


class ByteLinear(nn.Module):
    """A linear layer with no bias, rounded to INT8 weights with a scale for each output."""

    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        self.steps = nn.Buffer(weight.abs().amax(1) / 127)
        self.codes = nn.Buffer((weight / self.steps[:, None]).round().to(torch.int8))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch._weight_int8pack_mm(x.flatten(0, -2), self.codes, self.steps).unflatten(
            0, x.shape[:-1]
        )


def load(weights: str) -> nn.Module:
    dtype = torch.float32 if weights == "FP32" else torch.bfloat16
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=dtype).eval()
    for name, layer in [*model.named_modules()]:
        if weights == "INT8" and isinstance(layer, nn.Linear):
            model.set_submodule(name, ByteLinear(layer.weight))
    return model


def report(weights: str) -> None:
    torch.compiler.reset()
    model = load(weights)
    prompt = transformers.AutoTokenizer.from_pretrained(NAME)(
        "The first compilers were", return_tensors="pt"
    )

    def generate() -> torch.Tensor:
        return model.generate(
            **prompt, min_new_tokens=TOKENS, max_new_tokens=TOKENS, do_sample=False
        )

    def tokens_a_second() -> float:
        return TOKENS / min(timeit.repeat(generate, number=1, repeat=3))

    expected, eager = generate(), tokens_a_second()
    model.forward = torch.compile(model.forward, backend="tilewright", options={"freeze": True})
    # In 16 bits, a different rounding soon picks a different token.
    assert torch.equal(generate(), expected) or weights != "FP32"
    with torch.compiler.set_stance("fail_on_recompile"):
        ours = tokens_a_second()
    print(f"| {weights} | {eager:.0f} | {ours:.0f} | {ours / eager:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Weights | Eager, tokens a second | Ours | Ratio |\n|---|--:|--:|--:|")
    with torch.no_grad(), prepare():
        for kind in ("FP32", "BF16", "INT8"):
            report(kind)
