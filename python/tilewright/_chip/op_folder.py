"""Finds the sources of an operator folder that belong to one chip."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright import _native

_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_ARCH_FOLDERS = {2201: ["arch22", "arch32"], 2002: ["arch20"], 3510: ["arch35"]}
_PREFIXES = {"aclnn": "aclnn", "aclnn_inner": "aclnnInner"}
_NOT_HOST_CODE = {"op_api", "config", "tests", "test", "build"}


def _sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in {".cpp", ".cc"})


def build_flag(chip: str | None, kernel_flags: Sequence[str]) -> str:
    """A -D flag that records the working directory, the chip and the flags for kernel builds.

    Kernels are compiled later, when a call needs them, so OP_ADD stores these in the host code.
    """
    lines = "\n".join([str(Path.cwd()), chip or "", *kernel_flags])
    return "-DTILEWRIGHT_BUILD=" + json.dumps(lines, ensure_ascii=False)


@dataclass(frozen=True)
class _Source:
    path: Path
    variant: str
    """The chip-specific subfolder that the file is in, such as "arch35", or "" if there is none."""
    code: str

    def types(self, macros: str = r"OP_ADD|IMPL_OP\w*|REGISTER_OPS_TILING_TEMPLATE") -> set[str]:
        """The operator types that the file registers with these macros."""
        return set(re.findall(rf"\b(?:{macros})\s*\(\s*(\w+)", self.code))

    @property
    def registers_tiling(self) -> bool:
        return re.search(r"\.\s*(Set)?Tiling\s*\(", self.code) is not None


class OperatorFolder:
    """An operator folder's sources for one chip. `name` selects one of several operators in it."""

    def __init__(
        self, path: str | os.PathLike[str], chip: str | None = None, name: str | None = None
    ) -> None:
        self.path = Path(path).resolve()
        host = self.path / "op_host"
        if not host.is_dir():
            lack = "has no op_host folder" if self.path.is_dir() else "is not a folder"
            raise _native.UserError(f"'{path}' {lack}")
        lists = (
            self.path / "CMakeLists.txt",
            host / "CMakeLists.txt",
            self.path / "op_kernel/CMakeLists.txt",
        )
        cmake = "".join(file.read_text(errors="replace") for file in lists if file.is_file())
        self._cmake = re.sub("#.*", "", cmake)
        self._sources = [
            self._read(source, parts)
            for source in _sources_in(host)
            if not _NOT_HOST_CODE & set(parts := source.relative_to(host).parts[:-1])
        ]
        self.types = sorted({type_ for one in self._sources for type_ in one.types("OP_ADD")})
        if not self.types:
            raise _native.UserError(f"no source in '{host}' has an OP_ADD")
        self.type = None if name is None else self._find_type(name)
        self.chip = _native.find_chip(chip) if chip else self._default_chip()
        self.flags = _native.include_flags(self.path)
        self.kernel_flags = [_native.NO_AUTOMATIC_ORDER] if self._turns_ordering_off() else []

    @staticmethod
    def defines_operators(path: Path) -> bool:
        return any(b"OP_ADD" in source.read_bytes() for source in _sources_in(path / "op_host"))

    def _turns_ordering_off(self) -> bool:
        """Whether the folder's CMake files turn off automatic synchronisation for this operator.

        A CMake call that names only other operators of the folder does not count.
        """
        others = {type_ for type_ in self.types if self.type and type_ != self.type}
        for call in re.findall(r"\(([^()]*)\)", self._cmake):
            named = set(re.findall(r"\w+", call))
            if re.search(r'--cce-auto-sync=off|AUTO_SYNC\s+"?(?i:false|off)', call) and (
                self.type in named or not others & named
            ):
                return True
        return False

    def _read(self, source: Path, folders: tuple[str, ...]) -> _Source:
        code = _COMMENT.sub(
            lambda found: " " if found[1] else found[0], source.read_text(errors="replace")
        )
        named = self._cmake_values("TILING_DIR")
        variants = [part for part in folders if part in named or re.fullmatch(r"arch\d+", part)]
        return _Source(source, variants[0] if variants else "", code)

    def _cmake_values(self, keyword: str) -> list[str]:
        """The words that follow a keyword in the folder's CMake calls."""
        lists = re.findall(rf'\b{keyword}((?:\s+(?:"[^"]*"|[a-z$][^\s)]*))+)', self._cmake)
        words = " ".join(lists)
        for variable, value in re.findall(r"\bset\s*\(\s*(\w+)([^)]*)\)", self._cmake):
            words = words.replace(f"${{{variable}}}", value)
        return [word.strip('"') for word in words.split()]

    def _find_type(self, name: str) -> str:
        for type_ in self.types:
            if name in (type_, _native.snake_case(type_)):
                return type_
        raise _native.UserError(
            f"'{self.path}' has no operator '{name}', only {', '.join(self.types)}"
        )

    def _default_chip(self) -> _native.Chip:
        """Picks among the chips that AddConfig names.

        Tilewright's default chip is preferred, and after that one that has a tiling function.
        """
        code = "".join(one.code for one in self._for_this_operator(self._sources))
        code = "".join(re.findall(rf"\b{self.type}\s*:.*?OP_ADD", code, re.DOTALL)) or code
        named = filter(None, map(_native.known_chip, re.findall(r'AddConfig\s*\(\s*"(\w+)"', code)))

        def preference(chip: _native.Chip) -> tuple[bool, bool]:
            variant = self._variant_for(chip)
            tiles = any(
                one.registers_tiling and one.variant in ("", variant) for one in self._sources
            )
            return chip.name == _native.DEFAULT_CHIP, tiles

        return max(named, key=preference, default=_native.find_chip(_native.DEFAULT_CHIP))

    def _variant_for(self, chip: _native.Chip) -> str:
        present = {one.variant for one in self._sources}
        pairs = zip(
            self._cmake_values("COMPUTE_UNIT"), self._cmake_values("TILING_DIR"), strict=False
        )
        named = [
            folder
            for unit, folder in pairs
            if (known := _native.known_chip(unit)) and known.architecture == chip.architecture
        ]
        return next((f for f in named + _ARCH_FOLDERS[chip.architecture] if f in present), "")

    def _for_this_operator(self, sources: list[_Source]) -> list[_Source]:
        """Drops the sources that register only other operators than the selected one."""
        return [
            one for one in sources if not (self.type and one.types()) or self.type in one.types()
        ]

    def host_sources(self) -> list[Path]:
        """The host sources to compile for the chosen chip.

        The chip's own subfolder wins. The subfolders of other chips are left out if they register
        anything. So is a shared file if the chip's subfolder has a file of the same name,
        defines the same operator, or has another tiling function for it (unless only the shared
        file defines it).
        """
        variant = self._variant_for(self.chip)
        tiling = {one.variant for one in self._sources if one.registers_tiling}
        if len(tiling) == 1 and variant not in tiling:
            variant = tiling.pop() or variant
        chosen = [one for one in self._sources if variant and one.variant == variant]
        rivals = {one.variant for one in self._sources if one.types()} - {"", variant}

        def is_replaced(one: _Source) -> bool:
            return one.variant in rivals or any(
                one.path.name == new.path.name
                or one.types("OP_ADD") & new.types("OP_ADD")
                or (
                    one.registers_tiling
                    and new.registers_tiling
                    and one.types() & new.types()
                    and not one.types("OP_ADD")
                )
                for new in chosen
            )

        rest = [one for one in self._sources if one not in chosen and not is_replaced(one)]
        return [one.path for one in self._for_this_operator(rest + chosen)]

    def api_folders(self) -> list[Path]:
        return [f for f in (self.path / "op_api", self.path / "op_host/op_api") if f.is_dir()]

    def api_sources(self) -> list[Path]:
        return [source for folder in self.api_folders() for source in _sources_in(folder)]

    def api_prefixes(self) -> list[str]:
        """The prefixes of the API functions to generate, such as "aclnn", from ACLNNTYPE."""
        kinds = self._cmake_values("ACLNNTYPE") or ["aclnn"]
        return [prefix for kind, prefix in _PREFIXES.items() if kind in kinds]
