"""Times whole models beside PyTorch, Inductor, ONNX Runtime and OpenVINO.

They have the published shapes, and random weights. Arguments choose the models whose names hold one
of them.
"""

from functools import partial

import torch
import transformers
from torch import nn

from comparison import Row, compare
from engines import Inputs


class Encoder(nn.Module):
    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.inner = transformers.AutoModel.from_config(config)
        if isinstance(self.inner.pooler, transformers.models.bert.modeling_bert.BertPooler):
            self.inner.pooler = None

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.inner(*inputs).last_hidden_state


class NextToken(nn.Module):
    """The logits after one token, given the keys and values of those before it."""

    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.inner = transformers.AutoModelForCausalLM.from_config(config)

    def forward(self, token: torch.Tensor, *history: torch.Tensor) -> torch.Tensor:
        pairs = [history[i : i + 2] for i in range(0, len(history), 2)]
        return self.inner(token, past_key_values=transformers.DynamicCache(pairs)).logits


def sentences(count: int, length: int) -> Inputs:
    lengths = torch.tensor([length, length * 3 // 4]).repeat(count)[:count, None]
    return torch.randint(30_000, (count, length)), (torch.arange(length) < lengths).long()


def token_and_history() -> Inputs:
    return torch.tensor([[11]]), *(torch.randn(1, 3, 128, 64) for _ in range(2 * 30))


MINILM = partial(
    Encoder,
    transformers.BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6),
)
RESNET = partial(
    Encoder,
    transformers.ResNetConfig(
        hidden_sizes=[64, 128, 256, 512], depths=[2, 2, 2, 2], layer_type="basic"
    ),
)
SMOLLM = partial(
    NextToken,
    transformers.LlamaConfig(
        hidden_size=576,
        intermediate_size=1536,
        num_attention_heads=9,
        num_key_value_heads=3,
        num_hidden_layers=30,
        vocab_size=49_152,
        tie_word_embeddings=True,
    ),
)


def minilm(count: int, length: int, dtype: torch.dtype = torch.float32) -> Row:
    per_token = 6 * 384 * (4 * 384 + 2 * 1536 + 2 * length)
    return Row(MINILM, partial(sentences, count, length), count * length * per_token, dtype)


SMOLLM_STEP = 576 * (49_152 + 30 * (2 * 576 + 2 * 192 + 3 * 1536 + 2 * 129))
MODELS = {
    "MiniLM, 16 tokens": minilm(1, 16),
    "MiniLM, 8 by 128 tokens": minilm(8, 128),
    "MiniLM, 8 by 128 tokens, BF16": minilm(8, 128, torch.bfloat16),
    "ResNet-18, one image": Row(RESNET, (1, 3, 224, 224), 1_813_561_344),
    "SmolLM2-135M, one step": Row(SMOLLM, token_and_history, SMOLLM_STEP),
    "SmolLM2-135M, one step, BF16": Row(SMOLLM, token_and_history, SMOLLM_STEP, torch.bfloat16),
}

if __name__ == "__main__":
    compare("Model", MODELS)
