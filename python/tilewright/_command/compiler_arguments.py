"""Reads the command line of a C++ compiler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

SOURCES = {".cpp", ".cc", ".cxx", ".c++", ".C", ".asc"}
_TAKE_A_VALUE = {
    *("-o", "-x", "-I", "-L", "-l", "-D", "-U", "-T", "-u", "-z", "-B", "-MF", "-MT", "-MQ"),
    *("-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot"),
    *("-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-mllvm", "-target", "--param"),
}
ONLY_PREPROCESS = {"-E", "-M", "-MM"}
DO_NOT_LINK = {"-c", "-S", "-fsyntax-only"} | ONLY_PREPROCESS


@dataclass(frozen=True)
class Argument:
    """An option with its value, or an input file.

    `language` is None for an option. For an input it is what the last -x named, or "none" if the
    file's suffix decides.
    """

    words: tuple[str, ...]
    language: str | None = None

    @property
    def is_source(self) -> bool:
        suffix = Path(self.words[0]).suffix
        return self.language == "c++" or (self.language == "none" and suffix in SOURCES)


def parse(words: Sequence[str]) -> Iterator[Argument]:
    language = "none"
    remaining = iter(words)
    for word in remaining:
        if word.startswith("-x"):
            language = word[2:] or next(remaining, "none")
            language = "c++" if language in ("asc", "cce") else language
        elif word in _TAKE_A_VALUE:
            yield Argument((word, next(remaining, "")))
        elif word.startswith("-o"):
            yield Argument(("-o", word[2:]))
        elif word.startswith(("-", "@")) and word != "-":
            yield Argument((word,))
        else:
            yield Argument((word,), language)
