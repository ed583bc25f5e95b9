"""Random kernels, as source text. The judge is Python itself, which runs that text on NumPy arrays.

`--texts` sets how many kernels the reference evaluator and `eager` run, and `--compiled-texts` how
many are compiled. `-s` shows how many agreed and how many were refused.
"""

import collections
import itertools
import linecache
import re
import warnings

import numpy as np
import pytest

import tilewright as tw
from kernel_texts import kernel_text
from python_judge import run_as_python
from shrinking import shrink

CALLS = 3
_file_numbers = itertools.count()


def overlap_of(seed):
    return max(seed % 9 - 5, 0)


def arguments(seed, call):
    """The memory of one call, and its arguments. They overlap in a third of the kernels."""
    rng = np.random.default_rng([seed, call])
    memory = rng.integers(-9, 10, 32)
    memory[:4] = rng.integers(0, 4, 4)
    x, out, d = [(4, 8, 12), (4, 4, 12), (4, 6, 12), (4, 8, 8)][overlap_of(seed)]
    return memory, (
        memory[:4],
        memory[x : x + 4],
        memory[out : out + 4],
        memory[d : d + rng.integers(2, 11)],
        int(rng.integers(0, 5)),
    )


def as_kernel(text):
    file = f"<generated {next(_file_numbers)}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    namespace = {
        "tw": tw,
        "Static": tw.Tensor(),
        "Dynamic": tw.Tensor([tw.DYNAMIC]),
        "Scalar": tw.Scalar,
        "extent": lambda x: x.valid_shape[0],
        "scaled": lambda x, scale: tw.cast(tw.cast(x % 64, tw.DT_FP64) * scale, tw.DT_INT64),
    }
    exec(compile(text, file, "exec"), namespace)
    return tw.jit(namespace["kernel"]), file


def with_results(memory, returned):
    if returned is None:
        return memory
    tensor, (number, part) = returned
    return np.concatenate([memory, tensor, [number], part])


def expected_memories(text, seed):
    """None if Python itself fails, as when a name is read that no step has assigned."""
    memories = []
    for call in range(CALLS):
        memory, views = arguments(seed, call)
        try:
            memories.append(with_results(memory, run_as_python(text, views)))
        except Exception:
            return None
    return memories


def outcome_of(text, seed, way):
    """'agreed', 'refused', 'warned', 'invalid', or else a description of the fault."""
    expected = expected_memories(text, seed)
    if expected is None:
        return "invalid"
    kernel, file = as_kernel(text)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            for call, wanted in enumerate(expected):
                memory, views = arguments(seed, call)
                memory = with_results(memory, getattr(kernel, way)(*views))
                if any("writes none" in str(warning.message) for warning in caught):
                    return "invalid"  # Only shrinking makes such a kernel.
                if any(warning.filename == file for warning in caught):
                    return "warned"
                if not np.array_equal(memory, wanted):
                    return f"wrong: call {call} gives {memory}, and Python {wanted}"
        except tw.UserError as error:
            names_a_line = re.match(rf"({file}|{re.escape(__file__)}):\d+: ", str(error))
            return "refused" if names_a_line else f"nameless: {error}"
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        finally:
            del linecache.cache[file]
    return "agreed"


def judge(first_seed, count, way, accepted, careless=False):
    """Runs `count` kernels that Python can, and fails with a shrunk one if any is not accepted."""
    tally = collections.Counter()
    # No warning tells of a write that reaches a slice through another, overlapping argument.
    seeds = (seed for seed in itertools.count(first_seed) if not careless or not overlap_of(seed))
    while tally.total() < count:
        seed = next(seeds)
        text = kernel_text(seed, careless)
        outcome = outcome_of(text, seed, way)
        if outcome not in ("invalid", *accepted):
            kind = outcome.partition(":")[0]
            small = shrink(text, lambda t, s=seed, k=kind: outcome_of(t, s, way).startswith(k))
            pytest.fail(f"seed {seed}, {outcome_of(small, seed, way)}\n{small}", pytrace=False)
        tally[outcome] += outcome != "invalid"
    print(f"\n{way}: {dict(+tally)}")
    return tally


@pytest.fixture
def first_seed(request):
    return request.config.getoption("first_seed")


def test_traced_kernels_agree_with_python(request, first_seed):
    count = request.config.getoption("texts")
    tally = judge(first_seed, count, "reference", ["agreed", "refused"])
    assert tally["refused"] <= count / 20


def test_compiled_kernels_agree_with_python(request, first_seed):
    judge(first_seed, request.config.getoption("compiled_texts"), "__call__", ["agreed", "refused"])


def test_eager_kernels_agree_with_python(request, first_seed):
    judge(first_seed, request.config.getoption("texts") // 4, "eager", ["agreed"])


def test_a_kernel_that_differs_from_python_says_so(request, first_seed):
    count = request.config.getoption("texts") // 4
    tally = judge(first_seed, count, "reference", ["agreed", "refused", "warned"], careless=True)
    assert min(tally["agreed"], tally["warned"]) > 0


def test_shrinking_leaves_only_what_matters():
    text = "a = 1\nfor i in range(3):\n    if a:\n        b = f(a + g(2), 3)\n    c = 4\n"
    assert shrink(text, lambda smaller: "g(2)" in smaller) == "b = g(2)"
