"""Saves a sentence embedder as minilm.so and minilm.h, in the current folder, for embed.cpp.

It downloads the weights by name. Give another model's name or folder as the argument.
"""

import sys

import torch
import transformers

import tilewright as tw


class Embedder(torch.nn.Module):
    """Gives each sentence one vector of unit length: the mean over its tokens."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(name)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(self.encoder(tokens).last_hidden_state.mean(1))


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
    any_size = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        Embedder(name).eval(),
        (torch.zeros(2, 9, dtype=torch.int64),),
        dynamic_shapes=[{0: any_size, 1: any_size}],
    )
    tw.save(program, "minilm.so")
