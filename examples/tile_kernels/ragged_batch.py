"""Mean-pools each sequence of a padded batch over its own length. One build serves any batch."""

import tilewright as tw

TILE = 32


@tw.jit
def mean_pool(
    tokens: tw.Tensor([tw.DYNAMIC, tw.DYNAMIC, tw.STATIC], tw.DT_FP32),  # [batch, longest, width]
    lengths: tw.Tensor([tw.DYNAMIC], tw.DT_INT32),
    out: tw.Tensor([tw.DYNAMIC, tw.STATIC], tw.DT_FP32),
) -> None:
    batch, _, width = tokens.shape
    tw.set_vec_tile_shapes(1, TILE, 128)
    for b in tw.loop(batch):
        length = lengths[b]
        total = tw.zeros(1, width)
        for start in tw.loop(0, length, TILE):
            rows = min(length - start, TILE)
            tile = tw.view(tokens, [1, TILE, width], [b, start, 0], valid_shape=[1, rows, width])
            total = total + tw.sum(tile, dim=1)
        out[b:, 0:] = total / max(length, 1)
