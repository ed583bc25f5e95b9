"""`tilewright cc`: wraps the host's C++ compiler to build Ascend C kernels and operators."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewright import _native
from tilewright._chip.op_folder import OperatorFolder
from tilewright._command.compiler import Compiler, in_parallel, run
from tilewright._command.compiler_arguments import DO_NOT_LINK, ONLY_PREPROCESS, Argument
from tilewright._command.launchers import with_launchers
from tilewright._command.operator_code import OperatorCode

# A source whose preprocessed text names this header is an operator's host code, not a kernel.
_HOST_MARKER = b'/compat/graph/types.h"'


class _Compilation:
    def __init__(
        self, compiler: Compiler, folders: Sequence[OperatorFolder], launchers: Path | None
    ) -> None:
        self.compiler = compiler
        self.options = compiler.options
        self.launchers = launchers
        code = OperatorCode(compiler, folders) if folders else None
        self.operator_flags = code.flags if code else []
        self.operator_objects = code.objects if code else []
        has_input = any(argument.language for argument in compiler.arguments)
        self.watching: dict[str, list[str]] = {}  # Each source's _native.watching_flags.
        self.links = has_input and not DO_NOT_LINK & self.options.keys()

    def run(self) -> None:
        compiler = self.compiler
        parts = in_parallel(self._words_for, compiler.arguments)
        sources = [i for i, argument in enumerate(compiler.arguments) if argument.is_source]
        if "-c" in self.options and len(sources) > 1 and "-o" not in self.options:
            # Each source has watching flags of its own, so each needs its own command.
            for own in sources:
                kept = [part for i, part in enumerate(parts) if i == own or i not in sources]
                self._run(kept, self.watching[compiler.arguments[own].words[0]])
        else:
            self._run(parts, next(iter(self.watching.values()), []))

    def _run(self, parts: list[list[str]], watching_flags: list[str]) -> None:
        command: list[str | Path] = [*self.compiler.command, *self.compiler.device_flags]
        command += [word for part in parts for word in part]
        if self.links:
            command += ["-x", "none", *self.operator_objects, *_native.link_flags()]
        elif "-c" in self.options:
            command += [_native.FIND_ZERO_DIVISORS, *watching_flags]
        run(*command, *self.operator_flags)

    def _words_for(self, argument: Argument) -> list[str]:
        """The compiler arguments for one of the user's, with a source rewritten if necessary."""
        if argument.language is None:
            return list(argument.words)
        if not argument.is_source:
            return ["-x", argument.language, *argument.words]
        compiler, source = self.compiler, argument.words[0]
        self.watching[source] = []
        if rewritten := self._rewrite(source):
            given = compiler.user_flags()
            self.watching[source] = _native.watching_flags(rewritten.read_bytes(), given)
            words = ["-x", "c++-cpp-output", str(rewritten)]
        else:
            words = ["-x", "c++", source]
        if not self.links or source == "-":
            return words
        # It is compiled by itself, so that the link does not see the sanitisers' flags.
        flags = [*compiler.device_flags, _native.FIND_ZERO_DIVISORS, *self.operator_flags]
        flags += self.watching[source]
        made = compiler.new_file(Path(source).with_suffix(".o").name)
        run(*compiler.command, *compiler.user_flags("-M"), *flags, "-c", *words, "-o", made)
        return ["-x", "none", str(made)]

    def _rewrite(self, source: str) -> Path | None:
        """Returns a preprocessed copy of a source, or None if the source can be compiled as it is.

        A copy is needed for Ascend C syntax that is not C++, and for host code, which must be
        preprocessed without the device flags that the final command has.
        """
        if source == "-" or ONLY_PREPROCESS & self.options.keys():
            return None
        compiler = self.compiler
        flags = [*compiler.user_flags(), *self.operator_flags, *self._dependency_flags(source)]
        command = [*compiler.command, *flags, *compiler.device_flags, "-E", "-x", "c++", source]
        done = subprocess.run(command, capture_output=True, check=False)
        text = done.stdout
        is_host_code = _HOST_MARKER in text
        if is_host_code:
            text = compiler.preprocess(source, [*flags, compiler.host_flag(compiler.chip)])
        elif done.returncode != 0:
            return None  # The compilation itself will report the failure.
        rewritten = _native.rewrite_ascendc(
            with_launchers(text, self.launchers) if self.launchers else text
        )
        if rewritten == text and not is_host_code:
            return None
        return compiler.new_file(Path(source).with_suffix(".ii").name, rewritten)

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
    words: Sequence[str],
    chip: str | None,
    checking: str | None,
    operators: Sequence[str],
    as_device: bool,
    launchers: Path | None,
) -> None:
    folders = [OperatorFolder(path, chip) for path in dict.fromkeys(operators)]
    with tempfile.TemporaryDirectory(prefix="tilewright-cc-") as scratch:
        compiler = Compiler(words, Path(scratch), chip, checking, as_device)
        _Compilation(compiler, folders, launchers).run()
