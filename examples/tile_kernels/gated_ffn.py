"""A gated feed-forward block: (silu(x W_gate) * (x W_up)) W_down, a tile of tokens at a time."""

import tilewright as tw

TILE = 96
TOKENS = tw.Tensor([tw.DYNAMIC, tw.STATIC])


@tw.jit
def gated_ffn(
    x: TOKENS, w_gate: tw.Tensor(), w_up: tw.Tensor(), w_down: tw.Tensor(), out: TOKENS
) -> None:
    tw.set_vec_tile_shapes(32, 128)
    tw.set_cube_tile_shapes([96, 96], [64, 256], [128, 128])
    for start in tw.loop(0, x.shape[0], TILE):
        tile = x[start : start + TILE]
        gate = tw.matmul(tile, w_gate, tw.DT_FP32)
        hidden = gate * tw.sigmoid(gate) * tw.matmul(tile, w_up, tw.DT_FP32)
        out[start:] = tw.matmul(tw.cast(hidden, x.dtype), w_down, out.dtype)
