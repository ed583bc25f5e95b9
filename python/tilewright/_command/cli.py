"""The `tilewright` command."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

import tilewright
from tilewright import _native
from tilewright._command.cc import compile_program
from tilewright._command.extension import build_extension
from tilewright._command.op_commands import op
from tilewright._jit.device_limits import REPORTING_VARIABLE
from tilewright._vendor.host_device import python_path


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (_native.Error, OSError) as failure:
            raise click.ClickException(str(failure)) from failure
        except subprocess.CalledProcessError as failure:
            sys.exit(failure.returncode)  # The compiler has said why.


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tilewright")
def main() -> None:
    """Tilewright compiles and runs tile-based tensor kernels."""


def _show(label: str, value: object) -> None:
    click.echo(f"{label + ':':17}{value}")


def _megabytes(size: int) -> str:
    return f"{size / 2**20:.2f} MiB"


@main.command(context_settings={"allow_interspersed_args": False})
@click.argument("script", type=click.Path(exists=True, dir_okay=False))
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
def run(script: str, args: tuple[str, ...]) -> None:
    """Run a script that was written for an NPU.

    In it, `pypto` is Tilewright and "npu" is the host. The limits of the device that its kernels
    break are printed as warnings.
    """
    environment = {REPORTING_VARIABLE: "1", **os.environ, "PYTHONPATH": python_path()}
    os.execve(sys.executable, [sys.executable, "--", script, *args], environment)


@main.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.option("--no-check", is_flag=True, help="Run kernels at full speed, without the checker.")
@click.option("--strict", is_flag=True, help="Assume no automatic synchronisation.")
@click.option("--chip", metavar="NAME", help="910B (the default), 910B3, 910B4, 910C, 310P or 950.")
@click.option("--op", "operators", metavar="FOLDER", multiple=True, help="Add an operator folder.")
@click.option("--as-device", is_flag=True, help="Leave ASCENDC_CPU_DEBUG undefined.")
@click.option(
    "--launchers",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Add aclrtlaunch_NAME for each kernel, and write its header here.",
)
@click.argument("args", nargs=-1, type=click.UNPROCESSED, required=True)
def cc(
    no_check: bool,
    strict: bool,
    chip: str | None,
    operators: tuple[str, ...],
    as_device: bool,
    launchers: Path | None,
    args: tuple[str, ...],
) -> None:
    """Compile and link Ascend C for this machine. Other arguments go to the C++ compiler."""
    if no_check and strict:
        raise click.UsageError("--strict is a way of checking, so it cannot go with --no-check")
    checking = "off" if no_check else "strict" if strict else None
    compile_program(args, chip, checking, operators, as_device, launchers)


@main.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.option("--chip", metavar="NAME", help="The one that the kernels in the sources are for.")
@click.argument("module", type=click.Path(dir_okay=True, path_type=Path))
@click.argument("args", nargs=-1, type=click.UNPROCESSED, required=True)
def extension(chip: str | None, module: Path, args: tuple[str, ...]) -> None:
    """Build PyTorch bindings into MODULE, such as my_ops/_C.

    ARGS are sources, folders of sources, and arguments for the C++ compiler.
    """
    click.echo(f"Wrote {build_extension(module, args, chip)}")


main.add_command(op)


@main.command()
@click.argument("kernel", metavar="MODULE:KERNEL")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--tensor",
    "tensors",
    metavar="NAME=FP32:8x1024",
    multiple=True,
    help="What an annotation leaves open.",
)
@click.option(
    "--set", "settings", metavar="NAME=VALUE", multiple=True, help="A build-time argument."
)
@click.option("--chip", metavar="NAME", help="910B (the default), 910B3, 910B4, 910C or 950.")
@click.option("--name", help="The operator's type. By default, rms_norm gives RmsNormCustom.")
def export(kernel: str, folder: Path, **options: Any) -> None:
    """Write a kernel as an Ascend C operator folder. MODULE may be a file."""
    # Imported late because it needs NumPy, which would slow the start of `tilewright cc`.
    from tilewright._command import export as exporter

    exporter.export(kernel, folder, **options)
    click.echo(f"Wrote {folder}. Next: tilewright op check {folder}")


@main.group(invoke_without_command=True)
@click.pass_context
def cache(ctx: click.Context) -> None:
    """Show the cache of compiled kernels, or clear it."""
    if ctx.invoked_subcommand is not None:
        return
    kernels = _native.Cache()
    sizes = kernels.entry_sizes()
    _show("folder", kernels.folder)
    _show("kernels", len(sizes))
    _show("size", f"{_megabytes(sum(sizes))} of at most {_megabytes(kernels.limit)}")


@cache.command()
def clear() -> None:
    """Remove every compiled kernel. Other files in the folder stay."""
    kernels = _native.Cache()
    before = len(kernels.entry_sizes())
    kernels.clear()
    if left := len(kernels.entry_sizes()):
        raise click.ClickException(f"{left} of the kernels in {kernels.folder} cannot be removed")
    click.echo(f"Removed {before} kernel{'' if before == 1 else 's'} from {kernels.folder}")


@main.command()
def doctor() -> None:
    """Show and try the compiler, instruction set and threads."""
    # Imported late because they would double the start-up time of `tilewright cc`.
    from importlib import metadata

    import numpy as np

    _show("tilewright", metadata.version("tilewright"))
    _show("instruction set", _native.instruction_set())
    _show("threads", _native.available_threads())
    _show("cache", _native.Cache().folder)
    toolchain = _native.Toolchain()
    _show("compiler", " ".join(toolchain.compiler))
    answer = subprocess.run(
        [*toolchain.compiler, "--version"],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    _show("version", answer.stdout.partition("\n")[0])
    _show("flags", " ".join(toolchain.flags))

    @tilewright.jit
    def probe(x: tilewright.Tensor, out: tilewright.Tensor) -> None:
        out[:] = x * x

    x = np.arange(100, dtype=np.float32)
    out = np.zeros_like(x)
    probe(x, out)
    if not np.array_equal(out, x * x):
        raise click.ClickException("a test kernel gave wrong values")
    _show("test kernel", "ok")


@main.command()
def cmake_dir() -> None:
    """Print the folder to give CMake as tilewright_DIR."""
    click.echo(_native.installation() / "lib" / "cmake" / "tilewright")


@main.command()
def toolkit_dir() -> None:
    """Print the folder to use as ASCEND_HOME_PATH.

    It stands in for the vendor's toolkit.
    """
    click.echo(_native.installation() / "toolkit")
