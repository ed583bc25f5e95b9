"""What a function's source says of which tensors it returns, and which it writes."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, cast

from tilewright._source.variables import FUNCTIONS

OUTPUTS_MARK = "_tilewright_outputs"  # The parameter that `bind_returned_names` adds.
# The operations that write one of their arguments, and its place. One whose name ends in an
# underscore writes the first.
_WRITERS = {
    "assemble": 2,
    "atomic_add": 2,
    "scatter_update": 0,
    "index_add": 0,
    "move": 0,
    "copyto": 0,
}


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those inside a function, but not inside the functions and classes that it defines."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef)):
            yield from _own_nodes(child)


def _assigned_names(node: ast.AST) -> set[str]:
    parts = ast.walk(node)
    return {one.id for one in parts if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}


def _parts_of(returned: ast.expr) -> list[ast.expr]:
    return returned.elts if isinstance(returned, ast.Tuple | ast.List) else [returned]


def _returned_values(function: ast.AST) -> list[ast.expr]:
    values = (one.value for one in _own_nodes(function) if isinstance(one, ast.Return))
    return [one for one in values if one is not None and not isinstance(one, ast.Constant)]


def bind_returned_names(function: ast.FunctionDef) -> bool:
    """If a function ends in `return a, b`, makes those names stand for its results throughout.

    They start as `OUTPUTS.get(0)` and so on, and each assignment to one is followed by
    `a = OUTPUTS.keep(0, a)`. Returns False, and changes nothing, for any other function.
    """
    returned, last = _returned_values(function), function.body[-1]
    if len(returned) != 1 or not isinstance(last, ast.Return) or last.value is not returned[0]:
        return False
    parts = _parts_of(returned[0])
    parameters = {one.arg for one in ast.walk(function.args) if isinstance(one, ast.arg)}
    names = [*dict.fromkeys(one.id for one in parts if isinstance(one, ast.Name))]
    declared = (one for one in _own_nodes(function) if isinstance(one, ast.Global | ast.Nonlocal))
    if len(names) < len(parts) or {*names} & parameters.union(*(one.names for one in declared)):
        return False

    def at(line: ast.AST, text: str) -> ast.stmt:
        statement = ast.parse(text).body[0]
        for node in ast.walk(statement):
            ast.copy_location(node, line)
        return statement

    def with_keeps(statements: list[Any]) -> Iterator[Any]:
        for one in statements:
            yield one
            if isinstance(one, ast.Assign | ast.AugAssign | ast.AnnAssign):
                for name in sorted(_assigned_names(one) & {*names}):
                    yield at(one, f"{name} = {OUTPUTS_MARK}.keep({names.index(name)}, {name})")

    for node in [function, *_own_nodes(function)]:
        for field in ("body", "orelse", "finalbody"):
            is_own = node is function or not isinstance(node, (*FUNCTIONS, ast.ClassDef))
            if is_own and isinstance(getattr(node, field, None), list):
                setattr(node, field, [*with_keeps(getattr(node, field))])
    first = function.body[0]
    function.body[:0] = [
        at(first, f"{name} = {OUTPUTS_MARK}.get({i})") for i, name in enumerate(names)
    ]
    function.args.kwonlyargs.append(ast.copy_location(ast.arg(OUTPUTS_MARK), first))
    function.args.kw_defaults.append(None)
    return True


def _definition_of(function: Callable[..., Any]) -> ast.AST | None:
    try:
        # An `if` lets it keep the indentation of a method or an inner function.
        module = ast.parse("if 1:\n" + textwrap.indent(inspect.getsource(function), " "))
    except (OSError, SyntaxError):
        return None
    return cast(ast.If, module.body[0]).body[0]


def count_returned(function: Callable[..., Any]) -> int | None:
    """How many values a function seems to return. It is None if its source cannot be read."""
    definition = _definition_of(function)
    if not isinstance(definition, ast.FunctionDef):
        return None
    return max((len(_parts_of(one)) for one in _returned_values(definition)), default=0)


def _written_by(node: ast.AST, parameters: set[str], arrays: set[str]) -> ast.expr | None:
    match node:
        case ast.Subscript(ctx=ast.Store()):
            return node.value
        case ast.AugAssign(target=ast.Name(id=name)) if name in arrays:
            return node.target
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)) if name in _WRITERS or (
            name.endswith("_") and not name.endswith("__")
        ):
            owner = getattr(node.func, "value", None)
            if isinstance(owner, ast.Name) and owner.id in parameters:
                return owner
            return next(iter(node.args[_WRITERS.get(name, 0) :]), None)
    return None


def written_parameters(function: Callable[..., Any], arrays: set[str]) -> set[str]:
    """The parameters that a function's own source plainly writes. For `arrays`, `+=` is a write."""
    definition = _definition_of(function)
    if not isinstance(definition, ast.FunctionDef):
        return set()
    parameters = {one.arg for one in ast.walk(definition.args) if isinstance(one, ast.arg)}
    nodes = [*_own_nodes(definition)]
    targets = [_written_by(node, parameters, arrays) for node in nodes]
    rebound = (_assigned_names(one) for one in nodes if isinstance(one, ast.Assign))
    return ({one.id for one in targets if isinstance(one, ast.Name)} & parameters).difference(
        *rebound
    )
