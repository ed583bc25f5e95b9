"""One decoding step over a paged cache. Each sequence has its own length and its own pages."""

import tilewright as tw

PAGES = tw.Tensor([tw.DYNAMIC, tw.STATIC, tw.STATIC, tw.STATIC])  # [pages, heads, tokens, width]
QUERIES = tw.Tensor([tw.DYNAMIC, tw.STATIC, tw.STATIC])  # [sequences, query heads, width]


@tw.jit
def paged_attention(
    q: QUERIES,
    k_pages: PAGES,
    v_pages: PAGES,
    block_table: tw.Tensor([tw.DYNAMIC, tw.DYNAMIC], tw.DT_INT32),
    lengths: tw.Tensor([tw.DYNAMIC], tw.DT_INT32),
    out: QUERIES,
) -> None:
    sequences, query_heads, width = q.shape
    _, heads, page_size, _ = k_pages.shape
    group = query_heads // heads  # The query heads that share keys and values.
    tw.set_vec_tile_shapes(1, 1, 16, 128)
    tw.set_cube_tile_shapes([16, 16], [128, 128], [128, 128])
    for s in tw.loop(sequences):
        length = lengths[s]
        for h in tw.loop(heads):
            queries = q[s, h * group : (h + 1) * group].reshape([1, 1, group, width])
            top = tw.full([1, 1, group, 1], float("-inf"), tw.DT_FP32)
            total, mixed = tw.zeros(1, 1, group, 1), tw.zeros(1, 1, group, width)
            for block in tw.loop(tw.ceildiv(length, page_size)):
                box = [1, 1, page_size, width], [block_table[s, block], h, 0, 0]
                used = [1, 1, min(length - block * page_size, page_size), width]
                keys = tw.view(k_pages, *box, valid_shape=used)
                values = tw.view(v_pages, *box, valid_shape=used)
                scores = tw.matmul(queries, keys, tw.DT_FP32, b_trans=True) * width**-0.5
                new_top = tw.maximum(top, tw.amax(scores, -1, keepdim=True))
                weights, decay = tw.exp(scores - new_top), tw.exp(top - new_top)
                total = total * decay + tw.sum(weights, -1, keepdim=True)
                mixed = mixed * decay + tw.matmul(tw.cast(weights, q.dtype), values, tw.DT_FP32)
                top = new_top
            out[s, h * group :] = tw.cast(mixed / total, out.dtype).reshape([group, width])
