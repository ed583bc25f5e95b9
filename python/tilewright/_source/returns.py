"""Turns a function's early returns into assignments, so that a run-time `if` can hold them.

    if n < 0:                 _tilewright_result = None
        return 0              if n < 0:
    return n * 2                  _tilewright_result = 0
                              else:
                                  _tilewright_result = n * 2
                              return _tilewright_result

A return that has code after it on some paths only, or is inside a loop, stays as it is.
"""

import ast

from tilewright._source.variables import escape_from

_RESULT = "_tilewright_result"


def _always_returns(statements: list[ast.stmt]) -> bool:
    return any(
        isinstance(one, ast.Return)
        or (isinstance(one, ast.If) and _always_returns(one.body) and _always_returns(one.orelse))
        for one in statements
    )


def _assignment(value: ast.expr | None, like: ast.stmt) -> ast.stmt:
    assignment = ast.Assign([ast.Name(_RESULT, ast.Store())], value or ast.Constant(None))
    return ast.fix_missing_locations(ast.copy_location(assignment, like))


def _without_last_returns(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Replaces the returns in statements that are the last thing that the function runs."""
    for position, one in enumerate(statements):
        earlier, rest = statements[:position], statements[position + 1 :]
        if isinstance(one, ast.Return):
            return [*earlier, _assignment(one.value, one)]
        if isinstance(one, ast.If) and (
            not rest or _always_returns(one.body) or _always_returns(one.orelse)
        ):
            one.body, one.orelse = (
                _without_last_returns(arm if _always_returns(arm) else arm + rest)
                for arm in (one.body, one.orelse)
            )
            return [*earlier, one]
    return statements


def return_once(function: ast.FunctionDef) -> None:
    if not any(isinstance(one, ast.If) and escape_from([one]) == "return" for one in function.body):
        return
    first, last = function.body[0], function.body[-1]
    end = ast.fix_missing_locations(
        ast.copy_location(ast.Return(ast.Name(_RESULT, ast.Load())), last)
    )
    body = _without_last_returns(function.body)
    position = ast.get_docstring(function) is not None
    function.body = [*body[:position], _assignment(None, first), *body[position:], end]
