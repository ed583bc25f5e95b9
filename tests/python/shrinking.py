"""Makes a failing program as small as it can be while it still fails."""

import ast
import copy


def _smaller(tree):
    """Changes the tree in one way after another, and yields while each change is in place."""
    for parent in list(ast.walk(tree)):
        for field, held in ast.iter_fields(parent):
            if isinstance(held, list) and held and isinstance(held[0], ast.stmt):
                for i, statement in reversed(list(enumerate(held))):
                    arms = [getattr(statement, arm, None) for arm in ("body", "orelse")]
                    hoisted = [] if isinstance(statement, ast.FunctionDef | ast.ClassDef) else arms
                    for instead in [[], *filter(None, hoisted)]:
                        rest = [*held[:i], *instead, *held[i + 1 :]]
                        if rest or field == "orelse":
                            setattr(parent, field, rest)
                            yield
            elif isinstance(held, ast.BinOp | ast.Call | ast.IfExp | ast.UnaryOp):
                for part in ast.iter_child_nodes(held):
                    if isinstance(part, ast.expr):
                        setattr(parent, field, part)
                        yield
            else:
                continue
            setattr(parent, field, held)


def shrink(text, still_fails):
    tree = ast.parse(text)
    while True:
        trial = copy.deepcopy(tree)
        if not any(still_fails(ast.unparse(trial)) for _ in _smaller(trial)):
            return ast.unparse(tree)
        tree = trial
