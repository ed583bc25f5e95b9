"""PyPTO's settings for tuning a kernel to the NPU.

They are stored, so that programs can read them back and `Kernel.check` can check the tile shapes.
They never change a kernel's results.
"""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from tilewright._language.scalars import simplified, to_int
from tilewright._language.trace import current as current_trace
from tilewright._language.trace import error

Settings = Mapping[str, Any]
CubeTiles = tuple[Any, ...]  # The sizes for m, k and n, and then the flags.

# Each change replaces the whole mapping, so the result of `current()` is a snapshot that can later
# be passed to `restore`.
_settings: ContextVar[Settings | None] = ContextVar("tilewright_settings", default=None)


def current() -> Settings:
    return _settings.get() or {}


def restore(settings: Settings) -> None:
    _settings.set(settings)


def _set(key: str, value: object) -> None:
    restore({**current(), key: value})


def _get(key: str, default: Any) -> Any:
    return copy.deepcopy(current().get(key, default))


def set_vec_tile_shapes(*sizes: Any) -> None:
    """Sets the NPU's tile shape for the vector operations that follow.

    The CPU target ignores it, and chooses tiles to suit the caches.
    """
    _set("vec_tile_shapes", [simplified(size) for size in sizes])


def get_vec_tile_shapes() -> list[Any]:
    return list(current().get("vec_tile_shapes", []))


def set_cube_tile_shapes(
    m: Sequence[int],
    k: Sequence[int],
    n: Sequence[int],
    *flags: bool,
    enable_split_k: bool = False,
    enable_multi_data_load: bool | None = None,
    set_l1_tile: bool | None = None,
) -> None:
    """Sets the NPU's tile sizes for the matmuls that follow.

    Each of `m`, `k` and `n` is a pair: the size in the L0 buffer, then the size in the L1 buffer.
    `k` may also be [L0, L1 for the left operand, L1 for the right operand].

    A fourth argument is `enable_split_k`. PyPTO 0.1 had another flag before that one, under either
    of the last two names. It has no effect, except that the getter then gives it back too.
    """
    name = "set_cube_tile_shapes"
    lengths = [len(x) if isinstance(x, list | tuple) else 0 for x in (m, k, n)]
    if lengths not in ([2, 2, 2], [2, 3, 2]):
        raise error(name, f"m and n need 2 entries, and k 2 or 3, but they are {m}, {k} and {n}")
    tiles = [[to_int(name, size) for size in axis] for axis in (m, [*k, k[1]][:3], n)]
    if len(flags) > 2:
        raise error(name, f"takes at most two flags, but got {len(flags)}")
    named = set_l1_tile if enable_multi_data_load is None else enable_multi_data_load
    earlier = flags[0] if len(flags) == 2 or (flags and enable_split_k) else named
    splits = enable_split_k or (flags and flags[-1])
    _set("cube_tile_shapes", (*tiles, *([] if earlier is None else [bool(earlier)]), bool(splits)))


def get_cube_tile_shapes() -> CubeTiles:
    tiles: CubeTiles = _get("cube_tile_shapes", ([0, 0], [0, 0, 0], [0, 0], False))
    if len(tiles) == 4 and (trace := current_trace()) and trace.is_from_an_early_release:
        return (*tiles[:3], False, tiles[3])
    return tiles


def set_matrix_size(size: Sequence[Any]) -> None:
    _set("matrix_size", list(size))


def set_conv_tile_shapes(tile_l1_info: object, tile_l0_info: object = None) -> None:
    _set("conv_tile_shapes", (tile_l1_info, tile_l0_info))


def get_conv_tile_shapes() -> Any:
    return _get("conv_tile_shapes", (None, None))


def _option_accessors(name: str) -> tuple[Callable[..., None], Callable[[], dict[str, Any]]]:
    """Makes the setter and the getter for one group of options, such as "pass_options"."""

    def get_group() -> dict[str, Any]:
        return dict(_get(name, {}))

    def set_group(**keys: Any) -> None:
        _set(name, get_group() | keys)

    return set_group, get_group


set_pass_options, get_pass_options = _option_accessors("pass_options")
set_host_options, get_host_options = _option_accessors("host_options")
set_codegen_options, get_codegen_options = _option_accessors("codegen_options")
set_verify_options, get_verify_options = _option_accessors("verify_options")
set_debug_options, get_debug_options = _option_accessors("debug_options")
set_runtime_options, get_runtime_options = _option_accessors("runtime_options")
set_operation_options, get_operation_options = _option_accessors("operation_options")


def set_options(
    codegen_options: Settings | None = None,
    host_options: Settings | None = None,
    pass_options: Settings | None = None,
    runtime_options: Settings | None = None,
    verify_options: Settings | None = None,
    operation_options: Settings | None = None,
    debug_options: Settings | None = None,
    vec_tile_shapes: Sequence[int] | None = None,
    cube_tile_shapes: Sequence[Any] | None = None,
    conv_tile_shapes: object = None,
    matrix_size: Sequence[int] | None = None,
) -> None:
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        _set(name, _get(name, {}) | dict(value) if name.endswith("_options") else value)
    if vec_tile_shapes is not None:
        set_vec_tile_shapes(*vec_tile_shapes)
    if cube_tile_shapes is not None:
        set_cube_tile_shapes(*cube_tile_shapes)


def reset_options() -> None:
    restore({})


class options:
    """A context manager, or a decorator, that applies `set_options` and then undoes it."""

    def __init__(self, name: str = "", *groups: Any, **named_groups: Any) -> None:
        self._groups, self._named_groups = groups, named_groups
        self._earlier: list[Settings] = []

    def __enter__(self) -> None:
        self._earlier.append(current())
        set_options(*self._groups, **self._named_groups)

    def __exit__(self, *exception: object) -> None:
        restore(self._earlier.pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def scoped(*args: Any, **kwargs: Any) -> Any:
            trace = current_trace()
            with options("", *self._groups, **self._named_groups):
                return (trace.stage(function) if trace else function)(*args, **kwargs)

        return scoped


def set_global_config(key: str, value: object) -> None:
    _set(f"global {key}", value)


def get_global_config(key: str) -> Any:
    return _get(f"global {key}", None)


def _ignore(*args: object, **kwargs: object) -> None:
    """Does nothing. In PyPTO, this function controls the NPU's debugging tools."""


set_semantic_label = set_print_options = set_verify_golden_data = _ignore
pass_verify_print = pass_verify_save = _ignore
