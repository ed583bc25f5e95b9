"""Runs a fused softmax, checks it against NumPy, and times both."""

import time
import timeit

import numpy as np

import tilewright as tw


@tw.jit
def softmax(x: tw.Tensor) -> tw.Tensor:
    e = tw.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def numpy_softmax(x: np.ndarray) -> np.ndarray:
    e = x - x.max(axis=-1, keepdims=True)
    np.exp(e, out=e)
    e /= e.sum(axis=-1, keepdims=True)
    return e


def main() -> None:
    x = np.random.default_rng(0).standard_normal((512, 1024), dtype=np.float32)
    print(softmax.explain(x))

    start = time.perf_counter()
    result = softmax(x)
    first_call = time.perf_counter() - start
    np.testing.assert_allclose(result, numpy_softmax(x), rtol=2e-6)
    print(f"The result matches NumPy's. The first call took {first_call * 1e3:.0f} ms.")

    ours = min(timeit.repeat(lambda: softmax(x), number=10, repeat=50)) / 10
    theirs = min(timeit.repeat(lambda: numpy_softmax(x), number=10, repeat=10)) / 10
    print(f"NumPy       {theirs * 1e6:8.0f} us")
    print(f"Tilewright  {ours * 1e6:8.0f} us   {theirs / ours:.1f} times as fast")
    print("\nTo time a whole pretrained model beside PyTorch, run: make demo-model")


if __name__ == "__main__":
    main()
