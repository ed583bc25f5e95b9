"""PyPTO's recorded functions: a `with` block is traced as it runs, and is called afterwards."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tilewright import _native
from tilewright._arrays.calls import leaves_of
from tilewright._flow.carrying import Carrying
from tilewright._jit.arguments import Arguments
from tilewright._jit.device_limits import reporting_limits
from tilewright._jit.from_torch import DescribedTensor
from tilewright._jit.parameters import DYNAMIC_SIZE, TensorParameter
from tilewright._language.enums import FOUR_BIT_DTYPES, DataType, StatusType, native_dtype
from tilewright._language.scalars import kind_of, simplified
from tilewright._language.tensor import Tensor
from tilewright._language.trace import Trace, current, error, tracing, user_frame
from tilewright._native import DType

# The function that was recorded last, and the arrays from outside that it uses.
_latest: list[tuple[_native.TracedKernel, list[Any]]] = []


def _parameter_for(name: str, tensor: Tensor) -> tuple[TensorParameter, tuple[DType, list[int]]]:
    if not tensor._declared_shape:
        raise error("function", f"the parameter '{name}' was declared with no shape")
    sizes = [
        one if isinstance(one, StatusType) else simplified(one) for one in tensor._declared_shape
    ]
    axes = [
        StatusType.DYNAMIC if size == DYNAMIC_SIZE or tensor._dynamic_axes >> axis & 1 else size
        for axis, size in enumerate(sizes)
    ]
    dtype = tensor._declared_dtype or DataType.DT_FP32
    parameter = TensorParameter.read(name, Tensor(axes, dtype, format=tensor.format))
    shape = [size if isinstance(size, int) else 2 for size in axes]
    if native_dtype("function", dtype) in FOUR_BIT_DTYPES:
        return parameter, (DType.UINT8, [*shape[:-1], shape[-1] // 2])
    return parameter, (native_dtype("function", dtype), shape)


@contextlib.contextmanager
def function(name: str, *tensors: Any) -> Iterator[None]:
    """Records the block as a kernel whose parameters are `tensors`, and runs nothing.

    The block is ordinary Python, so a value leaves a step of a loop only by being written to a
    tensor. `runtime._device_run_once_data_from_host` runs the function that was recorded last.
    """
    if current() is not None:
        raise error("function", "a function cannot be recorded inside a kernel")
    given = [one for one in tensors if isinstance(one, Tensor)]
    if len({*map(id, given)}) < len(given):
        raise error("function", "one tensor is listed twice")
    names = [
        one.name if one.name and [t.name for t in given].count(one.name) == 1 else f"tensor{i}"
        for i, one in enumerate(given)
    ]
    described = [*map(_parameter_for, names, given)]
    frame = user_frame()
    builder = _native.Builder(str(name), frame.f_code.co_filename, frame.f_lineno)
    trace = Trace(builder, lambda called: called, Carrying(), is_recorded=True)
    declarations = [dict(vars(one)) for one in given]
    forget()
    try:
        with tracing(trace), reporting_limits(_native.DEFAULT_CHIP):
            parameters = {parameter.name: parameter for parameter, _ in described}
            arguments = Arguments(
                str(name), trace, parameters, [kind for _, kind in described], given
            )
            # The block names the user's own objects, so those become the arguments for a while.
            arguments.move_into(given)
            yield
            if trace.regions:
                raise error("function", "a `break` or an exception left a run-time loop")
            arguments.store_unpacked()
        _latest.append(
            (
                _native.TracedKernel(builder.finish()),
                [array for array, _ in trace.constants.values()],
            )
        )
    finally:
        for tensor, declaration in zip(given, declarations, strict=True):
            tensor.__dict__ = declaration


def forget() -> None:
    _latest.clear()


def run_latest(*tensors: Any) -> None:
    operation = "_device_run_once_data_from_host"
    if not _latest:
        raise error(operation, "no function has been recorded; use `with function(...)` first")
    given = [*leaves_of(tensors)]
    if strays := [one for one in given if not isinstance(one, DescribedTensor)]:
        raise error(operation, f"needs results of from_torch, but got {kind_of(strays[0])}")
    kernel, constants = _latest[0]
    kernel(*(one._array for one in given), *constants)
