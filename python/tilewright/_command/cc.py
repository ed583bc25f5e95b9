"""`tilewright cc`: wraps the host's C++ compiler to build Ascend C kernels and operators."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tilewright import _native
from tilewright._chip.op_folder import OperatorFolder, build_flag

_SOURCES = {".cpp", ".cc", ".cxx", ".c++", ".C", ".asc"}
_TAKE_A_VALUE = {
    *("-o", "-x", "-I", "-L", "-l", "-D", "-U", "-T", "-u", "-z", "-B", "-MF", "-MT", "-MQ"),
    *("-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"),
    *("-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-target", "--param"),
}
_ONLY_PREPROCESS = {"-E", "-M", "-MM"}
_DO_NOT_LINK = {"-c", "-S", "-fsyntax-only"} | _ONLY_PREPROCESS
# A source whose preprocessed text names this header is an operator's host code, not a kernel.
_HOST_MARKER = b'/compat/graph/types.h"'
_WRITE_API = """\
extern "C" int tilewright_write_api(int, char**);
int main(int count, char** words) { return tilewright_write_api(count, words); }
"""


@dataclass(frozen=True)
class _Argument:
    """An option with its value, or an input with the language that -x gave it."""

    words: tuple[str, ...]
    language: str | None = None

    @property
    def is_source(self) -> bool:
        suffix = Path(self.words[0]).suffix
        return self.language == "c++" or (self.language == "none" and suffix in _SOURCES)


def _parse(words: Sequence[str]) -> Iterator[_Argument]:
    language = "none"
    remaining = iter(words)
    for word in remaining:
        if word.startswith("-x"):
            language = word[2:] or next(remaining, "none")
        elif word in _TAKE_A_VALUE:
            yield _Argument((word, next(remaining, "")))
        elif word.startswith("-o"):
            yield _Argument(("-o", word[2:]))
        elif word.startswith(("-", "@")) and word != "-":
            yield _Argument((word,))
        else:
            yield _Argument((word,), language)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


class _Compilation:
    def __init__(
        self, words: Sequence[str], chip: str | None, checking: str | None, scratch: Path
    ) -> None:
        self.arguments = list(_parse(words))
        self.options = {a.words[0]: a.words[-1] for a in self.arguments if a.language is None}
        self.chip = chip
        self.scratch = scratch
        self.command = [*_native.Toolchain().compiler, *_native.ascendc_flags()]
        figures = _native.find_chip(chip or _native.DEFAULT_CHIP)
        if chip is not None:
            self.command.append(f'-DTILEWRIGHT_CHIP="{figures.name}"')
        if checking is not None:
            self.command.append(f'-DTILEWRIGHT_CHECK="{checking}"')
        self.device_flags = _native.device_flags(figures)
        self.device_flags += _native.implied_dtype_flags(["".join(a.words) for a in self.arguments])
        self.operator_flags: list[str] = []
        self.operator_code: list[str] = []

    def run(self) -> None:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            parts = pool.map(self._words_for, self.arguments, range(len(self.arguments)))
        command = self.command + self.device_flags + [word for part in parts for word in part]
        has_input = any(argument.language for argument in self.arguments)
        if has_input and not _DO_NOT_LINK & self.options.keys():
            command += ["-x", "none", *self.operator_code, *_native.link_flags()]
        _run(*command, *self.operator_flags)

    def _user_flags(self, *dropped: str) -> list[str]:
        """The user's options and the operators' include paths, for an extra compiler run.

        Options that choose the output (such as -o and -c) are left out, and so are those that start
        with one of `dropped`.
        """
        starts = ("-o", *dropped)
        kept = [
            a.words
            for a in self.arguments
            if a.language is None
            and a.words[0] not in _DO_NOT_LINK
            and not a.words[0].startswith(starts)
        ]
        return [word for words in kept for word in words] + self.operator_flags

    def _host_flags(self, chip: str | None) -> list[str]:
        """Passes the user's include paths and macros on to the kernels that are built at run time.

        The paths are made absolute, because the program may run in another directory.
        """
        for_kernels = []
        for flag in ("".join(a.words) for a in self.arguments if a.language is None):
            for option in ("-I", "-isystem", "-iquote", "-idirafter"):
                if flag.startswith(option):
                    for_kernels.append(option + str(Path(flag.removeprefix(option)).absolute()))
            if flag.startswith(("-D", "-U")):
                for_kernels.append(flag)
        return [build_flag(chip, for_kernels)]

    def add_operators(self, folders: Sequence[OperatorFolder]) -> None:
        """Compiles the operators' host code, then generates and compiles their aclnn API."""
        api = self.scratch / "api"
        self.operator_flags = [f"-I{own}" for folder in folders for own in folder.api_folders()]
        self.operator_flags += [f"-I{api}", *(flag for folder in folders for flag in folder.flags)]
        host = self._compile([(f, source) for f in folders for source in f.host_sources()])
        api.mkdir()
        for folder in folders:
            if prefixes := folder.api_prefixes():
                self._write_api([host[source] for source in folder.host_sources()], api, prefixes)
        for header in [
            h
            for f in (*(own for one in folders for own in one.api_folders()), api)
            for h in f.glob("aclnn*.h")
        ]:
            for spelling in ("aclnnop", "aclnn"):
                (api / spelling).mkdir(exist_ok=True)
                (api / spelling / header.name).write_text(f"#include <{header.name}>\n")
        sources = [(f, source) for f in folders for source in f.api_sources()]
        sources += [(folders[0], source) for source in sorted(api.glob("*.cpp"))]
        self.operator_code = [*host.values(), *self._compile(sources).values()]

    def _compile(self, sources: Sequence[tuple[OperatorFolder, Path]]) -> dict[Path, str]:
        objects = Path(tempfile.mkdtemp(dir=self.scratch))

        def compile_one(number: int) -> tuple[Path, str]:
            folder, source = sources[number]
            made = str(objects / f"{number}.o")
            # The operator's own include paths come first, since different operators often have
            # headers of the same name.
            flags = [*folder.flags, *self._user_flags("-M"), *self._host_flags(folder.chip.name)]
            _run(*self.command, *flags, "-fPIC", "-c", source, "-o", made)
            return source, made

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return dict(pool.map(compile_one, range(len(sources))))

    def _write_api(self, objects: list[str], api: Path, prefixes: list[str]) -> None:
        """Links the host code into a small program that writes the API's files, and runs it."""
        source, program = self.scratch / "write_api.cpp", self.scratch / "write_api"
        source.write_text(_WRITE_API)
        flags = [*self._user_flags("-M", "-shared"), "-Wl,--unresolved-symbols=ignore-all"]
        _run(*self.command, source, *objects, *flags, *_native.link_flags(), "-o", program)
        _run(program, api, *prefixes)

    def _words_for(self, argument: _Argument, number: int) -> list[str]:
        """The compiler arguments for one of the user's, with a source rewritten if necessary."""
        if argument.language is None:
            return list(argument.words)
        if not argument.is_source:
            return ["-x", argument.language, *argument.words]
        if rewritten := self._rewrite(argument.words[0], self.scratch / str(number)):
            return ["-x", "c++-cpp-output", str(rewritten)]
        return ["-x", "c++", *argument.words]

    def _rewrite(self, source: str, folder: Path) -> Path | None:
        """Returns a preprocessed copy of a source, or None if the source can be compiled as it is.

        A copy is needed for Ascend C syntax that is not C++, and for host code, which must be
        preprocessed without the device flags that the final command has.
        """
        if source == "-" or _ONLY_PREPROCESS & self.options.keys():
            return None
        command = [
            *self.command,
            *self._user_flags(),
            *self._dependency_flags(source),
            "-E",
            "-x",
            "c++",
            source,
        ]
        done = subprocess.run(command + self.device_flags, capture_output=True, check=False)
        is_host_code = _HOST_MARKER in done.stdout
        if is_host_code:
            done = subprocess.run(
                command + self._host_flags(self.chip), stdout=subprocess.PIPE, check=True
            )
        rewritten = _native.rewrite_ascendc(done.stdout)
        # A failure is left for the compilation itself to report.
        if done.returncode != 0 or (rewritten == done.stdout and not is_host_code):
            return None
        folder.mkdir()
        copy = folder / Path(source).with_suffix(".ii").name
        copy.write_bytes(rewritten)
        return copy

    def _dependency_flags(self, source: str) -> list[str]:
        """The -MF and -MQ flags that -MD would infer from the output's name.

        For a rewritten source, only our preprocessing run sees the headers, so that run has to
        write the dependency file. It has no -o to infer the names from.
        """
        if not {"-MD", "-MMD"} & self.options.keys():
            return []
        output = self.options.get("-o", Path(source).with_suffix(".o").name)
        flags = [] if "-MF" in self.options else ["-MF", str(Path(output).with_suffix(".d"))]
        return flags if {"-MT", "-MQ"} & self.options.keys() else [*flags, "-MQ", output]


def compile_program(
    words: Sequence[str], chip: str | None, checking: str | None, operators: Sequence[str]
) -> int:
    """Runs the compiler, and gives its exit status."""
    folders = [OperatorFolder(path, chip) for path in dict.fromkeys(operators)]
    with tempfile.TemporaryDirectory(prefix="tilewright-cc-") as scratch:
        compilation = _Compilation(words, chip, checking, Path(scratch))
        try:
            if folders:
                compilation.add_operators(folders)
            compilation.run()
        except subprocess.CalledProcessError as failure:
            return failure.returncode
    return 0
