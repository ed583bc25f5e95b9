"""The host's C++ compiler, with the headers and flags of Ascend C."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tilewright import _native
from tilewright._chip.op_folder import build_flag
from tilewright._command.compiler_arguments import DO_NOT_LINK, parse

T = TypeVar("T")
U = TypeVar("U")

_ARCHITECTURES = {"dav-2002": "310P", "dav-2201": "910B", "dav-3510": "950"}
_AS_DEVICE = ["-DTILEWRIGHT_AS_DEVICE", "-UASCENDC_CPU_DEBUG", "-U__CCE_KT_TEST__"]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def in_parallel(work: Callable[[T], U], items: Iterable[T]) -> list[U]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


class Compiler:
    """Runs the host's compiler for one command line of the user's, which is `words`.

    The flags of the device's compiler (--cce-... and --npu-...) are not passed on, but may choose
    the chip and strict checking. Intermediate files go in the folder `scratch`.
    """

    def __init__(
        self,
        words: Sequence[str],
        scratch: Path,
        chip: str | None = None,
        checking: str | None = None,
        as_device: bool = False,
    ) -> None:
        for word in words:
            if word.startswith("--npu-arch="):
                architecture = word.partition("=")[2]
                chip = chip or _ARCHITECTURES.get(architecture, architecture)
        self.arguments = list(parse([w for w in words if not w.startswith(("--cce-", "--npu-"))]))
        self.options = {a.words[0]: a.words[-1] for a in self.arguments if a.language is None}
        self.chip = chip
        self.scratch = scratch
        self.command = [*_native.Toolchain().compiler, *_native.ascendc_flags()]
        figures = _native.find_chip(chip) if chip else _native.host_chip()
        if chip is not None:
            self.command.append(f'-DTILEWRIGHT_CHIP="{figures.name}"')
        if checking := checking or ("strict" if _native.NO_AUTOMATIC_ORDER in words else None):
            self.command.append(f'-DTILEWRIGHT_CHECK="{checking}"')
        self.device_flags = _native.device_flags(figures) + _AS_DEVICE * as_device
        self.device_flags += _native.implied_dtype_flags(["".join(a.words) for a in self.arguments])

    def user_flags(self, *dropped: str) -> list[str]:
        """The user's options, for an extra compiler run.

        Options that choose the output (such as -o and -c) are left out, and so are those that start
        with one of `dropped`.
        """
        return [
            word
            for a in self.arguments
            if a.language is None
            and a.words[0] not in DO_NOT_LINK
            and not a.words[0].startswith(("-o", *dropped))
            for word in a.words
        ]

    def host_flag(self, chip: str | None, folder_flags: Sequence[str] = ()) -> str:
        """Passes the user's include paths and macros on to the kernels that are built at run time.

        The paths are made absolute, because the program may run in another directory.
        """
        for_kernels = [*folder_flags]
        for flag in ("".join(a.words) for a in self.arguments if a.language is None):
            for option in ("-I", "-isystem", "-iquote", "-idirafter"):
                if flag.startswith(option):
                    for_kernels.append(option + str(Path(flag.removeprefix(option)).absolute()))
            if flag.startswith(("-D", "-U")):
                for_kernels.append(flag)
        return build_flag(chip, for_kernels)

    def new_file(self, name: str, content: bytes = b"") -> Path:
        file = Path(tempfile.mkdtemp(dir=self.scratch), name)
        file.write_bytes(content)
        return file

    def preprocess(self, source: Path | str, flags: Sequence[str]) -> bytes:
        command = [*self.command, *flags, "-E", "-x", "c++", source]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def compile(self, preprocessed: bytes, flags: Sequence[str], name: str = "unit") -> Path:
        source = self.new_file(f"{name}.ii", preprocessed)
        run(*self.command, *flags, "-c", source, "-o", source.with_suffix(".o"))
        source.unlink()
        return source.with_suffix(".o")

    def link_shared(self, library: Path, *words: str | Path) -> None:
        """Links a shared library under another name, and then renames it.

        So a process that has the old file loaded keeps it, and a failure leaves that file whole.
        """
        partial = library.with_suffix(".partial")
        run(*self.command, "-shared", *words, *_native.link_flags(), "-o", partial)
        partial.replace(library)

    def cached_object(
        self, preprocessed: bytes, flags: Sequence[str], build: Callable[[], Path] | None = None
    ) -> Path:
        """Compiles a source, or calls `build` for that, unless the cache has the result."""
        # The cache key leaves out the include paths. They no longer matter after preprocessing, and
        # may name temporary folders that differ in each run.
        kept = [flag for flag in flags if not flag.startswith("-I")]
        recipe = "\n".join([*self.command, *kept, hashlib.sha256(preprocessed).hexdigest()])
        make = build or (lambda: self.compile(preprocessed, flags))
        return self.new_file("unit.o", _native.cached(recipe, lambda: make().read_bytes()))
