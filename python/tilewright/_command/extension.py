"""`tilewright extension`: builds bindings, and the kernels they launch, into a Python module."""

import re
import sysconfig
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilewright import _native
from tilewright._command.compiler import Compiler, in_parallel, run
from tilewright._command.compiler_arguments import SOURCES, Argument
from tilewright._vendor import torch_flags

_HEAVY_HEADER = "torch/extension.h"
_KERNEL_MARKER = b"/compat/tilewright_kernel/bridge.h"
_LAUNCH = re.compile(rb">>>\s*\(|__global__")
_FEWEST_TO_SHARE_A_HEADER = 4
# The precompiled header is read before a source's first line, so it would miss a macro that the
# source defines above its includes. Such a source is compiled without it.
_MACRO_BEFORE_INCLUDE = re.compile(rb"#\s*(define|undef)\b.*#\s*include", re.DOTALL)


def _expand(argument: Argument) -> Iterator[Path]:
    given = Path(argument.words[0])
    if given.is_dir():
        yield from sorted(path for path in given.rglob("*") if path.suffix in SOURCES)
    elif not given.exists():
        raise _native.UserError(f"'{given}' does not exist")
    elif argument.is_source:
        yield given


class _Extension:
    def __init__(self, compiler: Compiler, name: str) -> None:
        self._compiler = compiler
        inputs = [a for a in compiler.arguments if a.language is not None]
        self._sources = [source for argument in inputs for source in _expand(argument)]
        if not self._sources:
            raise _native.UserError("there is no C++ source to build")
        self._libraries = [
            a.words[0] for a in inputs if not a.is_source and Path(a.words[0]).is_file()
        ]
        self._flags = [
            f"-DTORCH_EXTENSION_NAME={name}",
            "-DTORCH_API_INCLUDE_EXTENSION_H",
            *("-isystem", sysconfig.get_path("include")),
            *torch_flags.compile_flags(),
            *compiler.user_flags("-l", "-L"),
        ]
        self._lock = threading.Lock()
        self._shared_header: Path | None = None

    def _precompiled_header(self) -> Path:
        """Parsing PyTorch's headers is most of a binding's compile time, so it is done once."""
        with self._lock:
            if self._shared_header is None:
                header = self._compiler.new_file(
                    "heavy.h", f"#include <{_HEAVY_HEADER}>\n".encode()
                )
                output = header.with_suffix(".h.gch")
                run(*self._compiler.command, *self._flags, "-x", "c++-header", header, "-o", output)
                self._shared_header = header
            return self._shared_header

    def _compile(self, source: Path) -> Path:
        """Compiles a source as Ascend C if it has or launches kernels, and otherwise as C++."""
        compiler = self._compiler
        has_kernels = _LAUNCH.search(source.read_bytes()) is not None
        text = b"" if has_kernels else compiler.preprocess(source, self._flags)
        if has_kernels or _KERNEL_MARKER in text:
            text = compiler.preprocess(source, [*compiler.device_flags, *self._flags])
            text = _native.rewrite_ascendc(text)
            flags = ["-O1", *self._flags, _native.FIND_ZERO_DIVISORS]
            return compiler.cached_object(text, flags + _native.watching_flags(text, flags))
        if (
            len(self._sources) < _FEWEST_TO_SHARE_A_HEADER
            or f"/{_HEAVY_HEADER}".encode() not in text
            or _MACRO_BEFORE_INCLUDE.search(source.read_bytes())
        ):
            return compiler.cached_object(text, self._flags)

        def build() -> Path:
            made, header = compiler.new_file("unit.o"), self._precompiled_header()
            run(
                *compiler.command,
                *self._flags,
                "-include",
                header,
                "-c",
                "-x",
                "c++",
                source,
                "-o",
                made,
            )
            return made

        return compiler.cached_object(text, self._flags, build)

    def link(self, module: Path) -> None:
        # The largest go first, so that no core is left waiting for one at the end.
        by_size = sorted(self._sources, key=lambda source: -source.stat().st_size)
        objects = in_parallel(self._compile, by_size)
        flags = [*self._compiler.user_flags(), *torch_flags.link_flags(), "-ltorch_python"]
        module.parent.mkdir(parents=True, exist_ok=True)
        self._compiler.link_shared(module, *objects, *self._libraries, *flags)


def build_extension(output: Path, words: Sequence[str], chip: str | None) -> Path:
    """Builds the module, and returns its file.

    Python's suffix for extension modules is added if `output` has no suffix.
    """
    name = output.name.partition(".")[0]
    if not name.isidentifier():
        raise _native.UserError(f"'{name}' cannot be the name of a module")
    module = output.with_name(name + sysconfig.get_config_var("EXT_SUFFIX"))
    with tempfile.TemporaryDirectory(prefix="tilewright-extension-") as scratch:
        compiler = Compiler(["-w", *words], Path(scratch), chip, as_device=True)
        _Extension(compiler, name).link(output if output.suffix else module)
    return output if output.suffix else module
