"""Settings that tune a kernel for the device. None of them changes a value."""

from contextvars import ContextVar

from tilewright._scalars import to_int

_vec_tile_shapes: ContextVar[tuple[int, ...]] = ContextVar("vec_tile_shapes", default=())


def set_vec_tile_shapes(*sizes: int) -> None:
    """A hint for the device. On the CPU, tiles follow from the caches."""
    _vec_tile_shapes.set(tuple(to_int("set_vec_tile_shapes", size) for size in sizes))


def get_vec_tile_shapes() -> list[int]:
    return list(_vec_tile_shapes.get())
