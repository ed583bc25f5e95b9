"""The `npu` device against the CPU. A process cannot drop it, so test_npu.py runs these apart."""

import copy
import io
import os
import warnings

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_npu
from torch.testing import assert_close
from torch_npu.testing.testcase import TestCase

import tilewright as tw
from op_support import OPERATORS


def same(actual, expected, **options):
    assert actual.device.type == "npu"
    assert_close(actual.cpu(), expected, **options)


def small_model():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(2, 4, 3), torch.nn.GroupNorm(2, 4), torch.nn.GELU()]
    return torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(36, 5))


def test_moves_copy_and_views_share():
    host = torch.arange(6.0)
    x = host.npu()
    x.view(2, 3).T[1].zero_()
    assert (x.device, x.is_npu, host.is_npu) == (torch.device("npu", 0), True, False)
    assert (x.tolist(), host.tolist()) == ([0, 0, 2, 3, 0, 5], [0, 1, 2, 3, 4, 5])
    torch.cat([x, x], out=(grown := torch.empty(0, device="npu")))
    same(grown, x.cpu().repeat(2))


def test_what_the_real_device_refuses_works_with_one_warning():
    x = torch.ones(3).npu()
    assert "npu:0" in str(x / 3)  # This must not use up the warning of FP64.
    for action, expected in [
        (x.numpy, [1, 1, 1]),
        (lambda: x + torch.ones(3), [2, 2, 2]),
        (lambda: x.double() / 3, [1 / 3] * 3),
    ]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            assert action().tolist() == action().tolist() == expected
        assert ["real device differs" in str(one.message) for one in caught] == [True]


def test_training_matches_the_cpu():
    x = torch.randn(3, 2, 5, 5)
    models = small_model(), small_model().npu()
    for model, given in zip(models, (x, x.npu()), strict=True):
        optimiser = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            model(given).square().mean().backward()
            optimiser.step()
    for ours, theirs in zip(models[1].parameters(), models[0].parameters(), strict=True):
        same(ours, theirs)


def test_saving_and_copying():
    x = torch.randn(2, 3).npu().T
    torch.save(x, file := io.BytesIO())
    for again in (torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(x)):
        same(again, x.cpu(), check_stride=True)


def test_autocast_streams_and_memory():
    x = torch.ones(64, 64, device="npu")
    with torch.npu.amp.autocast():
        assert ((x @ x).dtype, x.half().exp().dtype) == (torch.float16, torch.float32)
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    with torch.npu.stream(side := torch.npu.Stream()):
        assert torch.npu.current_stream() == side != torch.npu.default_stream()
        before = torch.npu.memory_allocated()
        y = x + 1
        assert torch.npu.memory_allocated() - before == y.nbytes
    end.record(side)
    side.wait_event(end)
    end.wait(side)
    torch.npu.current_stream().wait_stream(side)
    side.record_event().synchronize()
    assert start.elapsed_time(end) > 0


@tw.jit
def add_one(x: tw.Tensor()):
    x[:] = x + 1


def test_a_graph_records_without_running():
    x, graph = torch.zeros(4).npu(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        add_one(x)
        y = x.mul_(2) + 1
    assert x.tolist() == [0] * 4
    graph.replay()
    graph.replay()
    assert (x.tolist(), y.tolist()) == ([6] * 4, [7] * 4)


def test_load_op_takes_and_gives_its_tensors():
    x = torch.randn(100)
    same(tw.load_op(OPERATORS / "adds")(x.npu(), 2.0), x + 2)


@pytest.mark.parametrize("trains", [False, True])
def test_the_back_end_fuses_its_tensors(trains, capsys):
    torch.compiler.reset()
    x, model, on_npu = torch.randn(3, 2, 5, 5), small_model(), small_model().npu()
    with torch.set_grad_enabled(trains):
        actual = torch.compile(on_npu, backend="tilewright", options={"log": True})(x.npu())
        same(actual, expected := model(x))
    log = capsys.readouterr().err
    assert "fused, 1 of" in log, log
    assert trains or "left" not in log, log
    if trains:
        (actual.sum() + expected.sum()).backward()
        same(on_npu[0].weight.grad, model[0].weight.grad)


def test_a_negative_nan_sorts_first():
    keys = torch.tensor([7, -1, 0, 3, -1], dtype=torch.int32)
    values, order = keys.npu().view(torch.float32).sort(stable=True)
    assert values.view(torch.int32).tolist() == [-1, -1, 0, 3, 7]
    assert order.tolist() == [1, 4, 2, 3, 0]
    x = torch.tensor([[1.0, 0.0, -torch.inf, 2.0]])
    torch.testing.assert_close(
        (x / x.abs().sign()).npu().sort().values.cpu(),
        (x / x.abs().sign()).sort().values,
        equal_nan=True,
    )


def test_reference_operators():
    x, gamma = torch.randn(4, 16), torch.randn(16)
    same(torch_npu.npu_rms_norm(x.npu(), gamma.npu())[0], F.rms_norm(x, [16], gamma, 1e-6))
    same(torch.ops.npu.npu_swiglu(x.npu()), F.silu(x[:, :8]) * x[:, 8:])
    quantised, scale = torch_npu.npu_dynamic_quant(x.npu())
    same(scale, x.abs().amax(-1) / 127)
    same(quantised, (x / scale.cpu()[:, None]).round().to(torch.int8))
    product = torch_npu.npu_quant_matmul(quantised, quantised.T, scale, output_dtype=torch.half)
    same(product, (quantised.cpu().int() @ quantised.cpu().int().T * scale.cpu()).half())
    ones = torch.ones(2, 2, dtype=torch.int8).npu()
    packed = torch_npu.npu_trans_quant_param(torch.tensor([2.0]).npu(), torch.tensor([3.0]).npu())
    for scale in (packed, packed.view(torch.uint64)):
        assert torch_npu.npu_quant_matmul(ones, ones, scale).tolist() == [[7, 7], [7, 7]]
    tagged = torch_npu.npu_format_cast(x.npu(), torch_npu.Format.FRACTAL_NZ)
    assert [*map(torch_npu.get_npu_format, (tagged, x.npu()))] == [29, 2]


def test_a_share_of_the_elements_may_differ_in_the_plug_in_s_comparison():
    x, y = np.ones((2, 20_000), np.float32)
    y[:2] = 5
    TestCase().assertRtolEqual(x, y)
    y[2] = 5
    with pytest.raises(AssertionError, match="3"):
        TestCase().assertRtolEqual(x, y)


def test_pytorch_s_own_samples():
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.utils._pytree import tree_leaves, tree_map_only

    wrong, compared = [], 0
    for op in op_db[:: int(os.environ["EVERY_NTH_OPERATOR"])]:
        if torch.float32 not in op.dtypes or op.has_nondeterministic_output or "empty" in op.name:
            continue
        sample = next(iter(op.sample_inputs("cpu", torch.float32)), None)
        given = [sample.input, *sample.args] if sample else [], sample.kwargs if sample else {}
        tensors = filter(torch.is_tensor, tree_leaves(given))
        # A move packs a tensor's memory, which as_strided would see. tensor_split takes its indices
        # from the CPU alone, on any device.
        is_exempt = op.name.startswith(("as_strided", "tensor_split"))
        if not sample or is_exempt or any(x.layout != torch.strided for x in tensors):
            continue
        moved = tree_map_only(torch.Tensor, torch.Tensor.npu, given)
        try:
            torch.manual_seed(0)
            expected = op(*given[0], **given[1])
        except (RuntimeError, AssertionError):  # The CPU lacks it too.
            continue
        try:
            torch.manual_seed(0)
            actual = op(*moved[0], **moved[1])
            assert_close(actual, expected, check_device=False, equal_nan=True)
            compared += 1
        except Exception as error:
            wrong.append(f"{op.name}: {error}"[:200])
    assert not wrong, "\n".join(wrong)
    assert compared > 20


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_layers(kind):
    x, layer = torch.randn(3, 2, 4), kind(4, 5)
    on_npu = copy.deepcopy(layer).npu()
    same(actual := on_npu(x.npu())[0], expected := layer(x)[0])
    (actual.sum() + expected.sum()).backward()
    same(on_npu.weight_hh_l0.grad, layer.weight_hh_l0.grad)


def test_a_graph_captures_a_kernel_in_a_backward_pass():
    class Doubled(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

        @staticmethod
        def backward(ctx, gradient):
            add_one(result := gradient * 2)
            return result

    x, graph = torch.ones(4, device="npu", requires_grad=True), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        Doubled.apply(x).sum().backward()
    graph.replay()
    assert x.grad.tolist() == [3] * 4
