"""The functions whose names and meanings NumPy, PyTorch and the array API standard share."""

from tilewright import _native
from tilewright._arrays import arithmetic, products, reductions, shapes
from tilewright._arrays.arithmetic import apply, comparison, elementwise, predicate
from tilewright._arrays.calls import Function

_UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh exp exp2 expm1 floor log log10 log1p
log2 sin sinh sqrt tan tanh trunc"""
_BINARY = """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
copysign floor_divide fmod gcd hypot remainder"""
_PREDICATES = "isfinite isinf isnan logical_and logical_not logical_or logical_xor signbit"
_COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}

FUNCTIONS: dict[str, Function] = {
    **{name: elementwise(name, 1) for name in _UNARY.split()},
    **{name: elementwise(name, 2) for name in _BINARY.split()},
    **{name: predicate(name) for name in _PREDICATES.split()},
    **{name: comparison(operation) for name, operation in _COMPARISONS.items()},
    "subtract": elementwise("sub", 2),
    "multiply": elementwise("mul", 2),
    "divide": elementwise("div", 2),
    "negative": elementwise("neg", 1),
    "positive": elementwise(lambda x: x, 1),
    "square": elementwise(lambda x: apply("mul", x, x), 1),
    "reciprocal": elementwise("reciprocal", 1),
    **{name: elementwise(arithmetic.of_tensors(name), 2) for name in ("maximum", "minimum")},
    "fmax": elementwise(arithmetic.ignoring_nan("maximum"), 2),
    "fmin": elementwise(arithmetic.ignoring_nan("minimum"), 2),
    "logaddexp": elementwise(arithmetic.log_add_exp, 2),
    "bitwise_not": arithmetic.invert,
    "pow": arithmetic.power,
    "round": arithmetic.round_,
    "clip": arithmetic.clip,
    "where": arithmetic.where,
    "sum": reductions.reduction(_native.sum),
    "prod": reductions.reduction(_native.prod),
    "amax": reductions.reduction(_native.amax),
    "amin": reductions.reduction(_native.amin),
    "any": reductions.reduction(_native.amax, of_truths=True),
    "all": reductions.reduction(_native.amin, of_truths=True),
    "count_nonzero": reductions.count_nonzero,
    "mean": reductions.mean,
    "argmax": reductions.position(_native.argmax),
    "argmin": reductions.position(_native.argmin),
    "cumsum": reductions.scan(_native.cumsum),
    "cumprod": reductions.scan(_native.cumprod),
    "argsort": reductions.sort(1),
    "matmul": products.matmul,
    "dot": products.dot,
    "outer": products.outer,
    "reshape": shapes.reshape,
    "ravel": shapes.ravel,
    "swapaxes": shapes.swapaxes,
    "moveaxis": shapes.moveaxis,
    "broadcast_to": shapes.broadcast_to,
    "concatenate": shapes.concat,
    "concat": shapes.concat,
    "stack": shapes.stack,
    "hstack": shapes.hstack,
    "vstack": shapes.vstack,
    "roll": shapes.roll,
    "tile": shapes.tile,
    "tril": shapes.triangle(_native.tril),
    "triu": shapes.triangle(_native.triu),
    "diff": shapes.diff,
    "full_like": shapes.full_like,
    "zeros_like": shapes.filled_like(0),
    "empty_like": shapes.filled_like(0),
    "ones_like": shapes.filled_like(1),
}
FUNCTIONS |= {
    f"arc{name[1:]}": FUNCTIONS[name]
    for name in ["acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"]
}
FUNCTIONS |= {"absolute": FUNCTIONS["abs"], "true_divide": FUNCTIONS["divide"]}

# Python's operators, by the names of their methods and of the module `operator`.
OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
COMPARISON_OPERATORS = {operation: name for name, operation in _COMPARISONS.items()}
UNARY_OPERATORS = {"neg": "negative", "pos": "positive", "abs": "abs", "invert": "bitwise_not"}
