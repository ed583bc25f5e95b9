"""Quantises each row to INT8 by its own largest magnitude."""

import tilewright as tw

ROWS = [tw.DYNAMIC, tw.STATIC]


@tw.jit
def quantise(
    x: tw.Tensor(ROWS), out: tw.Tensor(ROWS, tw.DT_INT8), scales: tw.Tensor(ROWS, tw.DT_FP32)
) -> None:
    tw.set_vec_tile_shapes(16, 512)
    for row, count in tw.loop_unroll(x.shape[0], unroll_list=[16, 4]):
        tile = tw.cast(x[row : row + count], tw.DT_FP32)
        scale = tw.maximum(tw.amax(tw.abs(tile), -1, keepdim=True), 1e-12) / 127
        out[row:] = tw.cast(tile / scale, tw.DT_INT8, tw.CastMode.CAST_RINT, tw.SaturationMode.ON)
        scales[row:] = scale
