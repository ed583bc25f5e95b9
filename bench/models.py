"""Times language models under eager PyTorch, Inductor and our back end, with cold caches."""

import subprocess
import sys
import time
from collections.abc import Callable

import torch
import transformers

from timing import best_medians, prepare

MODELS = {
    "GPT-2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False)),
    "DistilBERT": lambda: transformers.DistilBertForMaskedLM(transformers.DistilBertConfig()),
}
BACKENDS = ["inductor", "tilewright"]
TOKENS = 128


def call_of(model: torch.nn.Module, backend: str | None) -> Callable[[], torch.Tensor]:
    ids = torch.arange(TOKENS)[None]
    forward = torch.compile(model, backend=backend) if backend else model
    return lambda: forward(ids).logits


def first_result(name: str, backend: str) -> float:
    call = call_of(MODELS[name]().eval(), backend)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def report(name: str) -> None:
    # Each in a new process, so that it finds nothing imported, traced or built.
    first = {
        one: float(subprocess.check_output([sys.executable, __file__, name, one]))
        for one in BACKENDS
    }
    model = MODELS[name]().eval()
    calls = {backend or "eager": call_of(model, backend) for backend in [None, *BACKENDS]}
    for call in calls.values():
        torch.testing.assert_close(call(), calls["eager"](), rtol=1e-4, atol=1e-4)
    times = best_medians(calls)
    print(
        f"{name}, steady:",
        ", ".join(f"{one} {time * 1e3:.1f} ms" for one, time in times.items()),
        end="",
    )
    print(f"; ratio {min(times['eager'], times['inductor']) / times['tilewright']:.2f}")
    print(
        f"{name}, first:", ", ".join(f"{one} {time:.1f} s" for one, time in first.items()), end=""
    )
    print(f"; ours over Inductor's {first['tilewright'] / first['inductor']:.2f}", flush=True)


if __name__ == "__main__":
    with torch.no_grad(), prepare():
        if len(sys.argv) > 1:
            print(first_result(*sys.argv[1:]))
        else:
            for model_name in MODELS:
                report(model_name)
