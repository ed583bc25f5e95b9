"""torch.compile with our back end, and kernels as PyTorch operators. Eager PyTorch is the judge."""

import pickle
import re
import sys
from copy import deepcopy

import pytest
import torch
import transformers
from torch import nn

import tilewright as tw
from pytorch import operators
from support import run_script
from test_command import ROOT, run


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(function, backend="tilewright", options={"log": True}, **options)


SMALL = {
    "GPT-2": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=99, n_embd=32, n_layer=2, n_head=2, use_cache=False)
    ),
    "DistilBERT": lambda: transformers.DistilBertForMaskedLM(
        transformers.DistilBertConfig(vocab_size=99, dim=32, hidden_dim=64, n_layers=2, n_heads=2)
    ),
}


@pytest.mark.parametrize(("name", "dynamic"), [("GPT-2", True), ("DistilBERT", False)])
@torch.no_grad()
def test_language_models(name, dynamic, capsys):
    model = SMALL[name]().eval()
    ours = compiled(model, dynamic=dynamic)
    for shape in [(3, 17), (5, 8)][: 1 + dynamic]:
        ids, mask = torch.randint(99, shape), torch.ones(shape, dtype=torch.long)
        mask[0, -3:] = 0
        torch.testing.assert_close(*(f(ids, attention_mask=mask).logits for f in (ours, model)))
    log = capsys.readouterr().err
    assert re.findall(r"graph: (\d+) fused", log) == ["1"]
    assert "left," not in log


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients_of_a_transformer(dynamic, capsys):
    layer = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", batch_first=True, norm_first=True)

    def loss(x, labels):
        return nn.functional.cross_entropy(layer(x).flatten(0, 1), labels.flatten())

    ours = compiled(loss, dynamic=dynamic)
    for shape in [(3, 7), (4, 9)][: 1 + dynamic]:
        x, labels = torch.randn(*shape, 16, requires_grad=True), torch.randint(16, shape)
        torch.testing.assert_close(
            *(torch.autograd.grad(f(x, labels), [x, *layer.parameters()]) for f in (ours, loss))
        )
    assert capsys.readouterr().err.count("backward graph") == 1


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm(training):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU())
    twin = deepcopy(model.train(training))
    x = torch.randn(2, 3, 6, 6).to(memory_format=torch.channels_last)
    torch.testing.assert_close(compiled(model)(x), twin(x))
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_numbers_that_the_dtype_cannot_hold():
    def function(half, scale, byte):
        return half * scale, half * 1e6 / scale, byte == -1, half == 1j

    arguments = torch.tensor([1e-3, 2e-3]).half(), torch.tensor(1e5), torch.tensor([1, 255]).byte()
    torch.testing.assert_close(compiled(function)(*arguments), function(*arguments))


def test_a_copy_keeps_the_layout_of_its_destination():
    def function(x, y):
        return x.copy_(y).as_strided((3,), (2,)) + 1

    results = [f(torch.zeros(14)[2::2], torch.arange(6.0)) for f in (compiled(function), function)]
    torch.testing.assert_close(*results)


def layouts(x, n):
    y = (x + 1).transpose(0, 1)
    z = y[1:, -1].unsqueeze(0).expand(3, -1, -1) * n + y.reshape(-1)[2].exp()
    return y, y[0], z.flatten(1).sum(0) / x.shape[0], (x * 2)[:, ::2] - torch.ones_like(x)[:, :1]


def mutation(x, n):
    y = x * 2
    x[0].add_(n)
    return (y + x).relu_(), x.view(-1)


def data_dependent(x, n):
    return x[x > 0] * n + 1, (x.to(torch.complex64) * 1j).abs() + 1, x[:0].sum(0) + 1


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("function", [layouts, mutation, data_dependent])
def test_graphs(function, dynamic):
    ours = compiled(function, dynamic=dynamic)
    for shape, n in [((4, 5, 6), 3), ((7, 3, 2), -2)]:
        x = torch.randn(shape)
        copy = x.clone()
        torch.testing.assert_close((ours(x, n), x), (function(copy, n), copy), check_stride=True)


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [(operators.softmax, ()), (operators.softmax, (0.5,)), (operators.row_range, ())],
)
def test_operators_pass_opcheck(operator, arguments):
    x = torch.randn(5, 9, requires_grad=operator is operators.softmax)
    assert set(torch.library.opcheck(operator, (x, *arguments)).values()) == {"SUCCESS"}


def test_an_operator_in_eager_and_compiled_code():
    x = torch.randn(5, 9, dtype=torch.float64, requires_grad=True)
    (expected,) = torch.autograd.grad((x.sin() / 2).softmax(-1)[:, 0].sum(), x)
    for wrap in (lambda f: f, lambda f: compiled(f, fullgraph=True)):
        total = wrap(lambda x: operators.softmax(x.sin(), temperature=2.0)[:, 0].sum())(x)
        torch.testing.assert_close(torch.autograd.grad(total, x)[0], expected)


def double(x: tw.Tensor(), out: tw.Tensor()):
    out[:] = x * 2


@pytest.mark.parametrize(
    ("name", "shape", "outputs", "message"),
    [
        ("double", torch.empty_like, 1, "namespace::name"),
        ("bad::a", None, 1, "a kernel and a function"),
        ("bad::b", torch.empty_like, 0, "from 1 to 2, not 0"),
        ("bad::c", lambda x: (x + 1, x + 1), 1, "gave 2 tensors, not 1"),
    ],
)
def test_a_faulty_operator(name, shape, outputs, message):
    with pytest.raises(tw.UserError, match=message):
        tw.torch_op(name, tw.jit(double), shape, outputs=outputs)(torch.ones(3))


@torch.inference_mode()
def test_an_operator_writes_only_the_inputs_that_it_declares():
    @tw.jit
    def swap(x: tw.Tensor(), out: tw.Tensor()):
        out[:] = x
        x[:] = x + 1

    x = torch.ones(3)
    with pytest.raises(tw.UserError, match="writes 'x', which is an input"):
        tw.torch_op("bad::swap", swap, torch.empty_like, mutates_args=())(x)
    assert (x == 1).all()
    assert (tw.torch_op("good::swap", swap, torch.empty_like)(x) == 1).all()
    assert (x == 2).all()


def test_weights_at_an_odd_address():
    x = torch.frombuffer(bytearray(65), dtype=torch.float32, offset=1).view(2, 8)
    x.copy_(torch.randn(2, 8))
    torch.testing.assert_close(torch.compile(torch.exp, backend="tilewright")(x), x.exp())
    torch.testing.assert_close(operators.softmax(x), x.softmax(-1))


def test_autograd_notices_a_write():
    x = torch.ones(3, requires_grad=True)
    y = x.exp()
    tw.jit(double)(x, y)
    assert x._version == 0
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    with torch.inference_mode():
        tw.jit(double)(torch.ones(3), torch.ones(3))


def test_kernels_are_pickled():
    assert pickle.loads(pickle.dumps(operators.softmax_kernel)) is operators.softmax_kernel
    out = torch.zeros(3)
    assert pickle.loads(pickle.dumps(tw.jit(double, target="ascendc")))(torch.ones(3), out).cores
    assert (out == 2).all()


@pytest.mark.slow
def test_two_ranks_match_one_process():
    assert "two ranks match" in run(sys.executable, ROOT / "examples/pytorch/distributed.py")


def test_an_old_pytorch_is_refused(tmp_path):
    source = """
        import torch, tilewright
        torch.__version__ = torch.torch_version.TorchVersion("2.5.1+cpu")
        try:
            import tilewright._torch.entry
        except tilewright.Error as error:
            print(error)
    """
    assert "needs PyTorch 2.6 or later, but this is 2.5.1+cpu" in run_script(tmp_path, source)
