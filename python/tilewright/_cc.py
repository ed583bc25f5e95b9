"""`tilewright cc`: the host compiler, for programs with Ascend C in them."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tilewright import _core

_SOURCES = {".cpp", ".cc", ".cxx", ".c++", ".C", ".asc"}
_TAKE_A_VALUE = {
    *("-o", "-x", "-I", "-L", "-l", "-D", "-U", "-T", "-u", "-z", "-B", "-MF", "-MT", "-MQ"),
    *("-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"),
    *("-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-target", "--param"),
}
_ONLY_PREPROCESS = {"-E", "-M", "-MM"}
_DO_NOT_LINK = {"-c", "-S", "-fsyntax-only"} | _ONLY_PREPROCESS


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


class _Compilation:
    def __init__(self, words: Sequence[str], flags: list[str], scratch: Path) -> None:
        self.arguments = list(_parse(words))
        self.options = {a.words[0]: a.words[-1] for a in self.arguments if a.language is None}
        self.command = [*_core.Toolchain().compiler, *_core.ascendc_flags(), *flags]
        self.scratch = scratch

    def run(self) -> int:
        with ThreadPoolExecutor() as pool:
            parts = pool.map(self._spell, self.arguments, range(len(self.arguments)))
        command = self.command + [word for part in parts for word in part]
        has_input = any(argument.language for argument in self.arguments)
        if has_input and not _DO_NOT_LINK & self.options.keys():
            command += _core.link_flags()
        return subprocess.run(command, check=False).returncode

    def _spell(self, argument: _Argument, number: int) -> list[str]:
        if argument.language is None:
            return list(argument.words)
        if not argument.is_source:
            return ["-x", argument.language, *argument.words]
        if rewritten := self._rewrite(argument.words[0], self.scratch / str(number)):
            return ["-x", "c++-cpp-output", str(rewritten)]
        return ["-x", "c++", *argument.words]

    def _rewrite(self, source: str, folder: Path) -> Path | None:
        """A preprocessed copy of a source, if the compiler cannot take it as it is."""
        if source == "-" or _ONLY_PREPROCESS & self.options.keys():
            return None
        kept = [
            a for a in self.arguments if a.language is None and a.words[0] not in {"-o", "-c", "-S"}
        ]
        command = [
            *self.command,
            *(word for a in kept for word in a.words),
            *self._dependency_flags(source),
        ]
        # A failure is left for the compilation itself to report.
        done = subprocess.run(
            [*command, "-E", "-x", "c++", source], capture_output=True, check=False
        )
        rewritten = _core.rewrite_ascendc(done.stdout)
        if done.returncode != 0 or rewritten == done.stdout:
            return None
        folder.mkdir()
        copy = folder / Path(source).with_suffix(".ii").name
        copy.write_bytes(rewritten)
        return copy

    def _dependency_flags(self, source: str) -> list[str]:
        """What -MD would infer from the output's name, since only preprocessing can list headers."""
        if not {"-MD", "-MMD"} & self.options.keys():
            return []
        output = self.options.get("-o", Path(source).with_suffix(".o").name)
        flags = [] if "-MF" in self.options else ["-MF", str(Path(output).with_suffix(".d"))]
        return flags if {"-MT", "-MQ"} & self.options.keys() else [*flags, "-MQ", output]


def compile_program(words: Sequence[str], chip: str | None, checking: str | None) -> int:
    """Runs the compiler, and gives its exit status."""
    figures = _core.find_chip(chip or "910B")
    flags = _core.device_flags(figures)
    flags += _core.implied_dtype_flags(["".join(a.words) for a in _parse(words)])
    if chip is not None:
        flags.append(f'-DTILEWRIGHT_CHIP="{figures.name}"')
    if checking is not None:
        flags.append(f'-DTILEWRIGHT_CHECK="{checking}"')
    with tempfile.TemporaryDirectory(prefix="tilewright-cc-") as scratch:
        return _Compilation(words, flags, Path(scratch)).run()
