"""What the tests share: dtypes, awkward data, and kernels of any number of arguments."""

import ctypes
import inspect
import mmap
import os
import subprocess
import sys
import textwrap

import numpy as np
from ml_dtypes import bfloat16, finfo
from numpy.lib.array_utils import byte_bounds

import tilewright as tw

TW = {
    np.dtype(numpy): ours
    for numpy, ours in [
        (np.float32, tw.DT_FP32),
        (np.float64, tw.DT_FP64),
        (np.float16, tw.DT_FP16),
        (bfloat16, tw.DT_BF16),
        (np.int8, tw.DT_INT8),
        (np.int16, tw.DT_INT16),
        (np.int32, tw.DT_INT32),
        (np.int64, tw.DT_INT64),
        (np.uint8, tw.DT_UINT8),
        (np.uint16, tw.DT_UINT16),
        (np.uint32, tw.DT_UINT32),
        (np.uint64, tw.DT_UINT64),
        (np.bool_, tw.DT_BOOL),
    ]
}
NUMPY = {ours: numpy for numpy, ours in TW.items()}
DTYPES = list(TW)
FLOATS, INTEGERS, BOOL = DTYPES[:4], DTYPES[4:12], DTYPES[12]


def kernel_of(body, annotations, **options):
    """A kernel that passes its tensors to `body`.

    `annotations` has an annotation for each tensor, or is the number of plain `Tensor()`
    parameters.
    """
    if isinstance(annotations, int):
        annotations = [tw.Tensor()] * annotations

    def kernel(*tensors):
        body(*tensors)

    kernel.__signature__ = inspect.Signature(
        inspect.Parameter(f"t{i}", inspect.Parameter.POSITIONAL_ONLY, annotation=annotation)
        for i, annotation in enumerate(annotations)
    )
    return tw.jit(kernel, **options)


def kernel_for(formula, arrays, inputs, dynamic=False, **options):
    """A kernel that applies `formula` to its first `inputs` tensors, and stores into the rest.

    `arrays` gives the rank of each tensor. With `dynamic`, every axis not of size 1 is dynamic.
    """

    def body(*tensors):
        results = formula(*tensors[:inputs])
        results = [results] if isinstance(results, tw.Tensor) else results
        for out, result in zip(tensors[inputs:], results, strict=True):
            out[:] = result

    axes = [[tw.DYNAMIC if dynamic and n != 1 else tw.STATIC for n in x.shape] for x in arrays]
    return kernel_of(body, [*map(tw.Tensor, axes)], **options)


def both_ways(formula, inputs, like, dynamic=False):
    """Yields the outputs of `formula` from the compiled kernel, then from the reference evaluator.

    The formula returns a list of tensors, with the shapes and dtypes of the arrays in `like`.
    """

    kernel = kernel_for(formula, [*inputs, *like], len(inputs), dynamic)
    for run in (kernel, kernel.reference):
        outputs = [np.full(array.shape, 77).astype(array.dtype) for array in like]
        run(*inputs, *outputs)
        yield outputs


def check(formula, inputs, expected, dynamic=False, **tolerance):
    """Asserts that a formula with one result gives `expected`, exactly or within `tolerance`."""
    for (result,) in both_ways(lambda *x: [formula(*x)], inputs, [expected], dynamic):
        if tolerance:
            np.testing.assert_allclose(result.astype(float), expected.astype(float), **tolerance)
        else:
            assert_same(result, expected)


def assert_same(actual, expected, what=""):
    """Asserts that two arrays are equal bit for bit, except that all NaNs count as equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        wrong = (actual.view(bits) != expected.view(bits)) & (
            (actual == actual) | (expected == expected)
        )
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{what}: {wrong.sum()} wrong; at {place}, {actual[place]!r} is not {expected[place]!r}"
        )


def edge_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        small = [0, 1, 2, 3, 5, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 100, -1, -2, -3, -7, -64]
        values = [
            *small,
            limits.min,
            limits.min + 1,
            limits.max - 1,
            limits.max,
            limits.max // 2 + 1,
        ]
        return np.array([v for v in values if limits.min <= v <= limits.max], dtype)
    limits = finfo(dtype)
    sizes = [0, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 7, 100.25, 260, np.inf]
    sizes += [float(x) for x in (limits.max, limits.smallest_normal, limits.smallest_subnormal)]
    return np.array([*sizes, *(-float(x) for x in sizes), np.nan]).astype(dtype)


def awkward(rng, shape, dtype, edges=0.2):
    """Random ordinary values, of which the fraction `edges` is replaced by `edge_values`."""
    if dtype in FLOATS:
        plain = (rng.standard_normal(shape) * 4).astype(dtype)
    else:
        plain = rng.integers(0, 2, shape) if dtype == BOOL else rng.integers(-100, 100, shape)
    return np.where(
        rng.random(shape) < edges, rng.choice(edge_values(dtype), shape), plain.astype(dtype)
    )


def ulp_errors(result, exact):
    """The errors of `result` in ULPs. A wrong sign, or a NaN on only one side, gives infinity."""
    limits = finfo(result.dtype)
    with np.errstate(all="ignore"):
        got = result.astype(exact.dtype)
        beyond = np.ldexp(exact.dtype.type(1), limits.maxexp)
        exponent = np.frexp(np.clip(abs(exact), float(limits.smallest_normal), float(limits.max)))[
            1
        ]
        distance = np.clip(got, -beyond, beyond) - np.clip(exact, -beyond, beyond)
        errors = abs(np.ldexp(np.where(got == exact, 0, distance), limits.nmant + 1 - exponent))
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(exact))] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    return errors


def fenced(values, at_end=True):
    """A copy of `values` next to an inaccessible page, so that an access out of bounds crashes.

    The page is right after the data if `at_end` is set, and otherwise right before it.
    """
    pages = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, pages + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (0, pages + mmap.PAGESIZE):
        address = ctypes.c_void_p(memory.ctypes.data + fence)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (pages - values.nbytes if at_end else 0)
    copy = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def storage_of(views, at_end=True):
    """For each view, the bytes of the array that owns its memory, and its offset into them.

    With `at_end`, the bytes are trimmed to end where the views of them do, and otherwise to start
    where the views do. A `fenced` copy then has its guard page right next to the data.
    """
    owners = []
    for owner in views:
        while not (isinstance(owner, np.ndarray) and owner.flags.owndata):
            owner = owner.base
        owners.append(owner)
    storage = {}
    for owner in owners:
        used = [byte_bounds(v) for v, o in zip(views, owners, strict=True) if o is owner and v.size]
        places = [address - owner.ctypes.data for bounds in used for address in bounds] or [0]
        content = owner.ravel("K").view("u1")
        storage[id(owner)] = content[: max(places)] if at_end else content[min(places) :]
    return [
        (storage[id(o)], v.ctypes.data - storage[id(o)].ctypes.data if v.size else 0)
        for v, o in zip(views, owners, strict=True)
    ]


def run_fenced(kernel, views, at_end):
    """Like `kernel(*views)`, but crashes on an access past their end (or before their start)."""
    storage = storage_of(views, at_end)
    copies = {id(content): fenced(content, at_end) for content, _ in storage}
    result = kernel(
        *(
            np.ndarray(view.shape, view.dtype, copies[id(content)], offset, view.strides)
            for view, (content, offset) in zip(views, storage, strict=True)
        )
    )
    for content, _ in storage:
        content[:] = copies[id(content)]
    return result


def start_script(folder, source, **environment):
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    return subprocess.Popen(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def output_of(process):
    try:
        output, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0
    return output


def run_script(folder, source, **environment):
    return output_of(start_script(folder, source, **environment))


def marked_line(function):
    """The number of the line of a function that ends in `# here`."""
    lines, first = inspect.getsourcelines(function)
    return next(n for n, line in enumerate(lines, first) if line.rstrip().endswith("# here"))
