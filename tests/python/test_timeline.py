"""The timeline's estimates, on kernels whose bottleneck is known. No test reads a clock."""

import itertools
import json

import numpy as np
import pytest

import tilewright as tw
from ascendc import run
from core_support import PRELUDE, build

STREAM = """__global__ void run(float* from, float* to, int buffers, int rounds) {
  GlobalTensor<float> x, y; x.SetGlobalBuffer(from); y.SetGlobalBuffer(to);
  TPipe pipe; TQue<TPosition::VECIN, 1> in; TQue<TPosition::VECOUT, 1> out;
  pipe.InitBuffer(in, buffers, 32768); pipe.InitBuffer(out, buffers, 32768);
  for (int i = 0; i < 32; ++i) {
    auto a = in.AllocTensor<float>(); DataCopy(a, x[8192 * i], 8192); in.EnQue(a); a = in.DeQue<float>();
    auto b = out.AllocTensor<float>();
    for (int j = 0; j < rounds; ++j) Exp(b, a, 8192);
    in.FreeTensor(a); out.EnQue(b); b = out.DeQue<float>(); DataCopy(y[8192 * i], b, 8192); out.FreeTensor(b);
  }
}"""


def stream(buffers=2, rounds=2, **options):
    return build(STREAM)(*np.zeros((2, 32 * 8192), "f4"), buffers, rounds, **options)


def test_two_buffers_beat_one():
    single, double = stream(1).timeline(), stream(2).timeline()
    assert double.cycles < 0.7 * single.cycles
    assert double.busy["V"] > single.busy["V"]


def test_a_pipe_is_busy_for_as_long_as_its_rate_says():
    timeline = stream(rounds=20).timeline({"start_latency": 0})
    assert timeline.busy["V"] * timeline.cycles == pytest.approx(32 * 20 * 8192 / 32)
    assert timeline.bound == "vector"
    line = next(i for i, text in enumerate((PRELUDE + STREAM).splitlines(), 1) if "Exp" in text)
    assert timeline.critical_path[0][1:4] == (line, "Exp", "V")
    assert sum(share.cycles for share in timeline.critical_path) == pytest.approx(timeline.cycles)
    assert "has not been compared with a device" in str(timeline)


def test_a_long_add_is_bound_by_memory():
    x, y, out = np.zeros((3, 1 << 22), "f4")
    timeline = run.add(x, y, out, blocks=48).timeline()
    assert timeline.bound == "memory"
    least = 3 * x.nbytes / timeline.rates["global_gb_per_s"].value / 1000
    assert least <= timeline.microseconds < 1.25 * least


def test_a_large_product_is_bound_by_the_cube():
    @tw.jit(target="ascendc")
    def product(a: tw.Tensor(), b: tw.Tensor(), out: tw.Tensor()):
        out[:] = tw.matmul(a, b, tw.DT_FP16)

    a, b, out = np.zeros((3, 4096, 4096), "f2")
    timeline = product(a, b, out).timeline()
    assert timeline.bound == "cube"
    assert timeline.busy["M"] > 0.8
    assert timeline.busy["M"] * timeline.cycles == pytest.approx(4096**3 / 4096 / 24)


def test_a_low_level_kernel_shows_the_cube_s_pipes():
    a, b = np.zeros((2, 256, 256), "f2")
    timeline = run.mmad(a, b, np.zeros((256, 256), "f4"), blocks=1).timeline()
    assert timeline.cores.keys() == {"cube core 0"}
    assert timeline.busy.keys() == {"cube MTE2", "MTE1", "M", "FIX"}


def test_rates_can_be_overridden(monkeypatch):
    report = stream()
    usual = report.timeline()
    assert usual.rates["global_latency"].is_guess
    assert not usual.rates["vector"].is_guess
    slower = report.timeline({"slow_vector": 1})
    assert slower.cycles > 10 * usual.cycles
    monkeypatch.setenv("TILEWRIGHT_RATES", "slow_vector=1, clock_ghz=1")
    assert report.timeline({"clock_ghz": 1.85}).cycles == slower.cycles
    for rates, complaint in [({"speed": 1}, "no rate 'speed'"), ({"vector": 0}, "cannot be 0")]:
        with pytest.raises(tw.UserError, match=complaint):
            report.timeline(rates)


def test_an_unchecked_launch_has_no_timeline():
    with pytest.raises(tw.UserError, match="under the checker"):
        stream(check=False).timeline()


def test_a_very_long_launch_is_cut_short():
    assert stream(rounds=1100).timeline().is_partial
    assert not stream().timeline().is_partial


def test_the_trace_and_the_page(tmp_path):
    report = stream()
    report.timeline().save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    pipes = {one["tid"]: one["args"]["name"] for one in events if one["name"] == "thread_name"}
    spans = [one for one in events if one["ph"] == "X" and pipes[one["tid"]] == "V"]
    assert [one["name"] for one in spans] == ["Exp"] * 64
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in itertools.pairwise(spans))
    page = report.html()
    assert "has not been compared with a device" in page
    assert "global_latency" in page
