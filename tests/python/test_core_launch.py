"""Launches from Python: arguments, copies, cores that meet, findings, the page and the cache."""

import ctypes
import functools
import json
import struct
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import tilewright as tw
from core_support import PRELUDE, build, rules_of, same, write
from support import run_script

TOOLS = """
template <class T> GlobalTensor<T> global(T* data) { GlobalTensor<T> g; g.SetGlobalBuffer(data); return g; }
template <class T> LocalTensor<T> local(int first, int count) { return {TPosition::VECCALC, uint32_t(first), uint32_t(count)}; }
"""
COPIES = TOOLS + """
__global__ void copy(int16_t* x, int16_t* y, int16_t* image, int64_t* p) {
  auto t = local<int16_t>(0, 4096);
  Duplicate(t, -1, 4096); PipeBarrier<PIPE_ALL>();
  if (p[0] == 0) DataCopy(t, global(x), {p[1], p[2], p[3], p[4]});
  if (p[0] == 1) DataCopyPad(t, global(x), {p[1], p[2], p[3], p[4], 0}, {true, p[5], p[6], 7});
  if (p[0] == 2) DataCopyPad(t, global(x), {p[1], p[2], p[3], p[4]}, {true, p[5], p[6], 7});
  PipeBarrier<PIPE_ALL>();
  DataCopy(global(image), t, 4096);
  DataCopyParams back(p[1], p[2], 0, 0);
  back.srcGap = p[4]; back.dstGap = p[3];
  if (p[0] == 0) DataCopy(global(y), t, back); else DataCopyPad(global(y), t, back);
}"""  # fmt: skip


@pytest.mark.parametrize("form", range(3))
def test_copies(form):
    rng = np.random.default_rng(form)
    x = np.arange(100, 4196, dtype="i2")
    for _ in range(60):
        count, length, gap, local_gap = rng.integers(0, [6, 9 if form == 0 else 50, 5, 3])
        left, right = rng.integers(0, 17, 2) * rng.integers(0, 2) * (form > 0)
        unit = 16 if form == 0 else 1
        y, image = np.zeros((2, 4096), "i2")
        in_bytes = 1 if form == 0 else 2
        p = np.array([form, count, length * in_bytes, gap * in_bytes, local_gap, left, right])
        assert not build(COPIES)(x, y, image, p).findings

        length, gap = length * unit, gap * unit
        wanted, stored = np.full(4096, -1), np.zeros(4096)
        slot = -(-(left + length + right) // 16) * 16
        for i in range(count if length else 0):
            chunk, start = x[i * (length + gap) :][:length], i * (slot + 16 * local_gap)
            wanted[start:][:slot] = 7 if left or right else chunk[0]
            wanted[start + left :][:length] = chunk
        for i in range(count):
            stored[i * (length + gap) :][:length] = wanted[
                i * (-(-length // 16) + local_gap) * 16 :
            ][:length]
        same(image, wanted)
        same(y, stored)


MEETING = TOOLS + """
__global__ void meet(int* slots, int* totals, int rounds) {
  auto t = local<int>(0, 512);
  const int core = GetBlockIdx(), cores = GetBlockNum();
  for (int round = 0; round < rounds; ++round) {
    Duplicate(t, core + round, 8); Order<V_MTE3>(); DataCopy(global(slots)[8 * core], t, 8);
    SyncAll();
    DataCopy(t, global(slots)[8 * ((core + 1) % cores)], 8);
    SyncAll();
    SetAtomicAdd<int>(); DataCopy(global(totals), t, 8);
    SetAtomicMax<int>(); DataCopy(global(totals)[8], t, 8);
    SetAtomicMin<int>(); DataCopy(global(totals)[16], t, 8);
    SetAtomicNone(); Order<MTE3_V>();
  }
}"""  # fmt: skip


@pytest.mark.parametrize("threads", ["1", "3"])
def test_48_blocks_meet(tmp_path, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    run_script(
        tmp_path,
        f"""
import numpy as np, tilewright as tw
totals = np.full(24, 5, np.int32)
kernel = tw.ascendc.load({str(write(PRELUDE + MEETING))!r})
assert not kernel(np.zeros(8 * 48, np.int32), totals, 3, blocks=48).findings
assert list(totals[::8]) == [5 + sum(c + r for c in range(48) for r in range(3)), 49, 0], totals
""",
    )


ODDS_AND_ENDS = TOOLS + """
struct Pair { int32_t first; double second; };
namespace outer { namespace inner {
template <class T, int N, bool B> __global__ void values(T* out, int8_t small, float real, Pair pair, GM_ADDR absent) {
  const double values[] = {N, B, SCALE, small, real, pair.first, pair.second, absent == nullptr, TILING_KEY_VAR};
  for (int i = 0; i < 9; ++i) out[i] = values[i];
}}}
__global__ void each(int* out) { global(out).SetValue(16 * block_idx, block_num - block_idx); }
__global__ void relay(int* flags) {
  auto g = global(flags);
  while (block_idx + 1 < block_num && g.GetValue(16 * block_idx + 16) == 0) {}
  g.SetValue(16 * block_idx, 1);
}
__global__ void list(GM_ADDR tensors, float* out) {
  ListTensorDesc all(tensors);
  for (uint32_t i = 0; i < all.GetSize(); ++i) {
    uint64_t shape[8]; TensorDesc<float> one; one.SetShapeAddr(shape); all.GetDesc(one, i);
    out[i] = global(all.GetDataPtr<float>(i)).GetValue(one.GetShape(0) * one.GetShape(1) - 1);
  }
}
__global__ void stray(float* out, int64_t how, int divisor) {
  auto t = local<float>(0, 4096);
  Duplicate(t, 1, 4096); Order<V_MTE3>();
  if (how == 0) DataCopy(global(out - 8), t, 4096);
  if (how == 1) out[1 << 17] = 1;
  if (how == 2) out[0] = how / divisor;
}
extern "C" __global__ __aicore__ void exp(GM_ADDR out) { *(float*)out = exp(0.0) + abs(-0.5F); }
__global__ void print(GM_ADDR) {
  auto t = local<half>(0, 16); CreateVecIndex(t, 0.5, 16);
  printf("%d %u %x %.2f %s %5d|%%\\n", int64_t(1) << 40, 7U, 255, t.GetValue(1), "text", block_idx);
  DumpTensor(t, 9, 3);
}"""  # fmt: skip


def odd(entry, **options):
    return tw.ascendc.load(odd.path, entry, defines={"SCALE": 2.5}, **options)


odd.path = write(PRELUDE + "#include <math.h>\n" + ODDS_AND_ENDS)


class Pair(ctypes.Structure):
    _fields_ = [("first", ctypes.c_int32), ("second", ctypes.c_double)]


def test_arguments_and_their_errors():
    kernel = odd("values", template=[torch.float64, -4, True])
    out = torch.zeros(9, dtype=torch.float64)
    good = [out, -3, 0.25, Pair(6, 1.5), None]
    kernel(*good, tiling_key=11)
    assert out.tolist() == [-4, 1, 2.5, -3, 0.25, 6, 1.5, 1, 11]
    for place, bad, message in [
        (0, out.float(), "argument 1 .* is FP32, and the parameter points to FP64"),
        (0, out[::2], "not contiguous"),
        (0, 5, "must be a tensor"),
        (0, "text", "of type str"),
        (1, 200, "argument 2 .* is 200, which .* INT8, cannot hold"),
        (1, 1.5, "cannot hold"),
        (2, out, "must be a number"),
        (3, b"short", "must be the 16 bytes of a struct"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            kernel(*good[:place], bad, *good[place + 1 :])
    with pytest.raises(tw.UserError, match="takes 5 arguments, and is given 1"):
        kernel(out)
    with pytest.raises(tw.UserError, match="no rule '999'"):
        kernel(*good, suppress=[999])


def test_entries_and_their_errors(tmp_path):
    with pytest.raises(
        tw.UserError, match="several entries, so name one: outer::inner::values, each"
    ):
        odd(None)
    with pytest.raises(tw.UserError, match="no entry 'sub'"):
        odd("sub")
    with pytest.raises(tw.UserError, match="takes 0 template arguments, and is given 1"):
        odd("each", template=[1])
    with pytest.raises(tw.UserError, match="there is no file"):
        tw.ascendc.load(tmp_path / "missing.cpp")
    with pytest.raises(tw.CompilerError, match=r"(?s)does not build.*kernel.cpp:7:.*nonsense"):
        build("__global__ void f() { nonsense(); }")
    out = np.zeros(1, "f4")
    odd("exp")(out)
    assert out[0] == 1.5


def test_blocks_run_in_waves():
    out = np.zeros((65535, 16), "i4")
    assert not odd("each")(out, blocks=65535).findings
    same(out[:, 0].copy(), np.arange(65535, 0, -1))


def test_a_core_that_polls_lets_the_others_run():
    flags = np.zeros((8, 16), "i4")
    odd("relay")(flags, blocks=8, check=False)
    assert flags[:, 0].all()


UNRULY = TOOLS + """
TPipe shared_pipe;
int depth(int n) { volatile char room[999]; room[0] = n; return n ? depth(n + 1) + room[0] : 0; }
__global__ void unruly(int* data, int how) {
  volatile int* flags = data;
  TQue<TPosition::VECIN, 1> queue; TBuf<> buffer;
  shared_pipe.InitBuffer(queue, 1, 64); shared_pipe.InitBuffer(buffer, 64);
  while (how == 1 && flags[0] == 0) {}
  while (how == 2 && !queue.HasTensorInQue()) {}
  while (how == 3) Duplicate(buffer.Get<int>(), 0, 8);
  if (how == 4) data[0] = depth(1);
  while (GetBlockIdx() < 3 && flags[GetBlockIdx() + 1] == 0) {}
  flags[GetBlockIdx()] = uint32_t(buffer.Get<int>().GetPhyAddr()) + (ORIG_DTYPE_X == DT_BF16);
}"""  # fmt: skip


@functools.cache
def unruly():
    return tw.ascendc.load(write(PRELUDE + UNRULY), defines={"DTYPE_X": torch.bfloat16})


def test_a_core_that_spins_on_a_pointer_lets_the_others_run():
    flags = np.zeros(4, "i4")
    assert not unruly()(flags, 0, blocks=4).findings
    assert list(flags) == [65] * 4


@pytest.mark.parametrize("how", [1, 2, 3])
def test_an_endless_loop_is_a_finding(how, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_HANG_TIMEOUT", "0.1")
    assert rules_of(unruly().launch(np.zeros(4, "i4"), how, blocks=4)) == {(45, "error")}


def test_endless_recursion_is_a_finding():
    assert "overflowed its stack" in str(unruly().launch(np.zeros(4, "i4"), 4, blocks=4))


def test_tensor_lists():
    out = np.zeros(3, "f4")
    odd("list")([np.arange(n * 3, dtype="f4").reshape(n, 3) for n in (1, 4, 2)], out)
    assert list(out) == [2, 11, 5]


@pytest.mark.parametrize("check", [True, False])
def test_nothing_outside_a_tensor_is_touched(check):
    whole = np.zeros(5000, "f4")
    assert rules_of(odd("stray").launch(whole[100:110], 0, 0, check=check)) == {(6, "error")}
    assert list(np.flatnonzero(whole)) == list(range(100, 110))
    whole.setflags(write=False)
    assert "read-only" in str(odd("stray").launch(whole, 0, 0, check=check))


def test_a_crash_is_a_finding():
    for how, message in [(1, "pointer that leads out"), (2, "divided an integer by zero")]:
        with pytest.raises(tw.ascendc.CheckError, match=message):
            odd("stray")(np.zeros(8, "f4"), how, 0, blocks=3)


def test_printing(capfd, monkeypatch):
    odd("print")(None)
    assert capfd.readouterr().out.splitlines() == [
        "1099511627776 7 ff 1.50 text     0|%",
        "DumpTensor: desc=9, addr=0, data_type=half, position=UB",
        "[0.5, 1.5, 2.5]",
    ]
    monkeypatch.setenv("ASCENDC_DUMP", "0")
    odd("print")(None)
    assert not capfd.readouterr().out


SWAPPED = """
__global__ void twice(GM_ADDR input, GM_ADDR output, GM_ADDR, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(uint32_t, tiles, tiling);
  GlobalTensor<float> x, y;
  x.SetGlobalBuffer((float*)input + 64 * tiles * GetBlockIdx());
  y.SetGlobalBuffer((float*)output + 64 * tiles * GetBlockIdx());
  TPipe pipe; TQue<TPosition::VECIN, 2> in; TQue<TPosition::VECOUT, 2> out; TBuf<> scratch;
  pipe.InitBuffer(in, 2, 256); pipe.InitBuffer(out, 2, 256);
  pipe.InitBuffer(scratch, 256);
  for (uint32_t i = 0; i < tiles; ++i) {
    auto a = in.AllocTensor<float>(); DataCopy(a, x[64 * i], 64); in.EnQue(a); a = in.DeQue<float>();
    auto b = out.AllocTensor<float>();  // tilewright: allow 30, 23
    Add(scratch.Get<float>(), a, a, 64); in.FreeTensor(a);
    b = scratch.Get<float>();
    out.EnQue(b);  // <script>"&
    b = out.DeQue<float>(); DataCopy(y[64 * i], b, 64);
    out.FreeTensor(b);
  }
}"""
ENQUEUE_LINE = (PRELUDE + SWAPPED).partition("out.EnQue")[0].count("\n") + 1


def run_swapped(**options):
    x = np.arange(3 * 20 * 64, dtype="f4")
    y = np.zeros_like(x)
    report = build(SWAPPED).launch(x, y, blocks=3, tiling=struct.pack("I", 20), **options)
    same(y, 2 * x)
    return report


def test_a_foreign_buffer_passes_through_a_queue():
    report = run_swapped()
    finding = report.findings[0]
    assert (finding.rule, finding.line, finding.cores, finding.times) == (
        27,
        ENQUEUE_LINE,
        (0, 1, 2),
        60,
    )
    assert rules_of(report) == {(27, "error"), (32, "error")}
    assert str(finding).startswith(f"{finding.file}:{ENQUEUE_LINE}: error: EnQue is given")
    for part in ["[rule 27]", "cores 0-2", "InitBuffer(scratch", "on the device:", "usual fix:"]:
        assert part in str(finding)
    assert not run_swapped(check=False).findings


def test_suppression(monkeypatch):
    def lines(**options):
        return [finding.line for finding in run_swapped(**options).findings if finding.rule == 27]

    both = [ENQUEUE_LINE, ENQUEUE_LINE + 2]
    assert lines(suppress=["27:other.cpp", "27:nel.cpp", 32]) == both
    assert lines(suppress=[f"27:kernel.cpp:{ENQUEUE_LINE}"]) == both[1:]
    assert lines(suppress="27:kernel.cpp") == []
    monkeypatch.setenv("TILEWRIGHT_SUPPRESS", "1, 27")
    assert lines() == []


def test_counters_json_and_page(tmp_path):
    report = run_swapped()
    core = report.cores[2]
    assert (core.bytes_loaded, core.bytes_stored, core.local_bytes) == (5120, 5120, 1280)
    assert core.operations == {"MTE2": 20, "V": 20, "MTE3": 20}
    assert (report.traffic["argument 1"], report.traffic["argument 2"]) == ((15360, 0), (0, 15360))
    report.save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())[0]["line"] == ENQUEUE_LINE

    tags, text = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = text.append
    parser.feed(report.html())
    assert not {"script", "link", "src", "href"} & set(tags)
    for part in ['out.EnQue(b);  // <script>"&', "1,280 of 196,608", "15,360", "MTE2"]:
        assert part in "".join(text)


@pytest.mark.parametrize("option", ["-isystem", "-idirafter"])
def test_the_cache_follows_the_users_system_headers(tmp_path, option):
    (source := tmp_path / "k.cpp").write_text(
        "#include <n.h>\n__global__ void k(int* x) { *x = N; }"
    )
    for value in (1, 2):
        (tmp_path / "n.h").write_text(f"#define N {value}")
        kernel = tw._native.CoreKernel(
            source, "", [], [f"{option}{tmp_path}"], tw._native.find_chip("A2")
        )
        tw.ascendc.Kernel(kernel)(out := np.zeros(1, "i4"))
        assert out[0] == value


def test_the_cache_follows_included_files(tmp_path, cache_dir, monkeypatch):
    folder = tmp_path / 'a "b" 目录'
    folder.mkdir()
    compiler, log = tmp_path / "c++", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\necho >> "{log}"\nexec c++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("TILEWRIGHT_CXX", str(compiler))
    source = folder / "k.cpp"
    source.write_bytes(b'\xef\xbb\xbf#include "a.h"\r\n__global__ void k(int* x) { *x = N; }\r\n')

    def value_with(**headers):
        for name, content in headers.items():
            (folder / f"{name}.h").write_text(content)
        log.write_text("")
        out = np.zeros(1, "i4")
        tw.ascendc.load(source)(out)
        return out[0], bool(log.read_text())

    assert value_with(a="#define N 1") == (1, True)
    assert value_with() == (1, False)
    assert value_with(a='#include "b.h"', b="#define N 2") == (2, True)
    assert value_with(b="#define N 3") == (3, True)
    assert value_with(b="#define N 2") == (2, False)


@pytest.mark.parametrize("check", [True, False])
def test_a_launch_tells_autograd_what_it_wrote(check):
    kernel = build(
        TOOLS
        + "__global__ void f(float* x, float* y) { global(y).SetValue(0, global(x).GetValue(0)); }"
    )
    x, y = torch.ones(8), torch.zeros(8)
    kernel.launch(x, y, check=check)
    assert (x._version, y._version, y[0]) == (0, 1, 1)
