"""`tilewright op`: the commands for operator folders."""

import re
import sys
from pathlib import Path
from typing import Any

import click

from tilewright import _native
from tilewright._command.operator_code import build_library

_TEMPLATE = Path(__file__).with_name("op_template")


@click.group()
def op() -> None:
    """Start, build and check operator folders, or replay a launch."""


@op.command()
@click.argument("folders", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="It gets op_api/lib/libcust_opapi.so, and op_api/include.",
)
@click.option("--chip", metavar="NAME", help="By default, one that each AddConfig names.")
@click.option("-I", "--include", metavar="FOLDER", multiple=True, help="Adds an include path.")
@click.option(
    "-D", "--define", "defines", metavar="NAME[=VALUE]", multiple=True, help="Defines a macro."
)
@click.option("-k", "--keep-going", is_flag=True, help="Leave out the sources that do not compile.")
def build(
    folders: tuple[str, ...],
    output: Path,
    chip: str | None,
    include: tuple[str, ...],
    defines: tuple[str, ...],
    keep_going: bool,
) -> None:
    """Build the operators in or below some folders into the library that bindings look for."""
    words = [*(f"-I{folder}" for folder in include), *(f"-D{macro}" for macro in defines)]
    code = build_library(folders, output, words, chip, keep_going)
    for source in sorted(code.failed):
        click.echo(f"Left out {source}, which does not compile", err=True)
    count = len(code.headers)
    click.echo(
        f"Wrote {count} operator{'s' * (count != 1)} to {output}/op_api/lib/libcust_opapi.so"
    )


@op.command()
@click.argument("recording", type=click.Path(exists=True, path_type=Path))
@click.option("--folder", metavar="FOLDER", help="The operator's, if it has moved.")
@click.option("--gdb", is_flag=True, help="Run it under gdb, and stop at the kernel's entry.")
@click.option("--strict", is_flag=True, help="Assume no automatic synchronisation.")
@click.option("--report", metavar="FILE", help="Write the page for the launch, or its JSON.")
def replay(recording: Path, gdb: bool, **options: Any) -> None:
    """Run a launch that TILEWRIGHT_RECORD saved, on the operator's present sources."""
    # Imported late because it needs NumPy, which would slow the start of `tilewright cc`.
    from tilewright._command import replay as replayer

    if gdb:
        replayer.debug(recording, **options)
    sys.exit(0 if replayer.replay(recording, **options) else 1)


@op.command()
@click.argument("folders", nargs=-1, required=True)
@click.option(
    "--recorded",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False),
    help="Run these recorded launches. With --values, their floats are drawn anew.",
)
@click.option("--reference", metavar="MODULE:FUNCTION", help="Gives the right outputs.")
@click.option(
    "--inputs", metavar="MODULE:FUNCTION", help="Makes inputs from (shapes, dtypes, rng)."
)
@click.option(
    "--shape",
    "shapes",
    metavar="3x5[,1x5]",
    multiple=True,
    help="A case: one shape for all inputs, or one for each.",
)
@click.option("--out-shape", metavar="3x5[,3]", help="For outputs whose shape is not inferred.")
@click.option(
    "--attr", "attributes", metavar="NAME=VALUE", multiple=True, help="Sets an attribute."
)
@click.option(
    "--dtype",
    "dtypes",
    metavar="FLOAT16[,FLOAT]",
    multiple=True,
    help="Only the rows that begin so.",
)
@click.option(
    "--values", type=click.Choice(["mild", "positive", "awkward"]), help="Only this kind of values."
)
@click.option(
    "--broadcast/--no-broadcast", default=None, help="By default, if shape inference does."
)
@click.option("--rtol", type=click.FloatRange(0), help="The relative tolerance.")
@click.option("--atol", type=click.FloatRange(0), help="The absolute tolerance.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the random values.")
@click.option("--name", help="Only this operator, where a folder holds several.")
@click.option("--chip", metavar="NAME", help="By default, one that AddConfig names.")
@click.option("-I", "--include", metavar="FOLDER", multiple=True, help="Adds an include path.")
@click.option(
    "-D", "--define", "defines", metavar="NAME[=VALUE]", multiple=True, help="Defines a macro."
)
@click.option("--strict", is_flag=True, help="Assume no automatic synchronisation.")
@click.option(
    "--timeout", type=click.IntRange(1), default=30, help="Seconds for a case, builds aside."
)
@click.option("--show-tiling", is_flag=True, help="Print each case, with the tiling that it got.")
def check(folders: tuple[str, ...], **options: Any) -> None:
    """Try each dtype row of each operator on awkward shapes and values, under the checker."""
    # Imported late because they need NumPy, which would slow the start of `tilewright cc`.
    from tilewright._command.op_check.folders import check_folders
    from tilewright._command.op_check.settings import Settings

    sys.exit(0 if check_folders(folders, Settings(**options)) else 1)


@op.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a working operator folder. NAME, such as my_op or ops/MyOp, is its path too."""
    given = Path(name)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", given.name):
        raise click.BadParameter(
            "use letters, digits and underscores, as in my_op", param_hint="NAME"
        )
    type_ = "".join(word[0].upper() + word[1:] for word in given.name.split("_"))
    names = {"@Type@": type_, "@name@": _native.snake_case(type_)}
    if given.exists():
        raise click.ClickException(f"'{given}' already exists")

    def fill(text: str) -> str:
        return re.sub("|".join(names), lambda found: names[found[0]], text)

    try:
        for template in _TEMPLATE.rglob("*.in"):
            file = given / fill(str(template.relative_to(_TEMPLATE).with_suffix("")))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(fill(template.read_text()))
    except OSError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote the operator {type_} in {given}. Next: tilewright op check {given}")
