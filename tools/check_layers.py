"""Fails if an include or an import breaks the layering, or if modules import each other.

Each list below has the lowest layers first. A layer may use itself and the layers on earlier lines.
Layers on the same line may not use each other.
"""

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CPP_LAYERS = [
    ["base"],
    ["tiling", "compiler/ir"],
    ["compiler/builder", "compiler/passes", "compiler/reference", "compiler/plan", "runtime"],
    ["toolchain"],
    ["chip", "targets/common"],
    ["targets/cpu", "targets/cuda", "targets/ascendc"],
    ["driver"],
    ["aclnn"],
]
PUBLIC = "the public modules"
PYTHON_LAYERS = [
    ["_native", "_pickles"],
    ["_source", "_language", "_chip"],
    ["_flow"],
    ["_jit"],
    ["_torch"],
    [PUBLIC],
    ["_vendor"],
    ["_command"],
    ["__main__"],
]


def layer_violation(layers: list[list[str]], user: str, used: str) -> str:
    """Says why the path `user` may not include or import the path `used`, or "" if it may."""
    found = []
    for path in (user, used):
        places = [(rank, one) for rank, line in enumerate(layers) for one in line]
        matches = [(rank, one) for rank, one in places if f"{path}/".startswith(f"{one}/")]
        if not matches:
            return f"{path} is in no layer"
        found.append(matches[0])
    (own_rank, own), (rank, other) = found
    return "" if other == own or rank < own_rank else f"{own} may not use {other}"


def cpp_faults(sources: Path) -> Iterator[str]:
    for file in sorted([*sources.rglob("*.h"), *sources.rglob("*.cpp")]):
        for number, line in enumerate(file.read_text().splitlines(), 1):
            included = re.match(r'#include "(.+)"', line)
            is_ours = included and (sources / included[1]).is_file()
            if (
                included
                and is_ours
                and (
                    fault := layer_violation(
                        CPP_LAYERS, str(file.relative_to(sources)), included[1]
                    )
                )
            ):
                yield f"{file}:{number}: {fault}"


def _imports(node: ast.AST, package: Path) -> Iterator[tuple[str, int]]:
    """Yields the path and line number of each module of the package that `node` imports."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{alias.name}" for alias in node.names]
    for first, *parts in (name.split(".") for name in names):
        if first == package.name:
            path = package.joinpath(*parts)
            is_module = parts == ["_native"] or path.is_dir() or path.with_suffix(".py").is_file()
            yield (
                "/".join(parts if is_module else parts[:-1]) or "__init__",
                getattr(node, "lineno", 0),
            )


def _path_for_layers(module: str) -> str:
    return PUBLIC if module == "__init__" or not module.startswith("_") else module


def python_faults(package: Path) -> Iterator[str]:
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file in sorted(package.rglob("*.py")):
        module, tree = str(file.relative_to(package).with_suffix("")), ast.parse(file.read_text())
        for node in ast.walk(tree):
            for used, line in _imports(node, package):
                if fault := layer_violation(
                    PYTHON_LAYERS, _path_for_layers(module), _path_for_layers(used)
                ):
                    yield f"{file}:{line}: {fault}"
                if node in tree.body:
                    order.add(module, used)
    try:
        order.prepare()
    except graphlib.CycleError as cycle:
        yield f"{package}: these import each other: {', '.join(cycle.args[1][1:])}"


def main(root: Path) -> int:
    faults = [*cpp_faults(root / "src"), *python_faults(root / "python/tilewright")]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]))
