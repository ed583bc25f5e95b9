"""PyTorch's own CUDA tensors. All but the first two need a card, and --gpu."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tilewright as tw
from tilewright._torch.decompositions import DECOMPOSITIONS
from tilewright._torch.partition import Partition


def test_a_graph_is_fused_on_each_device_apart():
    def model(x, scale):
        return (x * scale.exp()).tanh() + 1

    with FakeTensorMode():
        inputs = torch.empty(8, 16, device="cuda"), torch.empty(())
    partition = Partition(make_fx(model, DECOMPOSITIONS, "fake")(*inputs).graph)
    fused = [(region.device.type, ", ".join(region.operators)) for region in partition.regions]
    assert fused == [("cpu", "exp"), ("cuda", "tanh, add")]
    assert [*partition.left] == [("aten.mul.Tensor", "its tensors are on several devices")]


def test_products_stay_with_pytorch():
    with FakeTensorMode():
        x = torch.empty(16, 16, device="cuda")
    graph = make_fx(lambda x: (x @ x).tanh() + 1, DECOMPOSITIONS, "fake")(x).graph
    partition = Partition(graph, is_inference=True)
    assert [name for name, _ in partition.left] == ["aten.mm.default"]


@pytest.fixture
def card(request):
    if not request.config.getoption("gpu"):
        pytest.skip("it needs a card, and --gpu")
    return request.getfixturevalue("gpu")


@tw.jit
def centre_columns(x: tw.Tensor(), out: tw.Tensor()):
    out[:] = x - tw.sum(x, 0, True) / x.shape[0]


def test_a_kernel_follows_the_current_stream(card):
    x, out = torch.zeros(2, 5000, 300, device="cuda")
    centre_columns(x.normal_(), out)  # Loading either kernel may wait.
    torch.cuda._sleep(1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(10**9)
        x.normal_()
        centre_columns(x, out)
        assert not stream.query()
        assert_close(out, x - x.mean(0))


def test_a_graph_captures_a_kernel(card):
    x, out = torch.zeros(2, 4000, 200, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        centre_columns(x, out)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_close(out, x - x.mean(0))


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_back_end_trains_a_layer(card, dynamic):
    torch.compiler.reset()
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True).cuda()
    x = torch.randn(3, 7, 16, device="cuda", requires_grad=True)
    weights = torch.randn_like(x)
    results = [f(x) for f in (torch.compile(layer, backend="tilewright", dynamic=dynamic), layer)]
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y, x, weights) for y in results))
