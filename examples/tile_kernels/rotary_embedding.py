"""Rotary position embedding, with each token's angles looked up by its position."""

import tilewright as tw

TILE = 16
HEADS = tw.Tensor([tw.DYNAMIC, tw.STATIC, tw.STATIC])  # [tokens, heads, width]


def rotate_half(x: tw.Tensor) -> tw.Tensor:
    half = x.shape[-1] // 2
    return tw.concat([-x[..., half:], x[..., :half]], dim=-1)


@tw.jit
def rotary(
    x: HEADS, positions: tw.Tensor([tw.DYNAMIC]), cos: tw.Tensor(), sin: tw.Tensor(), out: HEADS
) -> None:
    tw.set_vec_tile_shapes(TILE, 4, 64)
    for start in tw.loop(0, x.shape[0], TILE):
        tile = tw.cast(x[start : start + TILE], tw.DT_FP32)
        places = positions[start : start + TILE]
        c, s = (tw.index_select(table, 0, places).unsqueeze(1) for table in (cos, sin))
        out[start:] = tw.cast(tile * c + rotate_half(tile) * s, x.dtype)
