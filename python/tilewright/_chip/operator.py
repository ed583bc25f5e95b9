"""Whole operators as Python callables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._chip.op_folder import OperatorFolder, build_flag
from tilewright._chip.report import CheckError, Report, Tiling
from tilewright._chip.settings import PathLike, check_options, compiler_flags


@dataclass(frozen=True)
class Result:
    """The outcome of `Operator.launch`.

    If there was no element to compute, no kernel was launched, and `report` and `tiling` are None.
    """

    outputs: tuple[Any, ...]
    report: Report | None
    tiling: Tiling | None


def load_library(folder: OperatorFolder, flags: Sequence[str]) -> _native.Op:
    if folder.type is None and len(folder.types) > 1:
        raise _native.UserError(
            f"'{folder.path}' has several operators, so name one: {', '.join(folder.types)}"
        )
    flags = [*flags, *folder.flags, build_flag(folder.chip.name, [*flags, *folder.kernel_flags])]
    type_ = folder.type or folder.types[0]
    library = _native.OpLibrary.load(folder.host_sources(), flags)
    if type_ not in library.types():
        raise _native.UserError(
            f"'{folder.path}' does not register {type_} for the {folder.chip.name}"
        )
    return library.find(type_)


class Operator:
    """A callable operator, as `load_op` returns it."""

    def __init__(self, op: _native.Op) -> None:
        self._op = op
        definition = op.definition
        self.name: str = definition.type
        self.chip: str = op.chip.name
        self.inputs = tuple(one.name for one in definition.parameters[: definition.inputs])
        self.outputs = tuple(one.name for one in definition.parameters[definition.inputs :])
        self.attributes = tuple(one.name for one in definition.attributes)

    def __repr__(self) -> str:
        parameters = ", ".join(self.inputs + self.attributes)
        return (
            f"<operator {self.name}({parameters}) -> {', '.join(self.outputs)} on the {self.chip}>"
        )

    def launch(
        self,
        /,
        *args: Any,
        out: Any = None,
        check: bool = True,
        strict: bool = False,
        enable: Iterable[int] = (),
        suppress: Iterable[int | str] = (),
        **named: Any,
    ) -> Result:
        """Runs the operator, and returns its outputs and the checker's report, even with errors.

        The arguments are the operator's inputs and then its attributes, by position or by name.
        `out` is a tensor, or has an entry for each output. Outputs that are None are allocated.
        """
        # Imported late because it needs NumPy, which would slow the start of `tilewright cc`.
        from tilewright._chip.op_arguments import Arguments

        options = check_options(check, strict, enable, suppress)
        arguments = Arguments(self._op, self._bind(args, named), out)
        tiling = arguments.call.tile()
        if tiling is None:
            return Result(arguments.results(), None, None)
        report = arguments.call.launch(tiling, options)
        return Result(
            arguments.results(),
            report,
            Tiling(tiling.key, tiling.blocks, tiling.workspace, tiling.data),
        )

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        """Like `launch`, but returns only the output, or a tuple if there are several.

        Raises CheckError if any finding is an error.
        """
        result = self.launch(*args, **options)
        if result.report is not None and result.report.errors:
            raise CheckError(result.report)
        return result.outputs[0] if len(result.outputs) == 1 else result.outputs

    def _bind(self, args: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        names = self.inputs + self.attributes
        if len(args) > len(names) or not named.keys() <= set(names[len(args) :]):
            given = ", ".join([f"{len(args)} by position", *named])
            raise _native.UserError(f"{self.name} takes {', '.join(names)}, and is given {given}")
        return [*args, *map(named.get, names[len(args) :])]


def load_op(
    folder: PathLike,
    name: str | None = None,
    *,
    include: Iterable[PathLike] = (),
    defines: Mapping[str, object] | None = None,
    chip: str | None = None,
) -> Operator:
    """Builds an operator folder's host code. Each kernel is built when a call first needs it.

    `name` may be left out if the folder has one operator. The chip defaults to one that the
    operator's AddConfig names.
    """
    return Operator(
        load_library(OperatorFolder(folder, chip, name), compiler_flags(defines, include))
    )
