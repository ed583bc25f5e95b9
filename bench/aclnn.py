"""Times both phases of aclnnAdd, on a strided FP16 tensor and a broadcast FP32 one."""

import ctypes

import torch

from tilewright import _native
from timing import best_medians, prepare

LIBRARY = ctypes.CDLL(str(_native.installation() / "lib/libtilewright.so"))
LIBRARY.aclCreateTensor.restype = LIBRARY.aclCreateScalar.restype = ctypes.c_void_p
ALPHA = 1.5


def handle(tensor: torch.Tensor) -> ctypes.c_void_p:
    shape, strides = ((ctypes.c_int64 * tensor.ndim)(*s) for s in (tensor.shape, tensor.stride()))
    dtype = [torch.float32, torch.float16].index(tensor.dtype)
    rank, zero, data = map(ctypes.c_uint64, (tensor.ndim, 0, tensor.data_ptr()))
    return ctypes.c_void_p(
        LIBRARY.aclCreateTensor(shape, rank, dtype, strides, zero, 2, None, zero, data)
    )


def time_add(name: str, x: torch.Tensor) -> None:
    y, out = torch.randn(x.shape[1]), torch.empty(x.shape)
    alpha = ctypes.c_void_p(LIBRARY.aclCreateScalar(ctypes.byref(ctypes.c_float(ALPHA)), 0))
    size, executor = ctypes.c_uint64(), ctypes.c_void_p()
    arguments = handle(x), handle(y), alpha, handle(out), ctypes.byref(size), ctypes.byref(executor)

    def ours() -> None:
        if LIBRARY.aclnnAddGetWorkspaceSize(*arguments) or LIBRARY.aclnnAdd(
            None, size, executor, None
        ):
            raise RuntimeError("aclnnAdd failed")

    ours()
    torch.testing.assert_close(out, torch.add(x, y, alpha=ALPHA))
    times = best_medians({"ours": ours, "peer": lambda: torch.add(x, y, alpha=ALPHA, out=out)})
    print(
        f"aclnnAdd, {name:28}{times['ours'] * 1e6:8.0f} us, PyTorch {times['peer'] * 1e6:8.0f} us,"
        f" ratio {times['peer'] / times['ours']:.2f}, workspace {size.value}"
    )


if __name__ == "__main__":
    with prepare():
        for side in (256, 2048):
            wide = torch.randn(side, 2 * side).half()
            time_add(f"{side} square, half of a row", wide[:, :side])
            time_add(f"{side} square, every other", wide[:, ::2])
            time_add(f"{side} square, transposed", wide[:, :side].T)
