"""Helpers for testing the core model with small Ascend C kernels."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import tilewright as tw

PRELUDE = """\
#include "kernel_operator.h"
using namespace AscendC;
using enum RoundMode;
using enum SELMODE;
using enum HardEvent;
template <HardEvent event> void Order() { SetFlag<event>(5); WaitFlag<event>(5); }
"""
IMAGE_BYTES = 1 << 16
_folder = functools.cache(lambda: tempfile.TemporaryDirectory(prefix="kernels"))


def write(source):
    path = Path(tempfile.mkdtemp(dir=_folder().name)) / "kernel.cpp"
    path.write_text(source)
    return path


@functools.cache
def build(source, **options):
    return tw.ascendc.load(write(PRELUDE + source), **options)


def rules_of(report):
    return {(finding.rule, finding.level) for finding in report.findings}


class Cases:
    """Snippets of Ascend C that are built as one kernel, since each build takes a second or two.

    A run copies an *image*, an array of bytes, into the unified buffer, runs one snippet, and
    copies the image back. In a snippet, `at<T>(byte)` is a tensor at that offset of the image, and
    `p[i]` is the i-th number passed to `run`.
    """

    def __init__(self, chip="910B", prelude=""):
        self.bodies = []
        self.chip = chip
        self.prelude = prelude

    def add(self, body):
        self.bodies.append(body)
        return functools.partial(self.run, len(self.bodies) - 1)

    @functools.cached_property
    def kernel(self):
        functions = "".join(
            f"void case{i}(int64_t* p) {{ {body}; }}\n" for i, body in enumerate(self.bodies)
        )
        table = ", ".join(f"case{i}" for i in range(len(self.bodies)))
        source = f"""
        template <class T> LocalTensor<T> at(int64_t byte) {{
          return LocalTensor<uint8_t>(TPosition::VECCALC, 0, {IMAGE_BYTES})[byte].ReinterpretCast<T>();
        }}
        {self.prelude}
        {functions}
        __global__ void run(GM_ADDR image, int which, int64_t* p) {{
          constexpr void (*kCases[])(int64_t*) = {{{table}}};
          GlobalTensor<uint8_t> global;
          global.SetGlobalBuffer(image);
          DataCopy(at<uint8_t>(0), global, {IMAGE_BYTES});
          PipeBarrier<PIPE_ALL>();
          kCases[which](p);
          PipeBarrier<PIPE_ALL>();
          DataCopy(global, at<uint8_t>(0), {IMAGE_BYTES});
        }}"""
        return build(source, chip=self.chip)

    def run(self, which, image, *numbers, expect=frozenset(), **options):
        """Runs a snippet, which changes `image` in place, and returns the final contents of `p`.

        `expect` is the set of (rule, level) that the checker must report, or None to accept any.
        """
        p = np.array([n % 2**64 for n in map(int, [*numbers, 0])], np.uint64).view(np.int64)
        report = self.kernel.launch(image, which, p, **options)
        assert expect is None or rules_of(report) == expect, report
        return p


def image_of(**arrays):
    """An image of random bytes with some arrays in it: `at4096=x` puts `x` at byte 4096."""
    image = np.random.default_rng(0).integers(0, 256, IMAGE_BYTES, np.uint8)
    for name, array in arrays.items():
        view(image, int(name[2:]), array.dtype, array.size)[:] = array.ravel()
    return image


def view(image, offset, dtype, count=None):
    return image[offset:].view(dtype)[:count]


def same(actual, expected):
    """Asserts that two arrays are equal bit for bit, except that all NaNs count as equal."""
    expected = np.asarray(expected).astype(actual.dtype).reshape(actual.shape)
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(
        (actual != actual) & (expected != expected)
    )
    assert not wrong.any(), (np.argwhere(wrong)[:5], actual[wrong][:5], expected[wrong][:5])
