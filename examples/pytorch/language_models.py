"""Times a pretrained model under the tilewright back end, beside eager PyTorch.

It downloads the weights by name. Give another model's name as the argument.
"""

import sys
import time
import timeit

import torch
import transformers

name = sys.argv[1] if len(sys.argv) > 1 else "sentence-transformers/all-MiniLM-L6-v2"
model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
tokens = tokenizer("How long does the train from Lyon to Geneva take?", return_tensors="pt")
compiled = torch.compile(model, backend="tilewright", options={"freeze": True})

with torch.no_grad():
    start = time.perf_counter()
    result = compiled(**tokens)[0]
    first_call = time.perf_counter() - start
    expected = model(**tokens)[0]
    assert (result - expected).norm() < 1e-4 * expected.norm()
    print(f"{name} matches PyTorch. The first call took {first_call:.1f} s.")

    theirs = min(timeit.repeat(lambda: model(**tokens), number=1, repeat=30))
    ours = min(timeit.repeat(lambda: compiled(**tokens), number=1, repeat=30))
print(f"PyTorch     {theirs * 1e3:8.2f} ms")
print(f"Tilewright  {ours * 1e3:8.2f} ms   {theirs / ours:.1f} times as fast")
