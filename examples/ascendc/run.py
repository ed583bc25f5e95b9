"""The host side of the kernels in this folder: their tiling, and their launch from Python."""

import functools
import math
import struct
from pathlib import Path

import numpy as np

import tilewright as tw

HERE = Path(__file__).parent
MAX_RANK = 10

Operand = np.ndarray | int | float


@functools.cache
def kernel(name: str, *dtypes: np.dtype) -> tw.ascendc.Kernel:
    chip = "950" if name.startswith("950/") else "910B"
    return tw.ascendc.load(HERE / f"{name}.cpp", template=dtypes, chip=chip)


def add(x: np.ndarray, y: np.ndarray, out: np.ndarray, blocks: int = 8) -> tw.ascendc.Report:
    return kernel("add", x.dtype)(x, y, out, blocks=blocks, tiling=struct.pack("Q", x.size))


def softmax(x: np.ndarray, out: np.ndarray, blocks: int = 8) -> tw.ascendc.Report:
    return kernel("softmax")(x, out, blocks=blocks, tiling=struct.pack("II", *x.shape))


def softmax_in_registers(x: np.ndarray, out: np.ndarray, blocks: int = 8) -> tw.ascendc.Report:
    return kernel("950/softmax")(x, out, blocks=blocks, tiling=struct.pack("II", *x.shape))


def scatter_add(
    sums: np.ndarray, indices: np.ndarray, values: np.ndarray, blocks: int = 8
) -> tw.ascendc.Report:
    return kernel("950/scatter_add")(sums, indices, values, values.size, blocks=blocks)


def matmul(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> tw.ascendc.Report:
    tiling = tw.ascendc.matmul_tiling(len(a), b.shape[1], len(b), a.dtype, cores=48)
    blocks = (tiling.usedCoreNum + 1) // 2  # Each has two vector cores.
    return kernel("matmul", a.dtype, out.dtype)(a, b, out, blocks=blocks, tiling=tiling)


def mmad(a: np.ndarray, b: np.ndarray, out: np.ndarray, blocks: int = 24) -> tw.ascendc.Report:
    """No size may be 0, and rows have at most 65535 elements."""
    return kernel("mmad")(a, b, out, blocks=blocks, tiling=struct.pack("3i", *out.shape, len(b)))


def merged_axes(shape: tuple[int, ...], operands: list[Operand]) -> list[tuple[int, ...]]:
    """For each axis, its extent and both operands' strides, with rows made as long as can be."""
    views = [np.broadcast_to(operand, shape) for operand in operands]
    axes: list[tuple[int, ...]] = []
    for axis, extent in enumerate(shape):
        strides = [view.strides[axis] // view.itemsize for view in views]
        if extent == 1:
            continue
        if axes and list(axes[-1][1:]) == [extent * stride for stride in strides]:
            extent *= axes.pop()[0]
        axes.append((extent, *strides))
    return axes or [(1, 0, 0)]


def power(base: Operand, exponent: Operand, out: np.ndarray, blocks: int = 8) -> tw.ascendc.Report:
    """Either operand may be a Python number. The result's dtype is that of `out`."""
    operands = [base, exponent]
    axes = merged_axes(out.shape, operands)
    columns = [[*column, *[0] * (MAX_RANK - len(axes))] for column in zip(*axes, strict=True)]
    tiling = struct.pack(f"{1 + MAX_RANK}Q", len(axes), *columns[0])
    tensors = [operand if isinstance(operand, np.ndarray) else None for operand in operands]
    for operand, tensor, strides in zip(operands, tensors, columns[1:], strict=True):
        value = operand if tensor is None else 0
        whole = int(value) if math.isfinite(value) and abs(value) < 2**63 else 0
        tiling += struct.pack(f"{MAX_RANK}QIfq", *strides, tensor is None, value, whole)
    dtypes = [out.dtype if tensor is None else tensor.dtype for tensor in tensors]
    return kernel("power", *dtypes, out.dtype)(*tensors, out, blocks=blocks, tiling=tiling)


if __name__ == "__main__":
    bases = np.arange(-3, 4, dtype=np.int8).reshape(-1, 1)
    powers = np.empty((7, 4), np.float16)
    print(power(bases, np.array([-1, 0, 2, 3], np.float32), powers))
    print(powers)
