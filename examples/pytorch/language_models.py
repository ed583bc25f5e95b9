"""Runs a pretrained model through the tilewright back end. It downloads the weights by name."""

import sys

import torch
import transformers

name = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
kind = transformers.AutoModelForCausalLM if "gpt" in name else transformers.AutoModelForMaskedLM
model = kind.from_pretrained(name).eval()
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
ids = tokenizer("The capital of France is", return_tensors="pt").input_ids

with torch.no_grad():
    expected = model(ids).logits
    logits = torch.compile(model, backend="tilewright", options={"log": True})(ids).logits
torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
print(f"{name}: the logits differ from eager's by at most {(logits - expected).abs().max():.1e}")
