"""Compiles the host code of operator folders, and generates their two-phase API."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewright import _native
from tilewright._chip.op_folder import OperatorFolder
from tilewright._command.compiler import Compiler, in_parallel, run

_WRITE_API = b"""\
extern "C" int tilewright_write_api(int, char**);
int main(int count, char** words) { return tilewright_write_api(count, words); }
"""


class OperatorCode:
    """The compiled host code and two-phase API of some operator folders.

    `objects` are the files to link, and `headers` declare the API. With `keeps_going`, a source
    that does not compile is left out, and listed in `failed`.
    """

    def __init__(
        self, compiler: Compiler, folders: Sequence[OperatorFolder], keeps_going: bool = False
    ) -> None:
        self._compiler = compiler
        self._keeps_going = keeps_going
        self.failed: list[Path] = []
        self.api = compiler.scratch / "api"
        self.api.mkdir()
        own = [api for folder in folders for api in folder.api_folders()]
        self.flags = [f"-I{api}" for api in (*own, self.api)]
        """The include paths for code that calls the operators."""
        self.flags += dict.fromkeys(flag for folder in folders for flag in folder.flags)

        host = self._compile([(f, source) for f in folders for source in f.host_sources()])
        for prefix in ("aclnn", "aclnnInner"):
            wanted = [folder for folder in folders if prefix in folder.api_prefixes()]
            if objects := [host[s] for f in wanted for s in f.host_sources() if s in host]:
                self._write_api(objects, prefix)
        self.headers = [header for api in (*own, self.api) for header in api.glob("aclnn*.h")]
        for spelling in ("aclnnop", "aclnn"):
            (self.api / spelling).mkdir()
            for header in self.headers:
                (self.api / spelling / header.name).write_text(f"#include <{header.name}>\n")
        written = self._compile([(f, source) for f in folders for source in f.api_sources()])
        generated = b"".join(source.read_bytes() for source in sorted(self.api.glob("*.cpp")))
        text = compiler.preprocess(compiler.new_file("api.cpp", generated), [])
        self.objects = [*host.values(), *written.values(), compiler.compile(text, ["-fPIC"])]

    def _compile(self, sources: Sequence[tuple[OperatorFolder, Path]]) -> dict[Path, Path]:
        compiler = self._compiler
        flags = [*compiler.user_flags("-M"), "-fPIC"]

        def compile_one(job: tuple[OperatorFolder, Path]) -> Path | None:
            folder, source = job
            # The operator's own include paths come first, since different operators often have
            # headers of the same name.
            own = [*folder.flags, compiler.host_flag(folder.chip.name, folder.kernel_flags)]
            try:
                text = compiler.preprocess(source, [*own, *flags, *self.flags])
                return compiler.cached_object(_native.rewrite_ascendc(text), flags)
            except subprocess.CalledProcessError:
                if not self._keeps_going:
                    raise
                self.failed.append(source)
                return None

        objects = in_parallel(compile_one, sources)
        return {source: made for (_, source), made in zip(sources, objects, strict=True) if made}

    def _write_api(self, objects: list[Path], prefix: str) -> None:
        """Links the host code into a small program that writes the API's files, and runs it."""
        compiler = self._compiler
        source = compiler.new_file("write_api.cpp", _WRITE_API)
        program = source.with_suffix("")
        flags = [*compiler.user_flags("-M", "-shared"), "-Wl,--unresolved-symbols=ignore-all"]
        run(*compiler.command, source, *objects, *flags, *_native.link_flags(), "-o", program)
        run(program, self.api, prefix)


def find_folders(paths: Sequence[str], chip: str | None) -> list[OperatorFolder]:
    """Finds the operator folders that are at or below `paths`.

    A folder whose host code has no OP_ADD is skipped. Raises UserError if no folder is left, or if
    two define the same operator.
    """
    found: dict[Path, OperatorFolder] = {}
    for path in paths:
        below = [host.parent for host in sorted(Path(path).rglob("op_host"))]
        for folder in [one for one in below if OperatorFolder.defines_operators(one)] or (
            [Path(path)] if len(paths) == 1 or not below else []
        ):
            found.setdefault(folder.resolve(), OperatorFolder(folder, chip))
    if not found:
        raise _native.UserError("none of the folders has an OP_ADD")
    owners: dict[str, Path] = {}
    for one in found.values():
        for type_ in one.types:
            if owners.setdefault(type_, one.path) != one.path:
                raise _native.UserError(f"both '{owners[type_]}' and '{one.path}' define {type_}")
    return [*found.values()]


def build_library(
    paths: Sequence[str], output: Path, words: Sequence[str], chip: str | None, keeps_going: bool
) -> OperatorCode:
    """Writes the library and its headers where the vendor's packages have them, under `output`."""
    folders = find_folders(paths, chip)
    with tempfile.TemporaryDirectory(prefix="tilewright-build-") as scratch:
        compiler = Compiler(["-w", *words], Path(scratch))
        code = OperatorCode(compiler, folders, keeps_going)
        for part in ("lib", "include"):
            (output / "op_api" / part).mkdir(parents=True, exist_ok=True)
        flags = ["-Wl,-Bsymbolic,--no-undefined", *compiler.user_flags()]
        compiler.link_shared(output / "op_api/lib/libcust_opapi.so", *code.objects, *flags)
        for header in code.headers:
            shutil.copy(header, output / "op_api/include")
    return code
