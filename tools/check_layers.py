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
    ["toolchain", "saved"],
    ["chip", "targets/common"],
    ["targets/cpu", "targets/cuda", "targets/ascendc"],
    ["driver"],
    ["aclnn"],
]
HEADER_OWNERS = {  # The first match counts. Any other installed header is for every layer.
    "include/tilewright/builder.h": "compiler/builder",
    "include/tilewright/ops.h": "compiler/builder",
    "include/tilewright/device_limits.h": "compiler/builder",
    "include/tilewright/npu": "chip",
    "include/tilewright/kernel.h": "driver",
    "include/tilewright/ascendc.h": "driver",
    "include/tilewright/tilewright.h": "driver",
    "include/tilewright/cuda.h": "targets/cuda",
    "compat": "aclnn",
}
PUBLIC = "the public modules"
PYTHON_LAYERS = [
    ["_native", "_pickles"],
    ["_source", "_language", "_chip"],
    ["_arrays"],
    ["_flow"],
    ["_jit"],
    ["_torch"],
    ["_saved"],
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


def _included_files(file: Path, root: Path) -> Iterator[tuple[Path, int]]:
    """Yields each of the project's headers that a file includes, with the line that does."""
    folders = [file.parent, root / "src", root, root / "include", root / "compat"]
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if included := re.match(r'\s*#\s*include\s*["<]([^">]+)', line):
            found = (path for folder in folders if (path := folder / included[1]).is_file())
            if header := next(found, None):
                yield header.resolve().relative_to(root), number


def _cpp_violation(user: Path, used: Path) -> str:
    if user.parts[0] != "src":
        is_private = used.parts[0] == "src"
        return f"{user.parts[0]}/ is installed, so it may not use src/" if is_private else ""
    if used.parts[0] == "src":
        return layer_violation(
            CPP_LAYERS, str(user.relative_to("src")), str(used.relative_to("src"))
        )
    # An installed header belongs to the layer that implements it.
    owners = (owner for start, owner in HEADER_OWNERS.items() if str(used).startswith(start))
    return layer_violation(CPP_LAYERS, str(user.relative_to("src")), next(owners, "base"))


def cpp_faults(root: Path) -> Iterator[str]:
    for folder in ("src", "include", "compat", "prelude"):
        for file in sorted([*(root / folder).rglob("*.h"), *(root / folder).rglob("*.cpp")]):
            for header, line in _included_files(file, root):
                if fault := _cpp_violation(file.relative_to(root), header):
                    yield f"{file}:{line}: {fault}"


def _imports(node: ast.AST, file: Path, package: Path) -> Iterator[tuple[str, int]]:
    """Yields the path and line number of each module of the package that `node` imports."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        start = file.relative_to(package.parent).parts[: -node.level] if node.level else ()
        module = [*start, *([node.module] if node.module else [])]
        names = [".".join([*module, alias.name]) for alias in node.names]
    for first, *parts in (name.split(".") for name in names):
        if first == package.name:
            path = package.joinpath(*parts)
            is_module = parts == ["_native"] or path.is_dir() or path.with_suffix(".py").is_file()
            yield (
                "/".join(parts if is_module else parts[:-1]) or "__init__",
                getattr(node, "lineno", 0),
            )


def _run_on_import(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out what is inside functions, and what only a type checker reads."""
    yield node
    is_for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
            yield from _run_on_import(child)


def _path_for_layers(module: str) -> str:
    return PUBLIC if module == "__init__" or not module.startswith("_") else module


def python_faults(package: Path) -> Iterator[str]:
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file in sorted(package.rglob("*.py")):
        module, tree = str(file.relative_to(package).with_suffix("")), ast.parse(file.read_text())
        at_once = set(_run_on_import(tree))
        for node in ast.walk(tree):
            for used, line in _imports(node, file, package):
                if fault := layer_violation(
                    PYTHON_LAYERS, _path_for_layers(module), _path_for_layers(used)
                ):
                    yield f"{file}:{line}: {fault}"
                if node in at_once:
                    order.add(module, used)
    try:
        order.prepare()
    except graphlib.CycleError as cycle:
        yield f"{package}: these import each other: {', '.join(cycle.args[1][1:])}"


def main(root: Path) -> int:
    faults = [*cpp_faults(root.resolve()), *python_faults(root / "python/tilewright")]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]))
