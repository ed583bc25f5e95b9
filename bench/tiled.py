"""Times kernels that have loops, each beside what it replaces, a long build, and scaling."""

import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F

import tilewright as tw
from timing import Call, best_medians, prepare

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from tile_kernels.flash_attention import flash_attention
from tile_kernels.paged_attention import paged_attention

ROWS = tw.Tensor([tw.DYNAMIC, tw.STATIC])


def into_new(kernel: tw.Kernel, like: torch.Tensor, *inputs: torch.Tensor) -> Call:
    def call() -> torch.Tensor:
        kernel(*inputs, out := torch.empty_like(like))
        return out

    return call


def paged(dtype: torch.dtype, group: int) -> tuple[Call, Call]:
    """Eight sequences of up to 1024 tokens, 8 heads of 128, pages of 64."""
    sequences, heads, width, page, blocks = 8, 8, 128, 64, 16
    q = torch.randn(sequences, heads * group, width).to(dtype)
    k, v = torch.randn(2, sequences * blocks, heads, page, width).to(dtype)
    table = torch.randperm(sequences * blocks).int().reshape(sequences, blocks)
    lengths = torch.randint(page * blocks // 2, page * blocks, (sequences,)).int()

    def gather_and_attend() -> torch.Tensor:
        results = []
        for query, pages, length in zip(q, table, lengths.tolist(), strict=True):
            used = pages[: -(-length // page)]
            keys, values = (
                t.index_select(0, used).transpose(0, 1).flatten(1, 2)[None, :, :length]
                for t in (k, v)
            )
            results.append(
                F.scaled_dot_product_attention(query.view(1, heads, group, width), keys, values)
            )
        return torch.cat(results).view_as(q)

    return into_new(paged_attention, q, q, k, v, table, lengths), gather_and_attend


def flash() -> tuple[Call, Call]:
    q, k, v = torch.randn(3, 8, 1024, 64)
    return into_new(flash_attention, q, q, k, v), lambda: F.scaled_dot_product_attention(
        q[None], k[None], v[None]
    )[0]


@tw.jit
def whole_softmax(x: ROWS, out: ROWS) -> None:
    out[:] = tw.softmax(x, -1)


@tw.jit
def tiled_softmax(x: ROWS, out: ROWS) -> None:
    for i in tw.loop(0, x.shape[0], 16):
        out[i:] = tw.softmax(x[i : i + 16], -1)


def softmaxes() -> tuple[Call, Call]:
    x = torch.randn(1000, 1024)
    return into_new(tiled_softmax, x, x), into_new(whole_softmax, x, x)


def scaling() -> None:
    """With size, past the caches, and with threads, on work that the arithmetic bounds."""

    @tw.jit
    def mish(x: ROWS, out: ROWS) -> None:
        out[:] = x * tw.tanh(tw.log1p(tw.exp(x)))

    @tw.jit
    def product(a: ROWS, b: ROWS, out: ROWS) -> None:
        out[:] = a @ b

    for rows in (1 << 14, 1 << 16, 1 << 18):
        x = torch.randn(rows, 1024)
        seconds = best_medians({"": into_new(whole_softmax, x, x)})[""]
        print(
            f"softmax of {x.numel() >> 20}M elements: {seconds / x.numel() * 1e9:.2f} ns for each"
        )

    def on(threads: int, call: Call) -> Call:
        return lambda: (torch.set_num_threads(threads), call())

    x, threads = torch.randn(1024, 1024), torch.get_num_threads()
    for name, call in {"mish": into_new(mish, x, x), "matmul": into_new(product, x, x, x)}.items():
        one, two = best_medians({"one": on(1, call), "two": on(2, call)}).values()
        print(f"{name}: two threads give {one / two:.2f} times one")
    torch.set_num_threads(threads)


def build_seconds(operations: int) -> float:
    steps = [lambda y, x: y * x, lambda y, x: tw.tanh(y), lambda y, x: y + 0.25, tw.maximum, tw.sub]

    @tw.jit
    def chain(x: tw.Tensor(), out: tw.Tensor()) -> None:
        y = x
        for i in range(operations):
            y = steps[i % len(steps)](y, x)
        out[:] = y

    start = time.perf_counter()
    chain(*torch.ones(2, 100, 1000))
    return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    for name, peer, make in [
        ("paged attention, FP32", "PyTorch", lambda: paged(torch.float32, 4)),
        ("paged attention, BF16", "PyTorch", lambda: paged(torch.bfloat16, 4)),
        ("paged attention, ungrouped", "PyTorch", lambda: paged(torch.float32, 1)),
        ("flash attention", "PyTorch", flash),
        ("softmax by row tiles", "straight-line", softmaxes),
    ]:
        ours, theirs = make()
        result = ours()
        torch.testing.assert_close(
            result, theirs(), rtol=0, atol=2e-2 if result.itemsize == 2 else 1e-5
        )
        times = best_medians({"ours": ours, "theirs": theirs})
        us, peers = times["ours"] * 1e6, times["theirs"] * 1e6
        print(f"{name:28}{us:9.0f} us{peer:>16}{peers:9.0f} us   ratio {peers / us:.2f}")
    short, long = build_seconds(50), build_seconds(500)
    print(f"A build of 500 operations takes {long:.2f} s, {long / short:.1f} times one of 50")


if __name__ == "__main__":
    with prepare():
        main()
        scaling()
