"""What a piece of Python source does with its variables."""

import ast
from collections.abc import Iterable, Iterator, Sequence

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# The code in these may run later, at any time.
_DEFERRED = (*FUNCTIONS, ast.ClassDef, ast.GeneratorExp)


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield from ast.walk(node)


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Every name that the code reads or binds. It may include some of inner scopes."""
    names: set[str] = set()
    for node in _walk(nodes):
        match node:
            case ast.Name():
                names.add(node.id)
            case ast.Global() | ast.Nonlocal():
                names.update(node.names)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(bound := getattr(node, "name", None), str):
                names.add(bound)  # That of a `def`, a `class`, an `except` or a pattern.
    return names


def attributes_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.attr for node in _walk(nodes) if isinstance(node, ast.Attribute)}


def shared_names(function: ast.AST) -> set[str]:
    """The names that other code may read while the function is in the middle of a statement."""
    inside = list(ast.walk(function))[1:]
    return names_in(n for n in inside if isinstance(n, (*_DEFERRED, ast.Global, ast.Nonlocal)))


def needs_its_frame(nodes: Iterable[ast.AST]) -> bool:
    """Whether these expressions would mean something else inside a lambda."""
    return any(
        isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await)
        or (isinstance(node, ast.Name) and node.id in ("super", "locals", "vars", "eval"))
        for node in _walk(nodes)
    )


def _read_in(node: ast.AST) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    read = {name.id for name in names if not isinstance(name.ctx, ast.Store)}
    return read | names_in(
        part.target for part in ast.walk(node) if isinstance(part, ast.AugAssign)
    )


def assigned_by(target: ast.expr) -> set[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return set().union(*map(assigned_by, target.elts))
    return {target.id} if isinstance(target, ast.Name) else set()


def follow(statements: Sequence[ast.stmt], assigned: set[str]) -> tuple[set[str], set[str]]:
    """The names that the statements may read before they are assigned, and those that are surely
    assigned at the end. `assigned` holds those that already are. It errs toward reading."""
    read: set[str] = set()
    assigned = set(assigned)
    for statement in statements:
        match statement:
            case ast.If():
                (first, then), (second, otherwise) = (
                    follow(arm, assigned) for arm in (statement.body, statement.orelse)
                )
                read |= (_read_in(statement.test) - assigned) | first | second
                assigned = then & otherwise
            case ast.For():
                read |= (_read_in(statement.iter) | _read_in(statement.target)) - assigned
                read |= follow(statement.body, assigned | assigned_by(statement.target))[0]
                read |= follow(statement.orelse, assigned)[0]
            case ast.With():
                read |= set().union(*map(_read_in, statement.items)) - assigned
                read |= follow(statement.body, assigned)[0]
            case _:
                read |= _read_in(statement) - assigned
                if isinstance(statement, ast.Assign):
                    assigned.update(*map(assigned_by, statement.targets))
                elif isinstance(statement, ast.AnnAssign) and statement.value:
                    assigned |= assigned_by(statement.target)
    return read, assigned


def escape_from(nodes: Iterable[ast.AST], in_loop: bool = False) -> str:
    """The keyword of a statement that would jump out of these, if there is one."""
    for node in nodes:
        if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) or (
            isinstance(node, ast.Break | ast.Continue) and not in_loop
        ):
            return type(node).__name__.lower()
        if isinstance(node, ast.For | ast.While):
            found = escape_from(node.body, True) or escape_from(node.orelse, in_loop)
        elif isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            found = ""
        else:
            found = escape_from(ast.iter_child_nodes(node), in_loop)
        if found:
            return found
    return ""
