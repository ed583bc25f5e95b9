"""Finds the source of a user's function, and gives the copy that `rewrite.py` makes of it.

The copy has the same globals and closure. It is used only if the source still compiles to the
function's own code, since a file may have been edited after it was loaded.
"""

import __future__

import ast
import bisect
import collections
import contextlib
import dis
import functools
import linecache
import pickle
import tokenize
import types
import warnings
from collections.abc import Iterator
from typing import Any, cast

from tilewright._source.outputs import bind_returned_names
from tilewright._source.ownership import is_staged
from tilewright._source.rewrite import HOOKS_MARK, LAMBDA_MARK, Rewriter

_Place = tuple[str, int]  # A function's name and first line. One line can hold several lambdas.


def _functions_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """The user's functions, in an order that rewriting does not change."""
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            if LAMBDA_MARK not in constant.co_varnames:
                yield constant
            yield from _functions_in(constant)


def _steps(code: types.CodeType) -> list[tuple[str, object]]:
    """A function's instructions, but for how it calls methods, which depends on its module."""
    bytecode = dis.Bytecode(code)
    kept = [step for step in bytecode if step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")]
    number_of = functools.partial(bisect.bisect_left, [step.offset for step in kept])
    steps: list[tuple[str, object]] = []
    for step in kept:
        is_jump = step.opcode in dis.hasjrel or step.opcode in dis.hasjabs
        argument = number_of(step.argval) if is_jump else step.argval
        is_opaque = isinstance(argument, types.CodeType | frozenset)
        steps.append(
            (step.opname.replace("METHOD", "ATTR"), argument if is_opaque else repr(argument))
        )
    for entry in getattr(bytecode, "exception_entries", ()):
        steps.append(("try", [*map(number_of, (entry.start, entry.end, entry.target))]))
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
def _statements_of(source: str, filename: str, flags: int) -> list["_Statement"]:
    return [_Statement(tree, filename, flags) for tree in ast.parse(source).body]


class _Statement:
    """A top-level statement of a file. Only those that hold a function of a kernel are compiled."""

    def __init__(self, tree: ast.stmt, filename: str, flags: int) -> None:
        decorators = getattr(tree, "decorator_list", [])
        self.lines = range(
            min(node.lineno for node in (tree, *decorators)), (tree.end_lineno or 0) + 1
        )
        self._tree, self._filename, self._flags = (
            tree,
            filename,
            flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT,
        )

    def _compile(self, tree: ast.stmt) -> dict[_Place, list[types.CodeType]]:
        module = compile(
            ast.Module([tree], []), self._filename, "exec", self._flags, dont_inherit=True
        )
        functions = collections.defaultdict(list)
        for code in _functions_in(module):
            functions[code.co_name, code.co_firstlineno].append(code)
        return functions

    @functools.cached_property
    def versions(self) -> list[dict[_Place, list[types.CodeType]]]:
        """Its functions as written, and then as rewritten."""
        # The rewriter works in place, and another thread may be here too. Pickling copies quickly.
        rewritten = Rewriter().visit(pickle.loads(pickle.dumps(self._tree)))
        return [self._compile(self._tree), self._compile(rewritten)]

    def versions_with_outputs(
        self, name: str, line: int
    ) -> list[dict[_Place, list[types.CodeType]]]:
        """Like `versions`, but with `bind_returned_names` applied to the function at this line.

        Both tables are empty if that function does not suit it.
        """
        tree = pickle.loads(pickle.dumps(self._tree))
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                is_it = min([node.lineno, *(one.lineno for one in node.decorator_list)]) == line
                if is_it and bind_returned_names(node):
                    return [self.versions[0], self._compile(Rewriter().visit(tree))]
        return [{}, {}]


def _versions_of(
    code: types.CodeType, source: str, binds_outputs: bool
) -> Iterator[tuple[types.CodeType, types.CodeType]]:
    """The functions of this name and line in the source, as written and as rewritten."""
    place = code.co_name, code.co_firstlineno
    flags = code.co_flags & __future__.annotations.compiler_flag
    for statement in _statements_of(source, code.co_filename, flags):
        if code.co_firstlineno in statement.lines:
            versions = (
                statement.versions_with_outputs(*place) if binds_outputs else statement.versions
            )
            written, staged = (version.get(place, []) for version in versions)
            # Python drops a function in dead code, which the rewritten version may then keep.
            if len(written) == len(staged):
                yield from zip(written, staged, strict=True)


def _with_hooks(code: types.CodeType, hooks: object) -> types.CodeType:
    def swap(constant: object) -> object:
        if isinstance(constant, types.CodeType):
            return _with_hooks(constant, hooks)
        return hooks if isinstance(constant, str) and constant == HOOKS_MARK else constant

    return code.replace(co_consts=tuple(map(swap, code.co_consts)))


def _sources_of(filename: str) -> Iterator[str]:
    """The file as it is now, for a module that was reloaded, and then as Python remembers it."""
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(filename) as file:
        yield file.read()
    yield "".join(linecache.getlines(filename))


@functools.lru_cache(maxsize=4096)
def _staged_code(
    code: types.CodeType, filename: str, hooks: object, binds_outputs: bool
) -> types.CodeType | None:
    for source in _sources_of(filename):
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The user has seen them.
            for written, staged in _versions_of(code, source, binds_outputs):
                if written.co_freevars == code.co_freevars and _does_the_same(code, written):
                    return _with_hooks(staged, hooks)
    return None


def stage_with_outputs(function: Any, hooks: object) -> Any:
    """See `bind_returned_names`. Gives None for a function that it does not suit."""
    if not isinstance(function, types.FunctionType):
        return None
    staged = _stage_function(function, hooks, binds_outputs=True)
    return None if staged is function else staged


def _stage_function(
    function: types.FunctionType, hooks: object, binds_outputs: bool = False
) -> types.FunctionType:
    original = function.__code__
    if not is_staged(function) or any(constant is hooks for constant in original.co_consts):
        return function
    code = _staged_code(original, original.co_filename, hooks, binds_outputs)
    if code is None:
        return function
    # A lambda that rewriting added may name a variable that the function itself never uses.
    cells = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells[name] if name in cells else types.CellType() for name in code.co_freevars)
    staged = types.FunctionType(
        code, function.__globals__, function.__name__, function.__defaults__, closure
    )
    staged.__kwdefaults__ = function.__kwdefaults__
    return staged


def _users_method(kind: type, name: str) -> types.FunctionType | None:
    method = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return method if isinstance(method, types.FunctionType) and is_staged(method) else None


def _method_that_a_call_runs(callee: Any) -> types.FunctionType | None:
    method = _users_method(type(callee), "__call__")
    # Calling a PyTorch module only runs its `forward`, unless it has hooks.
    if method is None and hasattr(type(callee), "_call_impl") and "forward" not in vars(callee):
        has_hooks = any(held for name, held in vars(callee).items() if name.endswith("_hooks"))
        return None if has_hooks else _users_method(type(callee), "forward")
    return method


def runs_staged_code(callee: Any) -> bool:
    if isinstance(callee, types.MethodType | functools.partial):
        return runs_staged_code(
            callee.__func__ if isinstance(callee, types.MethodType) else callee.func
        )
    if isinstance(callee, types.FunctionType):
        return is_staged(callee)
    return bool(
        _users_method(callee, "__init__")
        if isinstance(callee, type)
        else _method_that_a_call_runs(callee)
    )


def _construct(kind: Any, initialise: Any, /, *args: Any, **keywords: Any) -> Any:
    made = object.__new__(kind)
    initialise(made, *args, **keywords)
    return made


def stage(callee: Any, hooks: object) -> Any:
    """What to call in place of `callee`. Library code, or any with no source, is unchanged."""
    if isinstance(callee, types.FunctionType):
        return _stage_function(callee, hooks)
    if isinstance(callee, types.MethodType):
        return types.MethodType(stage(callee.__func__, hooks), callee.__self__)
    if type(callee) is functools.partial:
        return functools.partial(stage(callee.func, hooks), *callee.args, **callee.keywords)
    if method := _method_that_a_call_runs(callee):
        return types.MethodType(_stage_function(method, hooks), callee)
    is_plain_class = (
        isinstance(callee, type)
        and type(callee).__call__ is type.__call__
        and cast(Any, callee).__new__ is object.__new__
    )
    if is_plain_class and (method := _users_method(callee, "__init__")):
        return functools.partial(_construct, callee, _stage_function(method, hooks))
    return callee
