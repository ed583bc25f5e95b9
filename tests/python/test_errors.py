"""A mistake names the user's line, the operation and what was seen, and changes nothing."""

import re

import numpy as np
import pytest
import torch

import tilewright as tw
from support import kernel_of

IN_THE_BODY = [
    (lambda x, n: x + n, "add: the operands FP32[2, 3] and INT32[4] differ in dtype"),
    (lambda x, n: x * tw.cast(n, x.dtype), "mul: the shapes [2, 3] and [4] do not broadcast"),
    (lambda x, n: tw.exp(n), "exp: needs floats, but got INT32[4]"),
    (lambda x, n: tw.gcd(x, x), "gcd: needs integers, but got FP32[2, 3]"),
    (lambda x, n: n * 2.0, "mul: the float 2.0 cannot stand for INT32"),
    (lambda x, n: n * 0.5, "mul: the float 0.5 cannot stand for INT32"),
    (lambda x, n: n + 2**31, "add: 2147483648 is out of range for INT32"),
    (lambda x, n: tw.full([2], -1, tw.DT_UINT8), "full: -1 is out of range for UINT8"),
    (lambda x, n: tw.full([-2], 0, tw.DT_UINT8), "full: the shape [-2] has a negative size"),
    (lambda x, n: tw.zeros([1] * 11), "has rank 11, and the limit is 10"),
    (lambda x, n: tw.sum(x, 2), "sum: there is no axis 2 in FP32[2, 3]"),
    (lambda x, n: tw.sum(x, 0.5), "sum: needs an integer, but got 0.5"),
    (lambda x, n: tw.sum(x > 0, 0), "sum: needs numbers, but got BOOL[2, 3]"),
    (lambda x, n: tw.softmax(n, 0), "softmax: needs floats, but got INT32[4]"),
    (lambda x, n: tw.rms_norm(x, tw.ones(4)), "rms_norm: the shapes [2, 3] and [4] do not"),
    (lambda x, n: tw.where(x, x, x), "where: the condition must be BOOL, but it is FP32[2, 3]"),
    (lambda x, n: tw.cast(x, torch.complex64), "cast: needs a dtype such as DT_FP32"),
    (lambda x, n: x + torch.ones(3), "add: needs a tensor of the kernel or a number"),
    (lambda x, n: x * 10**400, "mul: the integer is too large for any dtype"),
    (lambda x, n: tw.assemble([x, x], x), "assemble: needs pairs of a tensor and its offsets"),
    (
        lambda x, n: tw.full([1], tw.Element(tw.DT_INT8, 300), x.dtype),
        "300 is out of range for INT8",
    ),
    (
        lambda x, n: x @ x,
        "matmul: cannot multiply FP32[2, 3] by FP32[2, 3]: the left has 3 columns",
    ),
    (lambda x, n: tw.loop(0, 8, step=4), "loop: 'step' must be passed by position"),
    (lambda x, n: tw.experimental.gather_in_ub(x, n.reshape([2, 2]), n, 1, -2), "shape [1, k]"),
    (lambda x, n: x[0.5], "subscript: needs integers and slices"),
    (lambda x, n: x.reshape([4, 2]), "reshape: [2, 3] and [4, 2] differ in their number"),
    (lambda x, n: tw.concat([x, n]), "concat: FP32[2, 3] and INT32[4] must agree"),
    (lambda x, n: tw.gather(x, 0, x), "gather: the index must be integers"),
    (lambda x, n: tw.topk(x, 4), "topk: cannot take 4 elements"),
    (lambda x, n: tw.cast(x, tw.DT_HF4), "cast: Tilewright cannot compute in HF4"),
    (lambda x, n: tw.exp(2.0), "exp: at least one operand must be a tensor"),
    (lambda x, n: x if x > 0 else n, "bool: a tensor's contents are not known"),
    (
        lambda x, n: x.move(tw.sum(x, 0, True)),
        "assign: cannot store shape [1, 3] in 't0', of shape",
    ),
    (lambda x, n: x.move(x > 0), "assign: cannot store BOOL[2, 3] in 't0', which is FP32"),
    (lambda x, n: x.move(0.0), "assign: needs a tensor of the kernel, but got float"),
    (lambda x, n: tw.assemble(x, [0], x), "assemble: the source [2, 3], the offsets [0]"),
]


@pytest.mark.parametrize(("mistake", "message"), IN_THE_BODY)
def test_a_mistake_in_the_body(mistake, message):
    def body(x, n):
        x[:] = x + 1
        mistake(x, n)

    x = np.zeros((2, 3), np.float32)
    with pytest.raises(tw.UserError, match=re.escape(message)) as raised:
        kernel_of(body, 2)(x, np.zeros(4, np.int32))
    assert str(raised.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}: ")
    assert not x.any()


@tw.jit
def twice(
    x: tw.Tensor([tw.DYNAMIC], tw.DT_FP32),
    first: tw.Tensor([tw.DYNAMIC]),
    second: tw.Tensor([tw.DYNAMIC]),
):
    first[:] = x + 1
    second[:] = x * second


def read_only():
    x = np.zeros(4, np.float32)
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (read_only(), "the argument 'second' is read-only"),
        (torch.zeros(1).expand(4), "some of its elements share memory"),
        ([0.0] * 4, "must be a tensor or an array, but it is of type list"),
        (None, "but it is of type NoneType"),
        (np.zeros(4, np.complex64), "has the dtype complex64"),
        (np.zeros(4, ">f4"), "has the dtype >f4"),
        (np.zeros(4, object), "has the dtype object"),
        (np.zeros(4, "M8[s]"), "has the dtype datetime64"),
        (torch.zeros(4, dtype=torch.float8_e5m2fnuz), "has the dtype torch.float8_e5m2fnuz"),
        (torch.zeros(4, device="meta"), "the argument 'second'"),
        (torch.zeros(4).to_sparse(), "cannot be read as a tensor"),
        (torch.zeros(4, dtype=torch.complex64).conj().imag, "lazily negated"),
        (np.zeros([1] * 11, np.float32), "has rank 11"),
        (np.zeros(4, "f4,u1")["f0"], "strides that are not whole elements"),
        (np.zeros(5, np.float32), "x.shape[0] is 4 and second.shape[0] is 5"),
        (np.zeros(1, np.float32), "only a static 1 does"),
    ],
)
def test_a_wrong_argument(argument, message):
    first = np.zeros(4, np.float32)
    with pytest.raises(tw.UserError, match=re.escape(message)) as raised:
        twice(np.ones(4, np.float32), first, argument)
    assert str(raised.value).startswith(f"{__file__}:")
    assert not first.any()


@tw.jit
def shift(x: tw.Tensor([], tw.DT_FP32), by):
    x[:] = x + by


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: shift(x), "missing a required argument: 'by'"),
        (lambda x: shift(x, 1, 2), "too many positional arguments"),
        (lambda x: shift(x, 1, other=2), "unexpected keyword argument 'other'"),
        (lambda x: shift(x, 1, by=2), "multiple values for argument 'by'"),
        (lambda x: shift(x=x, by=2), "tensors must be passed by position"),
        (lambda x: shift(x, [torch.ones(1)]), "a tensor was passed for a build-time parameter"),
        (lambda x: shift(x.astype(int), 1), "'x' must be FP32[...], but it is INT64[2]"),
        (lambda x: shift.source(x, 1, target="tpu"), "there is no target 'tpu'"),
        (lambda x: tw.exp(tw.Tensor()), "only inside a kernel"),
    ],
)
def test_a_wrong_call(call, message):
    with pytest.raises(tw.UserError, match=re.escape(message)) as raised:
        call(np.zeros(2, np.float32))
    assert str(raised.value).startswith(f"{__file__}:{call.__code__.co_firstlineno}: ")


def test_wrong_signatures():
    def late(scale, x: tw.Tensor()): ...
    def defaulted(x: tw.Tensor() = None): ...
    def starred(*tensors): ...
    def misshapen(x: tw.Tensor([..., 3])): ...

    for function, message in [
        (late, "'x' must come before"),
        (defaulted, "'x' cannot have a default"),
        (starred, r"cannot take \*tensors"),
        (misshapen, "in the shape of 'x', is not a size"),
        (print, "needs a plain function"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            tw.jit(function)
    with pytest.raises(tw.UserError, match="run_mode"):
        tw.jit(runtime_options={"run_mode": 5})


def test_a_kernel_that_writes_no_argument_is_warned_of():
    @tw.jit
    def rebinds(x: tw.Tensor(), out: tw.Tensor()):
        out += x
        out[0:] = x

    with pytest.warns(UserWarning, match="rebinds: the kernel writes none of") as caught:
        rebinds.reference(np.ones(2), np.zeros(2))
    assert [(w.filename, w.lineno) for w in caught] == [
        (__file__, rebinds.__wrapped__.__code__.co_firstlineno)
    ]
    assert f"{__file__}:{caught[0].lineno + 2}: `+=` made a new tensor" in str(caught[0].message)


def test_a_tensor_cannot_outlive_its_kernel():
    leaked = []
    kernel_of(lambda x: leaked.append(x + 1), 1).reference(np.zeros(2))
    with pytest.raises(tw.UserError, match="a tensor of another kernel"):
        kernel_of(lambda x: x.move(leaked[0]), 1)(np.zeros(2))


def test_a_dynamic_size_cannot_decide_at_build_time():
    kernel = kernel_of(lambda x: range(x.shape[0]), [tw.Tensor([tw.DYNAMIC])])
    with pytest.raises(tw.UserError, match=r"t0.shape\[0\] is not known until the kernel runs"):
        kernel(np.zeros(2))


def test_a_dynamic_size_must_fit_the_dtype_it_meets():
    kernel = kernel_of(lambda x: x.move(x + x.shape[0]), [tw.Tensor([tw.DYNAMIC])])
    with pytest.raises(tw.UserError, match=r"out of range for INT8: .* t0.shape\[0\] is 200"):
        kernel(np.zeros(200, np.int8))


def test_a_named_size_has_no_value_outside_a_kernel():
    with pytest.raises(tw.UserError, match="'n' has a value only inside a kernel"):
        tw.frontend.dynamic("n") * 2
