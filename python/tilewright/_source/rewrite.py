"""Rewrites a module's functions so that their `for` and `if` can also happen at run time.

The result is ordinary Python. It consults a hook object, `hooks.HOOKS`, which lets each
statement run as written unless it meets a run-time value. For example

    if n > 0:                 _if1 = HOOKS.branch(n > 0, lambda: [f, total], ...)
        total = f(total)      if _if1.then():
                                  total = HOOKS.call(f, total)()
                              if _if1.otherwise():
                                  pass
                              _if1.end()

The lambda is never called. Its closure hands the hook the variables themselves.
"""

import ast
import enum
from collections.abc import Sequence
from typing import Any, TypeVar

from tilewright._source import variables
from tilewright._source.returns import return_once

# A constant that is swapped for the hooks after compiling, so that no namespace gains a name.
HOOKS_MARK = "\0tilewright hooks"
LAMBDA_MARK = "_tilewright_variables"  # The parameter of the lambdas that are added here.

_Node = TypeVar("_Node", bound=ast.AST)
_COMPARISONS: dict[type, str] = {
    ast.Is: "is_",
    ast.IsNot: "is_not",
    ast.In: "is_in",
    ast.NotIn: "is_not_in",
}
# For each kind of node, the fields whose values it looks into. Elsewhere they are only passed on.
_USES: dict[type, tuple[str, ...]] = {
    ast.AugAssign: ("value",),
    ast.BinOp: ("left", "right"),
    ast.Compare: ("left", "comparators"),
    ast.Starred: ("value",),
    ast.Subscript: ("value",),
    ast.YieldFrom: ("value",),
}


class Raises(enum.IntEnum):
    """Whether an `if` holds a `raise`, which would stop the build if both arms were traced."""

    NEVER = 0
    SOMEWHERE = 1
    IN_FIRST_ARM = 2  # That arm always ends in one.


def _parse(template: str, like: ast.AST) -> Any:
    """Code that seems to be on the first line of `like`."""
    tree = ast.parse(template).body[0]
    line = getattr(like, "lineno", 1)
    for node in ast.walk(tree):
        vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return tree


def _hook(name: str, *arguments: ast.expr, more: str = "") -> Any:
    """A call of a hook, at the place of its first argument. `more` is the text of further ones."""
    like = arguments[0]
    hooks = ast.copy_location(ast.Constant(HOOKS_MARK), like)
    method = ast.copy_location(ast.Attribute(hooks, name, ast.Load()), like)
    method.end_lineno, method.end_col_offset = like.lineno, like.col_offset
    others = _parse(f"f({more})", like).value.args if more else []
    return ast.copy_location(ast.Call(method, [*arguments, *others], []), like)


def _used(value: Any) -> Any:
    if isinstance(value, list):
        return [_used(item) for item in value]
    may_be_old = isinstance(
        value, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.IfExp | ast.NamedExpr
    )
    return _hook("use", value) if may_be_old else value


def _mentions(nodes: Sequence[ast.AST]) -> str:
    attributes = [f"{LAMBDA_MARK}.{name}" for name in sorted(variables.attributes_in(nodes))]
    return f"lambda {LAMBDA_MARK}: [{', '.join(sorted(variables.names_in(nodes)) + attributes)}]"


class Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._shared: set[str] | None = None  # See `shared_names`. It is None outside functions.
        self._branches = 0

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (*variables.FUNCTIONS, ast.ClassDef)):
            if isinstance(node, ast.FunctionDef):
                return_once(node)
            outer = self._shared
            self._shared = None if isinstance(node, ast.ClassDef) else variables.shared_names(node)
            self.generic_visit(node)
            self._shared = outer
            return node
        if self._shared is None:
            return self.generic_visit(node)
        # A pattern must stay as it is, and an annotation may be kept as text.
        return node if isinstance(node, ast.pattern | ast.arg) else super().visit(node)

    def generic_visit(self, node: _Node) -> _Node:
        super().generic_visit(node)
        if self._shared is not None and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            for field in _USES.get(type(node), ()):
                setattr(node, field, _used(getattr(node, field)))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        for keyword in node.keywords:
            keyword.value = keyword.value if keyword.arg else _used(keyword.value)
        # The hook only prepares the call, so that the callee's caller is still this function.
        prepared = ast.copy_location(_hook("call", node.func, *node.args), node)
        prepared.keywords = node.keywords
        call = ast.copy_location(ast.Call(prepared, [], []), node)
        if isinstance(node.func, ast.Attribute):  # Python gives a method's call the method's line.
            call.lineno = node.func.end_lineno or node.lineno
            call.col_offset = 0
        return call

    def visit_Compare(self, node: ast.Compare) -> Any:
        test, right = node.ops[0] if len(node.ops) == 1 else None, node.comparators[0]
        if (
            isinstance(test, ast.Eq | ast.NotEq)
            and isinstance(right, ast.Constant)
            and right.value is None
        ):
            equals = _hook("equals_none", self.visit(node.left))
            return equals if isinstance(test, ast.Eq) else _hook("negate", equals)
        hook = _COMPARISONS.get(type(test))
        if hook is None:
            return self.generic_visit(node)
        return _hook(hook, self.visit(node.left), self.visit(node.comparators[0]))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values = [_hook("operand", value) for value in self.generic_visit(node).values]
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        node.subject = _hook("matched", self.generic_visit(node).subject)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        if (
            isinstance(node.op, ast.Mod)
            and isinstance(node.left, ast.Constant)
            and isinstance(node.left.value, str)
        ):
            return _hook("formatted", node.left, self.visit(node.right))
        return self.generic_visit(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return _hook("negate", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _hook("changed", node.value)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        needs_its_frame = variables.needs_its_frame([node.body, node.orelse])
        self.generic_visit(node)
        if needs_its_frame:
            node.test = _hook("truth", node.test)
            return node
        arms = [_parse(f"lambda {LAMBDA_MARK}: 0", node).value for _ in range(2)]
        arms[0].body, arms[1].body = node.body, node.orelse
        return _hook("choose", node.test, *arms)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.test = _hook("asserted", self.generic_visit(node).test)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        if any(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = _used(node.value)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        self.generic_visit(node)
        node.values = [
            value if key else _used(value)
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        node.test = _hook("step", _hook("truth", self.generic_visit(node).test))
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        if not node.is_async:
            node.iter = _hook("unroll", node.iter)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        read_first, assigned = variables.follow(node.body, variables.assigned_by(node.target))
        private = (
            variables.names_in([node.target, *node.body]) - read_first - (self._shared or set())
        )
        mentions, escape = _mentions([node.target, *node.body]), variables.escape_from(node.body)
        more = (
            f"{mentions}, {tuple(sorted(private))}, {tuple(sorted(private & assigned))}, {escape!r}"
        )
        node.iter = _hook("iterate", self.generic_visit(node).iter, more=more)
        return node

    def visit_If(self, node: ast.If) -> Any:
        arms = node.body + node.orelse
        raises = any(isinstance(part, ast.Raise) for arm in arms for part in ast.walk(arm))
        how = Raises.IN_FIRST_ARM if isinstance(node.body[-1], ast.Raise) else Raises(raises)
        more = f"{_mentions(arms)}, {variables.escape_from(arms)!r}, {how.value}"
        self.generic_visit(node)
        self._branches += 1
        name = f"_tilewright_if{self._branches}"
        templates = (
            f"{name} = 0",
            f"if {name}.then(): pass",
            f"if {name}.otherwise(): pass",
            f"{name}.end()",
        )
        start, then, otherwise, end = (_parse(template, node) for template in templates)
        start.value = _hook("branch", node.test, more=more)
        then.body, otherwise.body = node.body, node.orelse or otherwise.body
        return [start, then, otherwise, end]
