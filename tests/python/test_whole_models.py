"""A whole graph is one kernel. Eager PyTorch is the judge."""

import re
from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.profiler import profile
from torch.testing import assert_close

import tilewright as tw
from small_models import MODELS, text

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, dynamic=None, **options):
    return torch.compile(
        function, backend="tilewright", dynamic=dynamic, options={"log": True, **options}
    )


@pytest.fixture
def count_graphs(capsys):
    """Counts the graphs since it was last asked, and asserts that each is one kernel."""

    def count():
        log = capsys.readouterr().err
        assert "left," not in log
        kernels = re.findall(r"graph: (\d+) fused", log)
        assert set(kernels) <= {"1"}
        return len(kernels)

    return count


@pytest.mark.parametrize(
    "name", [name if name == "llama" else pytest.param(name, marks=slow) for name in MODELS]
)
@torch.no_grad()
def test_a_model_is_one_kernel(name, count_graphs):
    make, make_inputs = MODELS[name]
    model, inputs = make(), make_inputs()
    assert_close(
        compiled(model, freeze=True)(**inputs)[0], model(**inputs)[0], rtol=1e-4, atol=1e-5
    )
    assert count_graphs() == 1


@slow
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generating_builds_nothing_as_the_cache_grows(cache, count_graphs, cache_dir):
    model, prompt = MODELS["llama"][0](), text()

    def generate(tokens):
        return model.generate(
            **prompt, min_new_tokens=tokens, max_new_tokens=tokens, cache_implementation=cache
        )

    expected = generate(24)
    model.forward = compiled(model.forward, freeze=True)
    generate(4 if cache == "dynamic" else 24)
    assert count_graphs() <= 3
    builds = set(cache_dir.iterdir())
    assert torch.equal(generate(24), expected)
    assert (count_graphs(), set(cache_dir.iterdir())) == (0, builds)


def test_equal_layers_share_their_functions():
    def source(layers):
        @tw.jit
        def network(x: tw.Tensor(), weights: tw.Tensor(), out: tw.Tensor()):
            for layer in range(layers):
                hidden = tw.sigmoid(tw.rms_norm(x) @ weights[layer, 0])
                x = x + hidden @ weights[layer, 1]
            out[:] = x

        x, weights = torch.randn(5, 16), [torch.randn(layers, 2, 16, 16) / 4]
        network(x, *weights, out := torch.empty_like(x))
        for first, second in weights[0]:
            x = x + (F.rms_norm(x, [16], eps=1e-6) @ first).sigmoid() @ second
        assert_close(out, x, rtol=1e-4, atol=1e-4)
        return network.source(x, *weights, out)

    short, long = source(5), source(20)
    assert long.count("parallel_for(") == short.count("parallel_for(")


def gathers(x, rows, columns):
    return (
        x[rows, columns],
        x[:, columns],
        x[rows[:, None], :, columns],
        F.embedding(rows.abs(), x[0]),
    )


def updates(x, rows, columns):
    y = x.clone()
    y[rows, columns] = 7
    y[:, columns[:1]] += 1
    y[1, 2:] = x[0, :-2]
    y[x > 1] = 0
    return y, x.index_put((rows,), x[:1], accumulate=True), x.index_add(1, rows.abs(), x[:, :3])


def shapes(x, rows, _columns):
    padded = F.pad(x, (1, -2, 0, 3), value=2.5)
    steps = torch.arange(3, 3 + 2 * x.shape[1], 2) % 5 + rows[0] // 2
    return padded.tril(-1), x.roll(2, 1)[:, 1::2] * 2, x.flip(0).repeat(2, 1, 1), steps.cumsum(0)


def convolutions(x, _rows, _columns):
    image, weight = x.expand(2, -1, -1, -1), x[:3, None, :2, :3].expand(-1, x.shape[0], -1, -1)
    return F.conv2d(F.pad(image, (0, 2, 1, 0)), weight, padding=1), F.conv2d(
        F.pad(image, (1, 0), value=3), weight
    )


def reductions(x, _rows, _columns):
    masked = torch.where(x > 0, x, -torch.inf)
    return masked.logsumexp(0), torch.ops.aten._safe_softmax(masked, 0), x.norm(3, 1), *x.max(2)


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=slow)])
@pytest.mark.parametrize("function", [gathers, updates, shapes, convolutions, reductions])
def test_operators_of_models(function, dynamic, count_graphs):
    ours = compiled(function, dynamic)
    for shape in [(4, 5, 6), (7, 9, 8)][: 1 + dynamic]:
        inputs = torch.randn(shape), torch.tensor([3, -1, 0]), torch.tensor([-2, 1, 4])
        assert_close(ours(*inputs), function(*inputs), check_stride=True)
    assert count_graphs() == 1


@pytest.mark.parametrize("bad", [4, -5])
def test_an_index_out_of_range_is_an_index_error(bad):
    ours = compiled(lambda x, i: x[i, i] * 2)
    with pytest.raises(IndexError, match=f"index {bad} is out of range for an axis of size 4"):
        ours(torch.ones(4, 9), torch.tensor([0, bad]))


@torch.no_grad()
def test_a_bad_index_among_frozen_weights_fails_every_call():
    model = nn.Embedding(5, 8)
    model.positions = nn.Buffer(torch.tensor([[1, 5]]))
    ours = compiled(lambda x: model(model.positions).exp() + x, freeze=True)
    for _ in range(2):
        with pytest.raises(IndexError):
            ours(torch.ones(8))


def test_a_refused_operator_splits_the_graph_and_no_more(capsys):
    def function(x, divisor):
        return ((x * 3) % divisor + 1).float().exp()

    inputs = torch.arange(6), torch.tensor([4])
    assert_close(compiled(function)(*inputs), function(*inputs))
    assert re.search(r"2 fused.*left, 1 of: aten.remainder", capsys.readouterr().err, re.DOTALL)


def write_by_position(cache, position, key):
    before = cache[0, :, :4].sum()
    cache.index_copy_(2, position, key * 2)
    return before, cache[0, :, :4].sum()


def write_by_index(cache, position, key):
    cache[:, :, position] = key
    cache[:, :, position + 1] = -key
    return cache[0, :, :4].sum()


def write_by_slice(cache, _position, key):
    cache[:, :, 2:3] += key
    return key.sum()


@pytest.mark.parametrize("write", [write_by_position, write_by_index, write_by_slice])
def test_a_write_into_a_cache_copies_nothing(write, count_graphs, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_DUMP", str(tmp_path))
    cache, key, ours = torch.randn(1, 2, 1021, 8), torch.randn(1, 2, 1, 8), compiled(write)
    expected, version = cache.clone(), cache._version
    for position in torch.arange(3)[:, None]:
        with profile(profile_memory=True) as call:
            result = ours(cache, position.clone(), key)
        assert_close((result, cache), (write(expected, position, key), expected))
    assert max(event.cpu_memory_usage for event in call.events()) < 1024
    (plan,) = tmp_path.rglob("*plan.txt")
    assert "1021" not in plan.read_text()
    assert cache._version > version
    assert count_graphs() == 1


def test_inputs_that_are_written_and_overlap():
    def function(a, b):
        total = a + b
        a.mul_(2)
        b.add_(total.flip(0))
        return total

    results = []
    for call in (compiled(function), function):
        x = torch.arange(12.0)
        results.append((call(x[:8], x[4:]), x))
    assert_close(*results)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (torch.optim.AdamW, {}),
        pytest.param(torch.optim.AdamW, {"foreach": True}, marks=slow),
        pytest.param(torch.optim.SGD, {"momentum": 0.9}, marks=slow),
        pytest.param(torch.optim.RMSprop, {}, marks=slow),
    ],
)
def test_an_optimiser_is_one_kernel_for_every_learning_rate(kind, settings, count_graphs):
    ours = nn.Sequential(nn.Linear(5, 7), nn.Linear(7, 3))
    theirs = deepcopy(ours)
    optimisers = [kind(one.parameters(), **settings) for one in (ours, theirs)]
    steps = [compiled(optimisers[0].step), optimisers[1].step]
    for rate in (0.1, 0.2, 0.3, 0.05):
        x = torch.randn(4, 5)
        for model, optimiser, step in zip((ours, theirs), optimisers, steps, strict=True):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.zero_grad()
            model(x).square().sum().backward()
            step()
        assert_close([*ours.parameters()], [*theirs.parameters()], rtol=1e-4, atol=1e-5)
    assert count_graphs() == 2  # PyTorch takes a float to be constant until it first changes.


def test_a_changing_float_is_not_compiled_in(count_graphs):
    def function(x, y, rate):
        return (
            x.add(y, alpha=-rate),
            x.clamp(max=rate),
            y**rate,
            x.lerp(y, rate),
            x.addcdiv(x, y, value=rate),
        )

    ours, x, y = compiled(function), torch.randn(9), torch.rand(9) + 1
    for rate in (0.1, 0.2, 0.7, 1.5):
        assert_close(ours(x, y, rate), function(x, y, rate))
    assert count_graphs() == 2


@torch.no_grad()
def test_weights_at_odd_addresses_are_not_copied():
    model, x = nn.Linear(64, 300), torch.randn(6, 64)
    for weight in model.parameters():
        odd = torch.frombuffer(bytearray(weight.nbytes + 1), dtype=torch.float32, offset=1)
        weight.data = odd.view_as(weight).copy_(weight)
    ours = compiled(model)
    assert_close(ours(x), model(x))
    with profile(profile_memory=True) as call:
        ours(x)
    assert max(event.cpu_memory_usage for event in call.events()) < model.weight.nbytes / 4


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floor_division_of_floats(dtype):
    x = torch.tensor([0.0, -0.0, 1, -1, 2, 7, -1e-30, 1e30, torch.inf, torch.nan], dtype=dtype)
    y = torch.tensor([0.1, -0.1, 0, 3, 1e30, torch.inf, -torch.inf], dtype=dtype)[:, None]
    result, expected = compiled(lambda x, y: x // y)(x, y), x // y
    assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(result.nan_to_num().signbit(), expected.nan_to_num().signbit())


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.index_put((torch.ones(1, dtype=torch.bool),), x[0, 0]),
        lambda x: x.index_add(0, torch.ones(1, dtype=torch.int64), x[:1, :2]),
        lambda x: F.pad(x.half(), (1, 1), value=1e10),
    ],
)
def test_what_eager_refuses_is_refused(function):
    with pytest.raises((RuntimeError, IndexError)):
        compiled(function)(torch.ones(3, 4))


def test_a_gradient_never_comes_from_an_input_that_was_overwritten():
    def function(x, scale):
        y = (x * scale.rsqrt()).sin().sum()
        scale.lerp_(x.detach() ** 2 * 9, 0.5)
        return y

    x = torch.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        compiled(function)(x, torch.ones(2)).backward()
