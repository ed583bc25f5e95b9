"""Translates PyTorch's symbolic sizes into the builder's Indices."""

from functools import reduce
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod, PythonMod
from torch.utils._sympy.printers import PythonPrinter

from tilewright import _native
from tilewright._native import Index, Number, Value

_ONE = Index(1)
_COMBINERS: dict[type, Any] = {
    sympy.Add: Index.add,
    sympy.Mul: Index.mul,
    FloorDiv: Index.div,
    Mod: Index.mod,
    PythonMod: Index.mod,
    Min: Index.min,
    Max: Index.max,
    # A condition is 0 or 1.
    sympy.Eq: Index.equal,
    sympy.Ne: lambda a, b: _ONE.sub(a.equal(b)),
    sympy.Lt: Index.less,
    sympy.Gt: lambda a, b: b.less(a),
    sympy.Le: lambda a, b: _ONE.sub(b.less(a)),
    sympy.Ge: lambda a, b: _ONE.sub(a.less(b)),
    sympy.And: Index.min,
    sympy.Or: Index.max,
}
_REAL_OPERATIONS = {
    "Add": "add",
    "Mul": "mul",
    "FloatPow": "pow",
    "FloatTrueDiv": "div",
    "IntTrueDiv": "div",
    "ToFloat": "",  # It has one operand, so there is nothing to combine.
}


def root_of(size: sympy.Expr) -> sympy.Symbol | None:
    """`n`, for a size such as `n` or `2 * n + 1`."""
    _, varying = size.as_coeff_Add()
    step, root = varying.as_coeff_Mul()
    return root if root.is_Symbol and step.is_Integer and step > 0 else None


class Sizes:
    """The Index for each size that one program has met."""

    def __init__(self, builder: _native.Builder, shape_env: Any) -> None:
        self._builder, self._shape_env = builder, shape_env
        self._known: dict[sympy.Expr, Index] = {}

    def declare(self, size: sympy.Expr, index: Index) -> None:
        """Says that an argument's axis has this size. Declare the plain symbols first."""
        if (root := root_of(size)) is not None and root != size and root not in self._known:
            step, offset = (Index(int(size.coeff(root, power))) for power in (1, 0))
            self._known[root], self._known[size] = index.sub(offset).div(step), index
            fits = index.sub(offset).mod(step).equal(Index(0))
            self._builder.require(
                fits, f"a size must be {size.subs(root, sympy.Symbol('n'))}", [index]
            )
        if size not in self._known:
            is_polynomial = (
                not size.atoms(sympy.Function) and size.free_symbols <= self._known.keys()
            )
            self._known[size] = self.index(size) if is_polynomial else index
        self._builder.require_equal(self._known[size], index)

    def learn(self, size: sympy.Expr, index: Index) -> None:
        """Takes the builder's spelling of a size with a division, as a convolution's result has.

        PyTorch spells it in another way, and the builder could not tell that the two agree.
        """
        if size.has(FloorDiv):
            self._known.setdefault(size, index)

    def index(self, size: sympy.Expr) -> Index:
        if size.is_Integer:
            return Index(int(size))
        if size in self._known:
            return self._known[size]
        if size.is_Pow and size.exp.is_Integer and size.exp > 0:
            return reduce(Index.mul, [self.index(size.base)] * int(size.exp))
        combine = next((f for kind, f in _COMBINERS.items() if isinstance(size, kind)), None)
        # An Index division truncates, which is Python's meaning only where nothing is negative.
        divides = combine in (Index.div, Index.mod)
        if combine is None or (divides and not all(map(self._is_nonnegative, size.args))):
            raise _native.UserError(f"the size {size} is not a sum of products")
        return reduce(combine, map(self.index, size.args))

    def real(self, number: sympy.Expr) -> Value:
        """A float that is computed from sizes, such as the scale of an interpolation, in FP64."""
        if number.is_Number or number.is_integer:
            given = Number(float(number) if number.is_Number else self.index(number))
            return self._builder.full([_ONE], given, _native.DType.FP64)
        name = type(number).__name__
        if name not in _REAL_OPERATIONS:
            raise _native.UserError(f"the number {number} is not plain arithmetic on sizes")
        operands = [*map(self.real, number.args)]
        return reduce(lambda *pair: _native.elementwise(_REAL_OPERATIONS[name], [*pair]), operands)

    def require(self, condition: sympy.Basic) -> None:
        """Has each call check a condition on the sizes."""
        shown = {symbol: self.index(symbol) for symbol in sorted(condition.free_symbols, key=str)}
        named = {symbol: sympy.Symbol(self._builder.describe(one)) for symbol, one in shown.items()}
        spelled = PythonPrinter().doprint(condition.xreplace(named))
        try:
            holds = self.index(condition)
        except _native.UserError:
            raise _native.UserError(
                f"save: the export assumes that {spelled}, and a kernel cannot check that"
            ) from None
        self._builder.require(holds, f"the model was exported for {spelled}", [*shown.values()])

    def _is_nonnegative(self, size: sympy.Expr) -> bool:
        return bool(size.is_nonnegative or self._shape_env.bound_sympy(size).lower >= 0)
