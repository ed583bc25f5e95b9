"""Runs a fused softmax, checks it against NumPy, and times both."""

import time
import timeit

import numpy as np

import tilewright as tw


@tw.jit
def softmax(x: tw.Tensor(), out: tw.Tensor()) -> None:
    e = tw.exp(x - tw.amax(x, dim=-1, keepdim=True))
    out[:] = e / tw.sum(e, dim=-1, keepdim=True)


def numpy_softmax(x: np.ndarray, out: np.ndarray) -> None:
    np.subtract(x, x.max(-1, keepdims=True), out=out)
    np.exp(out, out=out)
    out /= out.sum(-1, keepdims=True)


def main() -> None:
    x = np.random.default_rng(0).standard_normal((512, 1024), dtype=np.float32)
    out, expected = np.empty_like(x), np.empty_like(x)
    print(softmax.explain(x, out))

    start = time.perf_counter()
    softmax(x, out)
    first_call = time.perf_counter() - start
    numpy_softmax(x, expected)
    np.testing.assert_allclose(out, expected, rtol=2e-6)
    print(f"The result matches NumPy's. The first call took {first_call * 1e3:.0f} ms.")

    ours = min(timeit.repeat(lambda: softmax(x, out), number=10, repeat=50)) / 10
    theirs = min(timeit.repeat(lambda: numpy_softmax(x, expected), number=10, repeat=10)) / 10
    print(f"NumPy       {theirs * 1e6:8.0f} us")
    print(f"Tilewright  {ours * 1e6:8.0f} us   {theirs / ours:.1f} times as fast")
    print("\nTo time a whole pretrained model beside PyTorch, run: make demo-model")


if __name__ == "__main__":
    main()
