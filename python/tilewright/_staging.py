"""Reads a function's source, and makes a copy whose `for` and `if` can also happen at run time.

The copy is ordinary Python with the same globals and closure. Its statements consult a hook
object, `_control.HOOKS`, which lets them run as written unless they meet a run-time value.
"""

import __future__

import ast
import dis
import functools
import linecache
import operator
import sys
import sysconfig
import types
import warnings
from collections.abc import Iterator
from typing import Any, TypeVar

# A constant that is swapped for the hooks after compiling, so that no namespace gains a name.
_HOOKS = "\0tilewright hooks"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LIBRARIES = ("tilewright", "torch", "numpy")
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen")
_OURS = "_tilewright_variables"  # Marks the lambdas that staging adds.
_Node = TypeVar("_Node", bound=ast.AST)


def _names(nodes: list[Any]) -> Iterator[tuple[str, bool]]:
    """Each use of a variable of this scope, in the order of evaluation, and whether it binds."""
    for node in nodes:
        match node:
            case ast.Name():
                yield node.id, not isinstance(node.ctx, ast.Load)
            case ast.AugAssign(target=ast.Name(id=name)):
                yield name, False
                yield from _names([node.value, node.target])
            case ast.Assign():
                yield from _names([node.value, *node.targets])
            case ast.AnnAssign() | ast.NamedExpr():
                yield from _names([node.value, node.target] if node.value else [])
            case _ if isinstance(node, _SCOPES + _COMPREHENSIONS):
                inner = {name for name in ast.walk(node) if isinstance(name, ast.Name)}
                own = {name.id for name in inner if not isinstance(name.ctx, ast.Load)}
                yield from ((name.id, False) for name in inner if name.id not in own)
            case _:
                yield from _names(list(ast.iter_child_nodes(node)))


def _escape(nodes: list[Any], in_loop: bool = False) -> str:
    """The keyword of a statement that would jump out of these, if there is one."""
    for node in nodes:
        if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) or (
            isinstance(node, ast.Break | ast.Continue) and not in_loop
        ):
            return type(node).__name__.lower()
        inside = in_loop or isinstance(node, ast.For | ast.While)
        if not isinstance(node, _SCOPES) and (
            found := _escape(list(ast.iter_child_nodes(node)), inside)
        ):
            return found
    return ""


class _Transformer(ast.NodeTransformer):
    def __init__(self) -> None:
        self._variables: set[str] | None = None  # None outside functions.
        self._branches = 0

    @staticmethod
    def _parse(template: str, like: ast.AST) -> Any:
        """Code that seems to be on the first line of `like`."""
        tree = ast.parse(template.replace("HOOKS", repr(_HOOKS))).body[0]
        for node in ast.walk(tree):
            line = getattr(like, "lineno", 1)
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        return tree

    def _hook(self, name: str, argument: ast.expr, more: str = "") -> Any:
        call = self._parse(f"HOOKS.{name}(0, {more})", argument).value
        call.args[0] = argument
        return call

    def _describe(self, nodes: list[Any]) -> str:
        """What a region's hook is told. The lambda's closure gives it the variables themselves."""
        uses = list(_names(nodes))
        bound = sorted({name for name, binds in uses if binds} & (self._variables or set()))
        first_uses = dict(reversed(uses))
        read_first = tuple(name for name in bound if not first_uses[name])
        return f"lambda {_OURS}: [{', '.join(bound)}], {read_first!r}, {_escape(nodes)!r}"

    def _in_scope(self, node: _Node, variables: set[str] | None) -> _Node:
        outer, self._variables = self._variables, variables
        self.generic_visit(node)
        self._variables = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        shared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
        return self._in_scope(node, {name for name, binds in _names(node.body) if binds} - shared)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return self._in_scope(node, set())

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        return self._in_scope(node, None)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._variables is not None:
            node.func = self._hook("callee", node.func)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        if self._variables is not None:
            node.test = self._hook("step", node.test)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        if self._variables is not None and not node.is_async:
            node.iter = self._hook("unroll", node.iter)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        region = self._describe([node.target, *node.body])
        self.generic_visit(node)
        if self._variables is not None:
            node.iter = self._hook("iterate", node.iter, region)
        return node

    def visit_If(self, node: ast.If) -> Any:
        region = self._describe(node.body + node.orelse)
        self.generic_visit(node)
        if self._variables is None:
            return node
        self._branches += 1
        name = f"_tilewright_if{self._branches}"
        start, then, otherwise, end = (
            self._parse(template, node)
            for template in (
                f"{name} = 0",
                f"if {name}.then(): pass",
                f"if {name}.otherwise(): pass",
                f"{name}.end()",
            )
        )
        start.value = self._hook("branch", node.test, region)
        then.body, otherwise.body = node.body, node.orelse or otherwise.body
        return [start, then, otherwise, end]


def _functions_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """The user's functions, in an order that staging does not change."""
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType) and _OURS not in constant.co_varnames:
            yield constant
            yield from _functions_in(constant)


def _steps(code: types.CodeType) -> list[tuple[str, object]]:
    """A function's instructions, but for how it calls methods, which depends on its module."""
    steps: list[tuple[str, object]] = []
    for step in dis.get_instructions(code):
        if step.opname in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
            continue
        argument = None if step.opcode in dis.hasjrel else step.argval
        is_opaque = isinstance(argument, types.CodeType | frozenset)
        steps.append(
            (step.opname.replace("METHOD", "ATTR"), argument if is_opaque else repr(argument))
        )
    return steps


def _does_the_same(running: object, written: object) -> bool:
    if not isinstance(running, types.CodeType) or not isinstance(written, types.CodeType):
        return running == written
    if "@pytest_ar" in running.co_names:  # pytest has rewritten its assertions.
        return True
    ours, theirs = _steps(running), _steps(written)
    return len(ours) == len(theirs) and all(
        a[0] == b[0] and _does_the_same(a[1], b[1]) for a, b in zip(ours, theirs, strict=True)
    )


@functools.lru_cache(maxsize=64)
def _compile_file(
    filename: str, source: str, flags: int
) -> list[tuple[types.CodeType, types.CodeType]]:
    """Each function of a file, as written and as staged."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The user has seen them.
        trees = (
            ast.parse(source),
            ast.fix_missing_locations(_Transformer().visit(ast.parse(source))),
        )
        written, staged = (
            compile(tree, filename, "exec", flags, dont_inherit=True) for tree in trees
        )
    return list(zip(_functions_in(written), _functions_in(staged), strict=True))


def _with_hooks(code: types.CodeType, hooks: object) -> types.CodeType:
    def swap(constant: object) -> object:
        if isinstance(constant, types.CodeType):
            return _with_hooks(constant, hooks)
        return hooks if isinstance(constant, str) and constant == _HOOKS else constant

    return code.replace(co_consts=tuple(map(swap, code.co_consts)))


@functools.lru_cache(maxsize=4096)
def _staged_code(code: types.CodeType, filename: str, hooks: object) -> types.CodeType | None:
    try:
        functions = _compile_file(
            filename,
            "".join(linecache.getlines(filename)),
            code.co_flags & __future__.annotations.compiler_flag,
        )
    except (SyntaxError, ValueError):
        return None
    place = operator.attrgetter("co_name", "co_firstlineno", "co_freevars")
    for written, staged in functions:
        # The file may have been edited since, and one line can hold several lambdas.
        if place(written) == place(code) and _does_the_same(code, written):
            return _with_hooks(staged, hooks)
    return None


def stage(function: Any, hooks: object) -> Any:
    """The staged copy of a user's function. Anything else, or one with no source, is unchanged."""
    if isinstance(function, types.MethodType):
        return types.MethodType(stage(function.__func__, hooks), function.__self__)
    if type(function) is functools.partial:
        return functools.partial(stage(function.func, hooks), *function.args, **function.keywords)
    if not isinstance(function, types.FunctionType):
        return function
    original = function.__code__
    library = str(function.__globals__.get("__name__")).partition(".")[0]
    is_staged = any(constant is hooks for constant in original.co_consts)
    is_standard = library in sys.stdlib_module_names and original.co_filename.startswith(_STANDARD)
    if is_staged or is_standard or library in _LIBRARIES:
        return function
    code = _staged_code(original, original.co_filename, hooks)
    if code is None:
        return function
    staged = types.FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, function.__closure__
    )
    staged.__kwdefaults__ = function.__kwdefaults__
    return staged
