"""The built-in public functions, called through their C interface and judged by PyTorch."""

import ctypes
import itertools

import numpy as np
import pytest
import torch

from tilewright import _native

LIBRARY = ctypes.CDLL(str(_native.installation() / "lib/libtilewright.so"))
LIBRARY.aclCreateTensor.restype = LIBRARY.aclCreateScalar.restype = ctypes.c_void_p
LIBRARY.aclGetRecentErrMsg.restype = ctypes.c_char_p
NUMBERS = {
    torch.float32: 0, torch.float16: 1, torch.int8: 2, torch.int32: 3, torch.uint8: 4,
    torch.int16: 6, torch.int64: 9, torch.float64: 11, torch.bool: 12, torch.bfloat16: 27,
}  # fmt: skip


def handle(value):
    if not isinstance(value, torch.Tensor):
        held = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
        return ctypes.c_void_p(
            LIBRARY.aclCreateScalar(ctypes.c_void_p(held.data_ptr()), NUMBERS[held.dtype])
        )
    shape, strides = (
        (ctypes.c_int64 * value.ndim)(*some) for some in (value.shape, value.stride())
    )
    rank, zero = ctypes.c_uint64(value.ndim), ctypes.c_uint64(0)
    data = ctypes.c_void_p(value.data_ptr())
    return ctypes.c_void_p(
        LIBRARY.aclCreateTensor(
            shape, rank, NUMBERS[value.dtype], strides, zero, 2, None, zero, data
        )
    )


def call(name, *arguments):
    size, executor = ctypes.c_uint64(99), ctypes.c_void_p()
    results = ctypes.byref(size), ctypes.byref(executor)
    status = LIBRARY[f"aclnn{name}GetWorkspaceSize"](*map(handle, arguments), *results)
    assert status == 0, LIBRARY.aclGetRecentErrMsg()
    assert size.value == 0
    assert LIBRARY[f"aclnn{name}"](None, size, executor, None) == 0, LIBRARY.aclGetRecentErrMsg()


def small(rng, dtype, *shape):
    """Every sum and product of these is exact, or wraps, so the judge's order does not matter."""
    values = torch.tensor(
        rng.integers(0, 2, shape) if dtype == torch.bool else rng.integers(0, 9, shape)
    )
    return (values - 4 * dtype.is_signed).to(dtype)


PAIRS = list(itertools.combinations_with_replacement(NUMBERS, 2))


@pytest.mark.parametrize(("a", "b"), PAIRS, ids=str)
def test_add_promotes_as_pytorch_does(a, b):
    rng = np.random.default_rng(0)
    x, y = small(rng, a, 5, 1, 74)[:, :, ::2], small(rng, b, 37, 3).T
    alpha = [1, 3, -2][PAIRS.index((a, b)) % 3] if a != b or a.is_signed else 1 + (a != torch.bool)
    expected = torch.add(x, y, alpha=alpha if torch.result_type(x, y).is_signed else abs(alpha))
    out = torch.zeros(37, 3, 5, dtype=expected.dtype).permute(2, 1, 0)
    call("Add", x, y, alpha if expected.dtype.is_signed else abs(alpha), out)
    assert torch.equal(out, expected)


def test_alpha_multiplies_without_rounding():
    x, y = torch.randn(2, 1000, generator=torch.Generator().manual_seed(0))
    expected = (x.double() + float(np.float32(0.1)) * y[:1].double()).float()
    call("InplaceAdd", x, y[:1], 0.1)
    if "avx" not in _native.instruction_set().lower():
        pytest.skip("this machine may not fuse a multiply-add")
    assert torch.equal(x, expected)


@pytest.mark.parametrize(
    ("dtype", "other", "alpha", "result"),
    [
        (torch.float16, 0.5, 2, torch.float16),
        (torch.bfloat16, 3, 1, torch.float32),
        (torch.int8, 100, 2, torch.int8),
        (torch.int64, 0.25, 3, torch.float32),
        (torch.bool, 2, 1, torch.int64),
        (torch.bool, True, True, torch.bool),
    ],
)
@pytest.mark.parametrize("shape", [(), (3, 50)])
def test_adds(dtype, other, alpha, result, shape):
    x, out = small(np.random.default_rng(1), dtype, *shape), torch.zeros(shape, dtype=result)
    call("Adds", x, other, alpha, out)
    assert torch.equal(out, torch.add(x, other, alpha=alpha).to(result))


@pytest.mark.parametrize("dtype", [d for d in NUMBERS if d != torch.bool], ids=str)
def test_pow(dtype):
    rng = np.random.default_rng(2)
    x, y = (
        small(rng, dtype, 9, 40),
        small(rng, torch.uint8 if dtype == torch.uint8 else torch.int8, 40),
    )
    expected = torch.pow(x, y)
    call("InplacePowTensorTensor", x, y)
    torch.testing.assert_close(x, expected)
