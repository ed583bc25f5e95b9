"""Finds the limits of an Ascend chip that a kernel's tile shapes break."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tilewright import _core
from tilewright._language.enums import DataType, ReLuType, TileOpFormat, bytes_of
from tilewright._language.events import Event, Footprint

_ALIGNMENT = 32
_REDUCTIONS = ("sum", "prod", "amax", "amin", "argmax", "argmin", "softmax", "rms_norm")
_Breaches = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Finding:
    """A limit that an operation breaks. It would not change a value."""

    file: str
    line: int
    operation: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: warning: {self.operation}: {self.message} [{self.rule}]"


def _tile_of(tile: list[int], operand: Footprint) -> list[int]:
    """An operand's part of the tile. A dynamic size is None, and is taken to fill it."""
    entries = [1] * len(operand.shape) + tile[: len(operand.shape)]
    return [
        min(t, n or t) for t, n in zip(entries[-len(operand.shape) :], operand.shape, strict=True)
    ]


def _bytes_of(tile: list[int], operand: Footprint) -> int:
    return math.prod(_tile_of(tile, operand)) * bytes_of(operand.dtype)


def _vector_breaches(event: Event, chip: _core.Chip) -> _Breaches:
    tile = event.settings.get("vec_tile_shapes")
    operands = [x for x in (*event.inputs, event.output) if x.shape]
    if any(x.format is TileOpFormat.TILEOP_NZ for x in event.inputs):
        yield "vector-format", "vector operations refuse NZ tensors"
    if not tile:
        yield "vector-presence", "no tile is set; call set_vec_tile_shapes first"
        return
    if not operands or not all(isinstance(size, int) for size in tile):
        return
    if len(tile) > 4 or min(tile) < 1 or len(tile) < len(event.output.shape):
        rank = len(event.output.shape)
        yield (
            "vector-rank",
            f"the tile {tile} needs a positive entry for each of {rank} axes, and at most 4",
        )
        return
    needed = sum(_bytes_of(tile, x) for x in operands)
    if event.operation in ("erf", "erfc", "sin"):
        needed = max(needed, 5 * 4 * math.prod(_tile_of(tile, operands[0])))
    if needed > chip.unified_buffer:
        yield (
            "vector-capacity",
            f"the tile {tile} needs {needed} bytes, and UB has {chip.unified_buffer}",
        )
    tiles = max(
        math.prod(
            -(-(n or t) // max(t, 1)) for t, n in zip(_tile_of(tile, x), x.shape, strict=True)
        )
        for x in operands
    )
    if tiles * (1 + len(event.inputs)) >= 18000:
        yield (
            "vector-tile-count",
            f"the tile {tile} makes {tiles} tiles; "
            f"times {1 + len(event.inputs)} operands, that should stay below 18000",
        )
    yield from _operation_breaches(event, tile)


def _operation_breaches(event: Event, tile: list[int]) -> _Breaches:
    first = event.inputs[0] if event.inputs else event.output
    axis, name = event.details.get("axis", -1), event.operation
    entry = tile[min(len(first.shape), len(tile)) - 1]
    along = tile[axis] if 0 <= axis < len(tile) else entry
    last_bytes = entry * bytes_of(first.dtype)
    # The device takes unaligned tiles for most operations, but not where it works along them.
    works_along_rows = name in (*_REDUCTIONS, "topk") and axis in (-1, len(first.shape) - 1)
    if works_along_rows and last_bytes % _ALIGNMENT:
        yield (
            "vector-alignment",
            f"the last entry of {tile} is {last_bytes} bytes, not a multiple of 32",
        )
    if name in _REDUCTIONS and _bytes_of(tile, first) > 64 << 10:
        yield "reduction-tile", f"the tile {tile} is {_bytes_of(tile, first)} bytes, over 64 KiB"
    if name == "topk" and ((event.output.shape[axis] or 0) > along or last_bytes >= 22 << 10):
        yield "topk-tile", f"the last entry of {tile} must be at least k, and under 22 KiB"
    if name == "argsort" and along % 32:
        yield "argsort-tile", f"the sorted axis's entry in {tile} must be a multiple of 32"
    if name == "one_hot" and tile[len(event.output.shape) - 1] != event.output.shape[-1]:
        yield "one-hot-tile", f"the last entry of {tile} must equal num_classes"
    if name == "gather" and along < (first.shape[axis] or 0):
        yield "gather-tile", f"the tile {tile} splits the indexed axis, of {first.shape[axis]}"
    if name == "scatter_update":
        *rows, width = event.output.shape
        if tile[len(rows)] < (width or 0) or (len(rows) == 1 and (first.shape[1] or 0) % tile[0]):
            yield (
                "scatter-update-tile",
                f"the tile {tile} must not split rows, "
                "and at rank 2 its first entry must divide the index's last axis",
            )


def _cube_breaches(event: Event, chip: _core.Chip) -> _Breaches:
    if "cube_tile_shapes" not in event.settings:
        yield "cube-presence", "no tiles are set; call set_cube_tile_shapes first"
        return
    m, k, n, split_k = event.settings["cube_tile_shapes"]
    left = event.inputs[0]
    size, extras = bytes_of(left.dtype), event.details["extras"]
    for name, (inner, *outers) in {"m": m, "k": k, "n": n}.items():
        if inner < 1 or any(outer < inner or outer % inner for outer in outers):
            yield "cube-nesting", f"along {name}, L1 must be a multiple of L0, which is {inner}"
            return
        is_strict = name != "m" or left.format is TileOpFormat.TILEOP_NZ
        if (is_strict and inner % 16) or (
            (is_strict or event.details["a_trans"]) and inner * size % _ALIGNMENT
        ):
            yield (
                "cube-alignment",
                f"{name}L0 is {inner}, "
                f"but must be a multiple of {'16 elements and ' * is_strict}32 bytes",
            )

    unit = 32 if size == 1 else 16
    (m0, m1), (k0, ka, kb), (n0, n1) = ([-(-x // unit) * unit for x in axis] for axis in (m, k, n))
    has_bias, has_scales = (extras.get(key) is not None for key in ("bias_tensor", "scale_tensor"))
    for memory, needed, capacity in [
        ("L0A", m0 * k0 * size, chip.l0a),
        ("L0B", k0 * n0 * size, chip.l0b),
        ("L0C", m0 * n0 * 4, chip.l0c),
        ("L1", (m1 * ka + n1 * kb) * size, chip.l1),
        ("the bias buffer", 4 * n[0] * has_bias, chip.bias),
        ("the scale buffer", 8 * n[0] * has_scales, chip.scale),
    ]:
        if needed > capacity:
            yield (
                "cube-capacity",
                f"the tiles need {needed} bytes of {memory}, which has {capacity}",
            )
    has_epilogue = (
        has_bias or has_scales or extras.get("scale") or extras.get("relu_type") is ReLuType.RELU
    )
    if split_k and (
        has_epilogue or event.output.dtype not in (DataType.DT_FP32, DataType.DT_INT32)
    ):
        yield (
            "cube-split-k",
            "enable_split_k needs an FP32 or INT32 result, and no bias, scale or ReLU",
        )
    for operand in event.inputs:
        yield from _operand_breaches(operand, "matrix_size" in event.settings)


def _operand_breaches(operand: Footprint, has_matrix_size: bool) -> _Breaches:
    rows, columns = (size or 0 for size in operand.shape[-2:])
    if operand.format is TileOpFormat.TILEOP_ND:
        if columns > 65535:
            yield "cube-nd", f"an ND operand's last axis is {columns}, over 65535"
    elif (
        operand.dtype is DataType.DT_FP32
        or rows % 16
        or columns * bytes_of(operand.dtype) % _ALIGNMENT
    ):
        yield (
            "cube-nz",
            "an NZ operand cannot be FP32, and needs rows in multiples of 16, "
            "each of a multiple of 32 bytes",
        )
    elif len(operand.shape) > 2 and not has_matrix_size:
        yield "cube-nz", "a batched NZ operand needs set_matrix_size"


def findings_for(events: list[Event], chip: _core.Chip) -> list[Finding]:
    """One for each line and limit, however many operations there break it."""
    found: dict[object, Finding] = {}
    for event in events:
        breaches = _cube_breaches if event.operation == "matmul" else _vector_breaches
        for rule, message in breaches(event, chip):
            key = (event.file, event.line, rule, message if rule.startswith("cube") else "")
            found.setdefault(key, Finding(event.file, event.line, event.operation, rule, message))
    return list(found.values())
