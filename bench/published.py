"""Runs five published models, and reports the first result's time and the peak memory.

Each contender has a new process and empty caches. The weights are downloaded by name. Arguments
choose the models whose names hold one of them.
"""

import json
import resource
import subprocess
import sys
import time
import timeit

import torch
import transformers

from timing import prepare


def tokens(count: int) -> torch.Tensor:
    return torch.randint(30_000, (1, count))


MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": lambda: {"input_ids": tokens(128)},
    "HuggingFaceTB/SmolLM2-135M-Instruct": lambda: {"input_ids": tokens(128)},
    "microsoft/resnet-50": lambda: {"pixel_values": torch.randn(1, 3, 224, 224)},
    "facebook/dinov2-small": lambda: {"pixel_values": torch.randn(1, 3, 224, 224)},
    "openai/whisper-tiny": lambda: {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": tokens(8),
    },
}


def measure(name: str, backend: str) -> dict[str, float]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).eval()
    inputs = MODELS[name]()
    start = time.perf_counter()
    options = {"freeze": True} if backend == "tilewright" else None
    call = model if backend == "none" else torch.compile(model, backend=backend, options=options)
    result = call(**inputs)[0]
    first = time.perf_counter() - start
    steady = min(timeit.repeat(lambda: call(**inputs), number=1, repeat=10))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    expected = model(**inputs)[0]
    error = ((result - expected).norm() / expected.norm()).item()
    assert error < 1e-4, f"{backend} is off by {error} on {name}"
    weights = sum(one.nbytes for one in model.parameters())
    return {"first": first, "steady": steady, "peak": peak, "weights": weights}


def report(name: str) -> None:
    # The back end called "eager" compiles nothing, so its first call is PyTorch's tracing alone.
    eager, tracing, inductor, ours = (
        json.loads(subprocess.check_output([sys.executable, __file__, "--one", name, backend]))
        for backend in ("none", "eager", "inductor", "tilewright")
    )
    cells = [f"{one['steady'] * 1e3:.0f}" for one in (eager, inductor, ours)]
    cells += [f"{one['first']:.1f}" for one in (tracing, inductor, ours)]
    cells += [f"{size / 2**20:.0f}" for size in (eager["weights"], eager["peak"], ours["peak"])]
    print(f"| {name.partition('/')[2]}", *cells, sep=" | ", end=" |\n", flush=True)


if __name__ == "__main__":
    with torch.no_grad(), prepare():
        if sys.argv[1:2] == ["--one"]:
            print(json.dumps(measure(*sys.argv[2:])))
        else:
            print(
                "| Model | Eager, ms | Inductor, ms | Ours, ms "
                "| Tracing, s | Inductor's first, s | Our first, s ",
                end="",
            )
            print("| Weights, MiB | Eager's peak, MiB | Our peak, MiB |\n|---|" + "--:|" * 9)
            for model_name in MODELS:
                if any(word in model_name for word in sys.argv[1:] or [""]):
                    report(model_name)
