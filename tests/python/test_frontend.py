"""Annotations, build-time arguments, and Python inside a kernel."""

import collections
import ctypes
import dataclasses
import functools
import logging
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tilewright as tw
from support import assert_same, check, kernel_of, run_script


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize("convert", [torch.clone, torch.Tensor.numpy])
def test_softmax(convert):
    @tw.frontend.jit
    def softmax(x: tw.Tensor(), out: tw.Tensor()):
        tw.set_vec_tile_shapes(64, 128)
        assert tw.get_vec_tile_shapes() == [64, 128]
        e = tw.exp(x - tw.amax(x, dim=-1, keepdim=True))
        out[:] = e / tw.sum(e, dim=-1, keepdim=True)

    x, out = torch.randn(70, 130), convert(torch.empty(70, 130))
    assert softmax(convert(x), out) is None
    torch.testing.assert_close(torch.as_tensor(out), torch.softmax(x, -1))
    assert tw.jit is tw.frontend.jit


@pytest.mark.parametrize(
    ("annotation", "accepted", "refused"),
    [
        (tw.Tensor, (2, 3), None),
        (tw.Tensor([], tw.DT_FP32), (2, 3), None),
        (tw.Tensor([...], tw.DT_FP32), (4,), None),
        (tw.Tensor([2, 3], tw.DT_FP32), (2, 3), (2, 3, 1)),
        (tw.Tensor((2, ...)), (2, 5, 5), (3, 5)),
        (tw.Tensor([tw.DYNAMIC, 3]), (9, 3, 2), (9, 4)),
        (tw.Tensor[[tw.STATIC, tw.DYNAMIC], tw.DT_FP32], (2, 3), (2,)),
        (tw.tensor[...], (2,), None),
    ],
)
def test_annotations(annotation, accepted, refused):
    kernel = kernel_of(lambda x: x.move(x + 1), [annotation])
    x = floats(*accepted)
    kernel.reference(x)
    assert (x == 2).all()
    if refused:
        with pytest.raises(tw.UserError, match=r"'t0' must be .*, but it is FP32\["):
            kernel(floats(*refused))


def test_annotations_as_text(tmp_path):
    source = """
        from __future__ import annotations
        import numpy as np
        import tilewright as tw

        def make(width):
            @tw.jit(runtime_options={"run_mode": tw.RunMode.NPU})
            def fill(x: tw.Tensor([tw.DYNAMIC, width]), value: OnlyForTypeCheckers):
                x[:] = tw.full(x.shape, value, x.dtype)
            return fill

        x = np.zeros((1, 2), np.int32)
        make(2)(x, 7)
        print(x)
    """
    assert run_script(tmp_path, source) == "[[7 7]]\n"


def test_named_dynamic_axes():
    rows = tw.frontend.dynamic("rows")
    kernel = kernel_of(lambda x, y: y.move(y * rows), [tw.Tensor([rows]), tw.Tensor([rows])])
    y = floats(5)
    kernel(floats(5), y)
    assert (y == 5).all()
    with pytest.raises(tw.UserError, match=r"t0.shape\[0\] is 4 and t1.shape\[0\] is 5"):
        kernel(floats(4), y)


def test_helpers_closures_and_unrolled_loops():
    def polynomial(x, coefficients):
        total = tw.zeros(x.shape)
        for coefficient in coefficients:
            total = total * x + coefficient
        return total

    def write(target, value):
        target[:] = value

    def make(*coefficients):
        @tw.jit
        def kernel(x: tw.Tensor(), out: tw.Tensor()):
            write(out, polynomial(x, coefficients))
            out = out + 100  # Rebinding writes nothing.

        return kernel

    x, out = np.float32([0, 1, 2]), floats(3)
    for coefficients in [(1, 2, 3), (2, 0, 0)]:
        make(*coefficients)(x, out)
        assert_same(out, np.polyval(np.float32(coefficients), x))


def test_build_time_arguments_rebuild_only_when_they_change():
    seen = []

    @tw.jit
    def scale(x: tw.Tensor(), factor=2, *, mode: str = "mul"):
        seen.append((factor, mode))
        x[:] = getattr(tw, mode)(x, factor)

    x = floats(3)
    scale(x)
    scale(x, 2)
    scale(x, factor=2, mode="mul")
    scale(x, 2.0)
    scale(x, mode="add")
    assert x[0] == 18
    scale(x, 0.0)
    scale(x, -0.0)
    assert np.signbit(x[0])
    assert repr(seen) == repr([(2, "mul"), (2.0, "mul"), (2, "add"), (0.0, "mul"), (-0.0, "mul")])


@dataclasses.dataclass
class Hidden:
    values: list = dataclasses.field(repr=False)


class Plain:
    def __init__(self, values):
        self.values = values


class Terse(Plain):
    def __repr__(self):
        return "Terse()"


class Listed(list):
    __init__ = Plain.__init__


class Private:
    __slots__ = ("__values",)
    values = property(lambda self: self.__values)

    def __init__(self, values):
        self.__values = values


class Number(float):
    def __new__(cls, values):
        return super().__new__(cls)

    __init__ = Plain.__init__


class Packed(ctypes.Structure):
    _fields_ = [("values", ctypes.c_int * 1)]

    def __init__(self, values):
        super().__init__(tuple(values))


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda inner: functools.partial(print, inner), lambda outer: outer.args[0]),
        (lambda inner: collections.deque([inner]), lambda outer: outer[0]),
        (lambda inner: types.MappingProxyType({0: inner}), lambda outer: outer[0]),
        (lambda inner: {0: inner}.values(), lambda outer: next(iter(outer))),
    ],
)
def test_a_mutation_shows_through_any_container(wrap, unwrap):
    @tw.jit
    def add(x: tw.Tensor(), outer):
        x[:] = x + unwrap(outer).values[0]

    x, inner = floats(2), Plain([1])
    add.reference(x, outer := wrap(inner))
    inner.values[0] = 10
    add.reference(x, outer)
    assert x[0] == 12


def test_a_new_logger_does_not_rebuild():
    builds = []

    @tw.jit
    def count(x: tw.Tensor(), settings):
        builds.append(settings)

    settings = Plain(logging.getLogger("first"))
    for name in ("second", "third"):
        logging.getLogger(name)
        count.reference(floats(2), settings)
    assert len(builds) == 1


@pytest.mark.parametrize("kind", [Hidden, Plain, Terse, Listed, Private, Number, Packed])
def test_mutating_a_build_time_argument_rebuilds(kind):
    @tw.jit
    def add(x: tw.Tensor(), settings):
        x[:] = x + settings["first"].values[0]

    x, settings = floats(2), {"first": kind([1])}
    add(x, settings)
    settings["first"].values[0] = 10
    add(x, settings)
    assert x[0] == 12


def test_functions_as_build_time_arguments():
    @tw.jit
    def apply(x: tw.Tensor(), function):
        x[:] = function(x)

    x = floats(2)
    for step in range(1, 4):
        apply(x, lambda t, step=step: t + step)
    assert x[0] == 7


def test_symbolic_scalars_truncate():
    def formula(x):
        n = x.shape[0]
        parts = [
            (2 - n) // 2,
            (2 - n) % 2,
            n / 2,
            (n > 3) & (n != 9),
            ~n | (n <= 6),
            n.min(4),
            tw.ceildiv(n, 2),
        ]
        return x + sum(part * 10**place for place, part in enumerate(parts))

    x = np.zeros(7, np.int32)
    check(formula, [x], x + (-2 - 10 + 300 + 1000 + 400_000 + 4_000_000), dynamic=True)


def test_numpy_scalars_are_numbers():
    check(lambda x: np.float32(2) * x + np.int64(1), [floats(3)], floats(3) * 3)


def test_threads_share_a_kernel():
    kernel = kernel_of(lambda x, out: out.move(x - tw.amax(x, 0, True) + tw.amax(x, 1, True)), 2)

    def work(i):
        x, out = np.full((2, 300 + i % 2, 300), i, np.int32)
        out[:] = -1
        kernel(x, out)
        return (out == i).all()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(64)))


def test_a_pickle_of_the_first_release_loads():
    pickled = b"ctilewright._enums\nDataType\n(VFP16\ntR."
    assert pickle.loads(pickled) is tw.DT_FP16
    assert pickle.loads(b"ctilewright._core\nUserError\n.") is tw.UserError
    assert pickle.loads(b"ctilewright._device_limits\nFinding\n.") is tw.BrokenLimit


def test_functions_and_annotations_that_the_first_release_pickled():
    assert pickle.loads(b"ctilewright._elementwise\nabs\n.") is tw.abs
    assert pickle.loads(b"ctilewright._torch_operator\ntorch_op\n.") is tw.torch_op
    rows_of_64 = pickle.loads(
        b"ccopy_reg\n_reconstructor\np0\n(ctilewright._tensor\nTensor\np1\nc__builtin_"
        b"_\nobject\np2\nNtp3\nRp4\n(dp5\nVname\np6\nV\np7\nsVformat\np8\nctilewright._enums"
        b"\nTileOpFormat\np9\n(I1\ntp10\nRp11\nsV_declared_shape\np12\n(lp13\nctilewright"
        b"._enums\nStatusType\np14\n(I1\ntp15\nRp16\naI64\nasV_declared_dtype\np17\nctile"
        b"wright._enums\nDataType\np18\n(VFP32\np19\ntp20\nRp21\nsV_content\np22\nNsV_val"
        b"id\np23\nNsV_is_argument\np24\nI00\nsV_may_be_argument\np25\nI00\nsV_names\np26"
        b"\n(lp27\ng4\nasV_is_number\np28\nI00\nsV_may_be\np29\n(lp30\nsV_is_in_doubt\np31"
        b"\nI00\nsV_born\np32\nI1\nsV_reads\np33\ng0\n(ctilewright._reads\nReads\np34\ng2\nN"
        b"tp35\nRp36\n(dp37\nV_all\np38\n(lp39\nsbsV_forms_of\np40\nc__builtin__\nset\np41"
        b"\n((lp42\ng36\natp43\nRp44\nsb."
    )

    @tw.jit
    def double(x: rows_of_64, out: rows_of_64):
        out[:] = x * 2

    out = np.zeros((3, 64), np.float32)
    double(np.ones((3, 64), np.float32), out)
    assert (out == 2).all()
    with pytest.raises(tw.UserError, match="DYNAMIC, 64"):
        double(out[:, :5], out[:, :5])
