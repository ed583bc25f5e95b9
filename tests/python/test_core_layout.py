"""Reductions, indexing, transposes and sorting on the core model, against NumPy."""

import numpy as np
import pytest

from core_support import Cases, image_of, same, view

B, D, TMP = 16384, 32768, 57344
DTYPES = {"half": np.dtype("f2"), "float": np.dtype("f4")}
cases = Cases()
rng = np.random.default_rng(7)


def case(body, names=DTYPES):
    """Parametrises a test by `run` and `dtype`."""
    setup = f"auto a = at<T>(0), d = at<T>({D}), tmp = at<T>({TMP}); auto b = at<uint32_t>({B});"
    body += "; Duplicate(tmp.ReinterpretCast<int>(), 0, 2048)"  # What it holds is garbage.
    rows = [
        pytest.param(cases.add(f"using T = {n}; {setup} {body}"), names[n], id=n) for n in names
    ]
    return pytest.mark.parametrize(("run", "dtype"), rows)


def tree(values):
    while values.shape[-1] > 1:
        values = values[..., ::2] + values[..., 1::2]
    return values[..., 0]


def padded(values, length):
    return np.concatenate([values, np.zeros(-values.size % length, values.dtype)])


def result(run, values, *numbers, **more):
    image = image_of(at0=values, **more)
    run(image, *numbers)
    return view(image, D, values.dtype)


@case("ReduceSum(d, a, tmp, p[0]); ReduceSum(d[1], a, tmp, 40, 11, 9)")
def test_sums_have_the_hardwares_order(run, dtype):
    lanes = 256 // dtype.itemsize
    values = rng.normal(0, 3, 3000).astype(dtype)
    for count in [1, 63, 64, 129, 3000]:
        sums = result(run, values, count)
        same(
            sums[:1], np.add.accumulate(tree(padded(values[:count], lanes).reshape(-1, lanes)))[-1]
        )
    rows = [padded(values[r * 9 * lanes // 8 :][:40], lanes) for r in range(11)]
    same(sums[1:2], tree(padded(tree(np.array(rows)), 16)))


@case(
    "ReduceMax(d, a, tmp, p[0], true); ReduceMin(d[2], a, tmp, p[0], true); ReduceMax(d[4], a, tmp, 5, 3, 8)"
)
def test_extremes_give_the_first_winner(run, dtype):
    values = rng.integers(-40, -1, 2000).astype(dtype)
    for count in [1, 70, 2000, -2000]:
        if count < 0:
            values[[700, 900]] = np.nan
        some = values[: abs(count)]
        found = result(run, values, abs(count))
        same(found[0:4:2].copy(), [some.max(), some.min()])
        assert list(found.view(f"u{dtype.itemsize}")[1:4:2]) == [some.argmax(), some.argmin()]
    assert found[4] == values[:1536].reshape(-1, 256 // dtype.itemsize)[:3, :5].max()


@case("""WholeReduceSum(d, a, 37, 5, 2, 1, 8); RepeatReduceSum(d[16], a, 5, 37, 0, 1, 1, 8);
    WholeReduceMax(d[32], a, 37, 5, 1, 1, 8); WholeReduceMin(d[48], a, 37, 5, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE);
    ReduceRepeat<ReduceType::MIN>(d[64], a, 37, 5, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    WholeReduceMax(d[80], a, 37, 5, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX);
    BlockReduceSum(d[128], a, 5, 37, 1, 1, 8); ReduceDataBlock<ReduceType::MAX>(d[192], a, 37, 5, 1, 1, 8);
    PairReduceSum(d[256], a, 5, 36, 1, 1, 8); Sum(d[1024], a, {5, 256 / sizeof(T), 37})""")
def test_reductions_within_repeats(run, dtype):
    lanes, block, index = 256 // dtype.itemsize, 32 // dtype.itemsize, f"u{dtype.itemsize}"
    values = rng.integers(-20, 20, (5, lanes)).astype(dtype)
    rows = values[:, :37]
    d = result(run, values, **{f"at{D}": np.full(1024, 99, dtype)})
    for sums in [d[0:10:2], d[16:21], d[1024:1029]]:
        assert (sums == rows.sum(1)).all()
    assert (d[32:42:2] == rows.max(1)).all()
    assert (d[33:42:2].view(index) == rows.argmax(1)).all()
    assert (d[48:58:2].view(index) == rows.argmin(1)).all()
    assert (d[49:58:2] == rows.min(1)).all()
    assert (d[64:69] == rows.min(1)).all()
    assert (d[80:96].view("u4")[:5] == rows.argmax(1)).all()
    for start, reduce in [(128, np.sum), (192, np.max)]:
        wanted = [
            [reduce(row[k * block :][:block]) if k * block < 37 else 99 for k in range(8)]
            for row in rows
        ]
        assert (d[start:][:40].reshape(5, 8) == wanted).all()
    assert (
        d[256:][: 5 * lanes // 2].reshape(5, -1)[:, :18] == rows[:, 0:36:2] + rows[:, 1:36:2]
    ).all()


@case("Gather(d, a, b, 8, 300); Gather(d[512], a, b, 0, 5, 2, 16)")
def test_gather(run, dtype):
    values, indices = rng.normal(size=999).astype(dtype), rng.integers(0, 990, 300)
    d = result(run, values, **{f"at{B}": (indices * dtype.itemsize).astype("u4")})
    same(d[:300], values[indices + 8 // dtype.itemsize])
    lanes = 256 // dtype.itemsize
    same(d[512 + 2 * lanes :][:5], values[indices[lanes:][:5]])


@case("""uint64_t kept;
    if (p[0]) GatherMask(d, a, p[0], false, 0, {1, 3, 8, 0}, kept);
    else GatherMask(d, a, b, true, 70, {1, 2, 16, 1}, kept);
    d.SetValue(2000, kept)""")
def test_gather_mask(run, dtype):
    lanes = 256 // dtype.itemsize
    values, bits = rng.normal(size=512).astype(dtype), rng.integers(0, 2, (2, 256)).astype(bool)
    fixed = [np.s_[0::2], np.s_[1::2], *(np.s_[k::4] for k in range(4)), np.s_[:]]
    chosen = np.concatenate([values[2 * lanes * r :][:70][bits[r, :70]] for r in range(2)])
    for pattern, wanted in enumerate([chosen, *(values[: 3 * lanes][part] for part in fixed)]):
        d = result(run, values, pattern, **{f"at{B}": np.packbits(bits, bitorder="little")})
        assert d[2000] == wanted.size
        same(d[: wanted.size], wanted)


@case("""uint32_t shape[] = {5, 48}, column[] = {5, 1}, row[] = {1, 48}, one[] = {1};
    Broadcast<T, 2, 1>(d, a, shape, column); BroadCast<T, 2, 0>(d[256], a, shape, row, at<uint8_t>(57344));
    Broadcast<T, 1, 0>(d[512], a, shape, one); Brcb(d[1024], a, 2, {2, 16});
    UnPad(d[2048], a, {0, 3}, UnPadTiling{4, 16})""")
def test_broadcasts(run, dtype):
    values, block = rng.normal(size=64).astype(dtype), 32 // dtype.itemsize
    d = result(run, values)
    same(d[:240], np.repeat(values[:5], 48))
    same(d[256:496], np.tile(values[:48], 5))
    same(d[512:517], np.repeat(values[0], 5))
    same(d[1024:][: 32 * block].reshape(16, 2, block)[:, 0].copy(), np.repeat(values[:16], block))
    same(d[2048:2100], values.reshape(4, 16)[:, :13])


@case("Transpose(d, a); Transpose(a, a); DataCopy(d[256], a, 256)", {"half": DTYPES["half"]})
def test_square_transpose(run, dtype):
    values = rng.normal(size=(16, 16)).astype(dtype)
    same(result(run, values)[:512], [values.T, values.T])


ANY_WIDTH = DTYPES | {"uint8_t": np.dtype("u1")}


@case("""Transpose(d, a, at<uint8_t>(57344), {2, 3, 4, 8, TransposeType::TRANSPOSE_NCHW2NHWC});
    Transpose(d[256], a, at<uint8_t>(57344), {2, 3, 4, 8, TransposeType::TRANSPOSE_NHWC2NCHW})""", ANY_WIDTH)  # fmt: skip
def test_channel_transposes(run, dtype):
    values = np.arange(192).astype(dtype)
    d = result(run, values)
    same(d[:192], values.reshape(2, 3, 32).transpose(0, 2, 1))
    same(d[256:448], values.reshape(2, 32, 3).transpose(0, 2, 1))


@case("""constexpr int kBlock = 32 / sizeof(T); LocalTensor<T> to[16], from[16]; uint64_t toAt[16], fromAt[16];
    for (int i = 0; i < 16; ++i) { to[i] = d[i * kBlock]; from[i] = a[i * kBlock]; }
    TransDataTo5HD(to, from, {true, false, 2, 16, 16});
    for (int i = 0; i < 16; ++i) { toAt[i] = to[i].GetPhyAddr(); fromAt[i] = from[i].GetPhyAddr(); }
    TransDataTo5HD<T>(toAt, fromAt, {true, false, 1, 32, 16})""", ANY_WIDTH)  # fmt: skip
def test_block_transposes(run, dtype):
    block = 32 // dtype.itemsize
    values = rng.integers(0, 200, (2, 16, block)).astype(dtype)
    d = result(run, values)[: 48 * block].reshape(3, 16, block)
    for square, source in zip(d, values[[0, 1, 1]], strict=True):
        same(square[:, 16:].copy() if block == 32 else square, source[:, :16].T)


@case("""Sort32(tmp, a, b, 4); constexpr int kRun = 256 / sizeof(T); uint16_t lengths[] = {32, 32, 32, 32}, n[4];
    MrgSort(a, MrgSortSrcList(tmp, tmp[kRun], tmp[2 * kRun], tmp[3 * kRun]), {lengths, bool(p[0]), 15, 1});
    GetMrgSortResult(n[0], n[1], n[2], n[3]); d.SetValue(200, n[0] + n[1] + n[2] + n[3]);
    Extract(d, at<uint32_t>(49152), a, 4)""")
def test_sorting(run, dtype):
    scores = rng.integers(0, 40, 128).astype(dtype)
    order = np.argsort(-scores, kind="stable")
    first_end = min(np.flatnonzero(order // 32 == k)[-1] for k in range(4)) + 1
    for stops, count in enumerate([128, first_end]):
        d = result(run, scores, stops, **{f"at{B}": np.arange(128, dtype="u4")})
        assert d[200] == count
        same(d[:count], scores[order[:count]])
        same(d.view("u4")[4096:][:count], order[:count])
