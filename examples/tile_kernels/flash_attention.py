"""Attention that never holds all the scores: each block of keys updates a running softmax."""

import tilewright as tw

QUERIES, KEYS = 96, 256
HEADS = tw.Tensor([tw.DYNAMIC, tw.DYNAMIC, tw.STATIC])  # [heads, tokens, width]


@tw.jit
def flash_attention(q: HEADS, k: HEADS, v: HEADS, out: HEADS, causal: bool = False) -> None:
    heads, queries, width = q.shape
    tw.set_vec_tile_shapes(1, 32, 128)
    tw.set_cube_tile_shapes([96, 96], [64, 128], [128, 128])
    for h in tw.loop(heads):
        for i in tw.loop(0, queries, QUERIES):
            q_tile = tw.view(q, [1, QUERIES, width], [h, i, 0])
            top = tw.Tensor([1, QUERIES, 1], tw.DT_FP32)
            total = tw.Tensor([1, QUERIES, 1], tw.DT_FP32)
            mixed = tw.Tensor([1, QUERIES, width], tw.DT_FP32)
            visible = min(k.shape[1], i + QUERIES) if causal else k.shape[1]
            for j in tw.loop(0, visible, KEYS):
                k_tile, v_tile = (tw.view(t, [1, KEYS, width], [h, j, 0]) for t in (k, v))
                scores = tw.matmul(q_tile, k_tile, tw.DT_FP32, b_trans=True) * width**-0.5
                if causal:
                    scores = scores + tw.triu(tw.full(scores.shape, -1e30, scores.dtype), i - j + 1)
                new_top = tw.amax(scores, -1, keepdim=True)
                if tw.is_loop_begin(j):
                    weights = tw.exp(scores - new_top)
                    total[:] = tw.sum(weights, -1, keepdim=True)
                    mixed[:] = tw.matmul(tw.cast(weights, v.dtype), v_tile, tw.DT_FP32)
                else:
                    new_top = tw.maximum(top, new_top)
                    weights, decay = tw.exp(scores - new_top), tw.exp(top - new_top)
                    total[:] = total * decay + tw.sum(weights, -1, keepdim=True)
                    mixed[:] = mixed * decay + tw.matmul(
                        tw.cast(weights, v.dtype), v_tile, tw.DT_FP32
                    )
                top[:] = new_top
            out[h:, i:] = tw.cast(mixed / total, out.dtype)
