"""Automatic gradients. PyTorch's `gradcheck` compares them with finite differences."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.autograd import gradcheck, gradgradcheck

import tilewright as tw

ROWS = tw.Tensor([tw.DYNAMIC, 4])
INDEX = torch.tensor([[0, 2, 2, 1], [1, 1, 0, 2], [2, 0, 0, 0]])
_names = (f"gradient_tests::op{number}" for number in itertools.count())


def leaves(*shapes, dtype=torch.float64):
    generator = torch.Generator().manual_seed(len(shapes))
    return [
        (torch.rand(shape, generator=generator, dtype=dtype) * 0.8 + 0.1).requires_grad_()
        for shape in shapes
    ]


def written(x, statement, **names):
    z = x * x
    exec(statement, {"z": z, "x": x, "tw": tw, **names})
    return z


UNARY = """neg abs sqrt rsqrt cbrt reciprocal exp exp2 expm1 sigmoid log log2 log10 log1p sin cos tan asin
acos atan sinh cosh tanh asinh atanh erf erfc floor ceil trunc round sign relu square"""
BINARY = "add sub mul div maximum minimum copysign remainder fmod hypot atan2 pow logaddexp expand_exp_dif"
# Each is of x and y, of shape [n, 4], and of i, which has positions below 3. A kernel takes a group.
GROUPS = {
    "unary": [f"tw.{name}(x)" for name in UNARY.split()] + ["tw.acosh(x + 1)"],
    "binary": [f"tw.{name}(x, y)" for name in BINARY.split()],
    "choices": [
        "tw.where(x > y, x * x, y)",
        "tw.clip(x, 0.3, y + 0.4)",
        "tw.lrelu(x - y, 0.1)",
        "x**3 + 2**y",
        "tw.tril(x)",
        "x * y[0] + y[:, :1]",
    ],
    "reductions": [
        "x.sum(0)",
        "x.prod(1)",
        "x.amax(1)",
        "x.amin()",
        "x.mean(0)",
        "x.var(1)",
        "x.std()",
        "tw.softmax(x, 1)",
        "tw.rms_norm(x, y[0])",
    ],
    "scans": ["x.cumsum(0)", "x.cumprod(1)", "tw.sort(x)", "tw.topk(y, 2)[0]"],
    "views": [
        "x.T",
        "x.reshape(-1, 2)",
        "x[1:9]",
        "x[::-2, 1::2]",
        "tw.concat([x, y[:2], x])",
        "tw.pad(x, [1, 2])",
        "tw.fillpad(tw.view(x, [2, 3], [2, 2]), value=1)",
        "*tw.interleave(x, y)",
        "tw.expand_clone(x[:1], [5, 4])",
    ],
    "products": [
        "x @ y.T",
        "tw.matmul(x[None], tw.stack([x, y]), tw.DT_FP64, a_trans=True)",
        "tw.conv(x[None, None], y[:2, :2][None, None], tw.DT_FP64, [1, 2], [1, 1, 0, 1])",
        "tw.max_pool(x[None, None], [2, 2], [1, 1])",
        "tw.avg_pool(x[None, None], [2, 2])",
    ],
    "indexing": [
        "tw.gather(x, 0, i)",
        "tw.index_select(x, 1, i[0])",
        "tw.scatter(x, 0, i, y)",
        "tw.scatter(x, 0, i, y, reduce='add')",
        "tw.index_add_ub(x, 1, i[0], y)",
        "x[i[0, 1]]",
    ],
    "writes": [
        "written(x, 'z[1:2] = y[:1]', y=y)",
        "written(x, 'tw.atomic_add(z * x, [1, 1], z)')",
        "written(x, 'z[::2] = x[:1]')",
        "written(x, 'z.reshape([-1], inplace=True)[2:6] = x[0]')",
        "written(x, 'tw.index_put_(z, [i[0, :2]], x[:2])', i=i)",
    ],
}


def kernel_for(texts, size):
    formula = eval(f"lambda x, y, i: ({', '.join(texts)},)")

    @tw.jit
    def kernel(x: tw.Tensor([size, 4]), y: tw.Tensor([size, 4]), i: tw.Tensor()):
        return formula(x, y, i)

    return kernel


@pytest.mark.parametrize("size", [tw.STATIC, tw.DYNAMIC])
@pytest.mark.parametrize("group", GROUPS)
def test_gradcheck(group, size):
    assert gradcheck(kernel_for(GROUPS[group], size), [*leaves((3, 4), (3, 4)), INDEX])


def test_second_derivatives():
    kernel = kernel_for(["tw.softmax(x * y, 1) @ x.T", "tw.gather(x.tanh(), 0, i)"], tw.STATIC)
    assert gradgradcheck(kernel, [*leaves((3, 4), (3, 4)), INDEX])


def compare_with_pytorch(function, inputs, **tolerance):
    found = []
    for run in (tw.jit(function), function):
        given = [one.detach().clone().requires_grad_() for one in inputs]
        result = run(*(one.clone() for one in given))
        weights = torch.linspace(-1, 2, result.numel()).reshape(result.shape)
        found.append(torch.autograd.grad((result * weights).sum(), given))
    torch.testing.assert_close(*found, **tolerance)


def test_an_ordinary_function_has_pytorch_s_gradients():
    def layer(x, w, scale):
        h = F.gelu(F.layer_norm(x, (4,)) @ w) * scale
        h[:, 0] += h.detach()[:, 1]
        return F.log_softmax(h, -1).mean()

    compare_with_pytorch(layer, leaves((2, 3, 4), (4, 5), (), dtype=torch.float32))


def test_ties_zeros_and_bounds():
    def edges(x):
        rows = [x.relu(), x.abs(), x.cumprod(1), torch.maximum(x, x.flip(1)), x**2]
        return torch.cat([*rows, torch.stack([x.prod(1), x.amax(1), x.max(1).values], 1)], 1)

    compare_with_pytorch(edges, [torch.tensor([[0.0, 1, 1, -2], [3, 0, 2, 0], [2, 2, 2, 2]])])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_16_bit_floats(dtype):
    compare_with_pytorch(
        lambda x, w: (x @ w).sigmoid(), leaves((3, 40), (40, 2), dtype=dtype), atol=1e-3, rtol=2e-2
    )


def test_run_time_branches_and_scalars():
    @tw.jit
    def piecewise(x: ROWS, rate: tw.Scalar, row: tw.Scalar):
        y = x * rate
        if row < x.shape[0]:
            y = y * x[row]
        return y.exp() if rate > 0 else (-y).sqrt()

    for rate, row in itertools.product((0.5, -2.0), (1, 7)):
        assert gradcheck(piecewise, [*leaves((3, 4)), rate, row])


def test_an_argument_that_is_written_joins_the_graph():
    @tw.jit
    def update(state: ROWS, x: ROWS):
        state[1:] = (state * x)[1:]
        return state.sum(1)

    def both(state, x):
        state = state.clone()
        return update(state, x), state

    state, x = leaves((3, 4), (3, 4))
    assert gradcheck(both, [state, x])
    before = state.detach().clone()
    for arguments, message in [
        ((state, x), "writes a leaf"),
        ((x * 2,) * 2, "cannot share memory"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            update(*arguments)
    assert state.equal(before)


def test_no_graph_is_made_where_none_is_needed(monkeypatch):
    kernel = tw.jit(lambda x: (x * 2, x.argmax()))
    (x,) = leaves((3,))
    monkeypatch.setenv("TILEWRIGHT_EAGER", "1")
    assert [one.requires_grad for one in kernel(x)] == [True, False]
    with torch.no_grad():
        assert not kernel(x)[0].requires_grad


def test_an_input_that_changes_before_the_backward_pass_is_noticed():
    x = leaves((3,))[0] * 1
    y = tw.jit(lambda x: x.exp())(x)
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def looping(x, y, i):
    for _ in tw.loop(i[0, 1]):
        x = x * y
    return x


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("looping(x, y, i)", "a kernel with a run-time loop has no automatic gradient"),
        ("tw.scatter(x, 0, i, y, reduce='multiply')", "a scatter that multiplies has no gradient"),
        ("(x * 2).view(dtype=tw.DT_INT64).view(dtype=tw.DT_FP64)", "read as another dtype"),
    ],
)
def test_what_has_no_gradient_says_so_in_the_backward_pass(text, message):
    @tw.jit
    def kernel(x: ROWS, y: ROWS, i: tw.Tensor()):
        return looping(x, y, i) if text.startswith("looping") else eval(text)

    result = kernel(*leaves((3, 4), (3, 4)), INDEX)
    with pytest.raises(tw.UserError, match=message):
        result.sum().backward()


@tw.jit
def fills(x: ROWS, w: tw.Tensor(), out: ROWS, positions: tw.Tensor([tw.DYNAMIC]), power: int = 2):
    out[:] = tw.rms_norm(x, w) ** power
    positions[:] = x.argmax(1)


@tw.jit
def returns(x, w, shift: tw.Scalar = 0.5):
    return (x * w + shift).sigmoid(), x.sum()


@tw.jit
def mutates(x: ROWS, w: tw.Tensor()):
    x[0:1] = (x * w)[0:1]
    return x.cos()


@tw.jit
def only_mutates(x, w):
    x *= w


OPERATORS = {
    "fills": lambda: tw.torch_op(
        next(_names),
        fills,
        lambda x, w: (torch.empty_like(x), x.new_empty(x.shape[0], dtype=torch.int32)),
        outputs=2,
    ),
    "returns": lambda: tw.torch_op(next(_names), returns),
    "mutates": lambda: tw.torch_op(next(_names), mutates),
    "only_mutates": lambda: tw.torch_op(next(_names), only_mutates),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_needs_no_backward(name):
    operator = OPERATORS[name]()

    def model(x, w):
        y = x * 2
        results = operator(y, w)
        return y.sum() + sum(
            one.sum() for one in torch.utils._pytree.tree_leaves(results) if one is not None
        )

    x, w = leaves((3, 4), (4,))
    assert gradcheck(model, [x, w])
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(
        *(torch.autograd.grad(run(x, w), [x, w]) for run in (compiled, model))
    )
    with torch.no_grad():
        torch.testing.assert_close(compiled(x, w), model(x, w))
    torch.library.opcheck(operator, [x.detach(), w.detach()])


def test_an_operator_writes_in_place():
    x = torch.ones(3, 4)
    address = x.data_ptr()
    assert OPERATORS["only_mutates"]()(x, torch.full((4,), 3.0)) is None
    assert (x.data_ptr(), x.sum(), x._version > 0) == (address, 36, True)


def test_a_write_that_the_source_does_not_show_must_be_named():
    def clear(x):
        x[:] = 0

    kernel = tw.jit(lambda x: (x + 1, clear(x))[0])
    x = torch.ones(2)
    with pytest.raises(
        tw.UserError, match="writes 'x', which is an input; name it in `mutates_args`"
    ):
        tw.torch_op(next(_names), kernel)(x)
    assert tw.torch_op(next(_names), kernel, mutates_args=["x"])(x).tolist() == [2, 2]
    assert x.tolist() == [0, 0]


def test_extremes_and_kinks_of_pytorch_s_functions():
    def edges(x):
        rows = [F.softplus(x), F.elu(x), F.mish(x), F.logsigmoid(x), F.normalize(x), x.clamp(0, 1)]
        rows += [torch.maximum(x, torch.zeros_like(x)), torch.logaddexp(x, x.detach())]
        rows += [F.relu6(x), F.hardtanh(x, 0, 2), F.embedding(torch.arange(3), x, padding_idx=1)]
        with torch.no_grad():
            scale = x.abs().max()
        return torch.cat([*rows, x / scale, torch.stack([x.norm(dim=1), x.std(1)], 1)], 1)

    compare_with_pytorch(edges, [torch.tensor([[0.0, 1, 100, -2], [0, 0, 0, 0], [2, 2, 2, 2]])])


def test_a_build_does_not_keep_the_modes_of_its_first_call():
    kernel, x = tw.jit(lambda x: F.linear(x, x)), torch.ones(2, 2, requires_grad=True)
    with torch.no_grad(), torch.autocast("cpu"):
        assert kernel.reference(x).dtype == torch.float32
    assert torch.autograd.grad(kernel.reference(x).sum(), x)[0].tolist() == [[4, 4]] * 2


def test_a_function_that_only_writes():
    @tw.jit
    @torch.no_grad()
    def step(weight):
        weight -= 0.5

    @tw.jit
    def double(x):
        x.mul_(2)

    step(weight := torch.ones(2, requires_grad=True))
    double(y := weight * 1)
    assert (y.tolist(), torch.autograd.grad(y.sum(), weight)[0].tolist()) == ([1, 1], [2, 2])


class StraightThrough(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.round())
    backward = staticmethod(lambda ctx, gradient: gradient)


def clamped_unseen(x):
    y = x * 2
    with torch.no_grad():
        y.clamp_(0, 1)
    return y


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: StraightThrough.apply(x), "own `backward`"), (clamped_unseen, "under no_grad")],
)
def test_a_gradient_that_would_differ_is_refused(function, message):
    (x,) = leaves((3,))
    y = tw.jit(function).reference(x)
    assert y.equal(function(x))
    with pytest.raises(tw.UserError, match=message):
        y.sum().backward()
