"""Parses the values, and imports the functions, that are named on a command line."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from tilewright import _native


def parse_attribute(spelling: str) -> tuple[str, Any]:
    name, equals, value = spelling.partition("=")
    if not equals:
        raise _native.UserError(f"'{spelling}' is not NAME=VALUE")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


def import_file(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    spec.loader.exec_module(module)
    return module


def find_function(spelling: str) -> Callable[..., Any]:
    """Imports a function given as "module:function" or "file.py:function"."""
    where, _, name = spelling.rpartition(":")
    if not where:
        raise _native.UserError(f"'{spelling}' is not MODULE:FUNCTION")
    sys.path.insert(0, "")
    try:
        is_file = where.endswith(".py")
        module = import_file(Path(where)) if is_file else importlib.import_module(where)
        function: Callable[..., Any] = attrgetter(name)(module)
    except Exception as error:
        raise _native.UserError(f"cannot load '{spelling}': {error}") from error
    return function
