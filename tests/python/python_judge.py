"""Runs the text of a kernel as plain Python on NumPy arrays. Nothing here imports Tilewright."""

import types

import numpy as np


def _loop_unroll(stop, unroll_list):
    done = 0
    for factor in [*sorted(unroll_list, reverse=True), 1]:
        while done + factor <= stop:
            yield done, factor
            done += factor


def _scatter(target, dim, index, source, reduce=None):
    for position, value in zip(index.tolist(), source.copy(), strict=True):
        target[position] = target[position] + value if reduce else value


LANGUAGE = types.SimpleNamespace(
    DT_INT64=np.int64,
    DT_FP64=np.float64,
    cast=lambda x, dtype: x.astype(dtype),
    clone=np.copy,
    concat=np.concatenate,
    cumsum=np.cumsum,
    gather=lambda x, dim, index: x[index],
    loop=range,
    loop_unroll=_loop_unroll,
    maximum=np.maximum,
    reshape=lambda x, shape, inplace=False: (x if inplace else x.copy()).reshape(shape),
    scatter_=_scatter,
    sum=lambda x, dim: x.sum(dim, keepdims=True),
    view=lambda x, shape, offsets: x[offsets[0] :][: shape[0]].copy(),
    where=np.where,
    zeros=np.zeros,
)


def run_as_python(text, arguments):
    namespace = {
        "tw": LANGUAGE,
        "Static": None,
        "Dynamic": None,
        "Scalar": None,
        "extent": len,
        "scaled": lambda x, scale: (x % 64 * scale).astype(np.int64),
    }
    exec(compile(text, "<judge>", "exec"), namespace)
    with np.errstate(over="ignore"):
        return namespace["kernel"](*arguments)
