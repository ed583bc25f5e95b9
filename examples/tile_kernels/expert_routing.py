"""Sends each token to its best k experts, and counts each expert's load."""

import tilewright as tw

TILE = 64
TOKENS = tw.Tensor([tw.DYNAMIC, tw.STATIC])


@tw.jit
def route(
    x: TOKENS, router: tw.Tensor(), weights: TOKENS, experts: TOKENS, load: tw.Tensor(), k: int
) -> None:
    tw.set_vec_tile_shapes(TILE, 64)
    tw.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
    load.fill_(0)
    for start in tw.loop(0, x.shape[0], TILE):
        logits = tw.matmul(x[start : start + TILE], router, tw.DT_FP32, b_trans=True)
        best, chosen = tw.topk(tw.softmax(logits, -1), k)
        weights[start:] = best / tw.sum(best, -1, keepdim=True)
        experts[start:] = chosen
        picks = tw.scatter(tw.full(logits.shape, 0, load.dtype), 1, chosen, 1)
        tw.atomic_add(tw.sum(picks, 0), [0], load)
