"""`tilewright export`: a kernel as an Ascend C operator folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from tilewright import _native
from tilewright._command.spellings import find_function, parse_attribute
from tilewright._jit.arguments import TensorType
from tilewright._jit.kernel import AscendcKernel, Kernel
from tilewright._jit.parameters import Scalar, TensorParameter


def _type_of(parameter: TensorParameter, given: str | None) -> TensorType:
    """A tensor's dtype and shape, from its annotation and a --tensor value such as "FP32:8x1024".

    Whatever `given` leaves out must be in the annotation.
    """
    name, _, extents = (given or "").partition(":")
    known = name.upper() or (parameter.dtype.value if parameter.dtype else "")
    axes = [axis if isinstance(axis, int) else None for axis in parameter.axes]
    if re.fullmatch(r"(\d+|\?)(x(\d+|\?))*", extents):
        axes = [None if extent == "?" else int(extent) for extent in extents.split("x")]
    elif extents or not axes:
        known = ""
    is_open = any(n is None and not parameter.dynamic_axes >> i & 1 for i, n in enumerate(axes))
    if known not in _native.DType.__members__ or is_open:
        raise _native.UserError(
            f"'{parameter.name}' needs a dtype and its static sizes: give them in its annotation,"
            f" or as --tensor {parameter.name}=FP32:8x1024 (with ? for an axis that is DYNAMIC)"
        )
    return _native.DType[known], [1 if size is None else size for size in axes]


def export(
    spelling: str,
    folder: Path,
    tensors: Sequence[str],
    settings: Sequence[str],
    chip: str | None,
    name: str | None,
) -> None:
    kernel = find_function(spelling)
    if not isinstance(kernel, Kernel):
        raise _native.UserError(f"'{spelling}' is not a kernel; decorate it with @tw.jit")
    given = dict(one.partition("=")[::2] for one in tensors)
    values = kernel._defaults | dict(map(parse_attribute, settings))
    parameters = kernel._parameters
    described = {n: kind for n, kind in parameters.items() if isinstance(kind, TensorParameter)}
    tensor_names, constants = described.keys(), [n for n in parameters if n not in described]
    if plain := sorted(given.keys() & constants):
        raise _native.UserError(
            f"'{plain[0]}' is not annotated as a tensor; write `{plain[0]}: tw.Tensor()`"
        )
    if unknown := (given.keys() - tensor_names) | (values.keys() - constants):
        raise _native.UserError(
            f"{kernel.__name__} has no such parameter: {', '.join(sorted(unknown))}"
        )
    if missing := [constant for constant in constants if constant not in values]:
        raise _native.UserError(
            f"{kernel.__name__} needs --set {missing[0]}=VALUE, or else the annotation "
            f"`{missing[0]}: tw.Tensor()`"
        )
    types = [_type_of(parameter, given.get(name)) for name, parameter in described.items()]
    # A Scalar becomes an input of one element, and its value says only which dtype that has.
    numbers = [values[name] for name, kind in parameters.items() if kind is Scalar]
    types += [
        (_native.DType.FP32 if isinstance(one, float) else _native.DType.INT64, [1])
        for one in numbers
    ]
    kernel._float_dtype = AscendcKernel._float_dtype
    traced = kernel._trace(types, [values.get(parameter) for parameter in parameters])
    if traced.constants:
        raise _native.UserError(
            f"{kernel.__name__} uses an array from outside, which an operator cannot hold; "
            "give it a parameter"
        )
    _native.export_operator(traced.program, folder, chip or kernel._chip, name or "")
