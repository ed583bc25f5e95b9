"""The options of `op check`, and how a case is written on the command line."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from tilewright import _native
from tilewright._chip.op_call import Shape
from tilewright._command.spellings import parse_attribute


def parse_shapes(spelling: str) -> tuple[Shape | None, ...]:
    """Parses a list such as "3x5,scalar,none". "none" gives None, for an absent optional input."""

    def parse(word: str) -> Shape | None:
        if word in ("scalar", "none"):
            return () if word == "scalar" else None
        if not all(extent.isdecimal() for extent in word.split("x")):
            raise _native.UserError(f"'{word}' is not a shape such as 3x5, scalar or none")
        return tuple(map(int, word.split("x")))

    return tuple(parse(word.strip()) for word in spelling.split(","))


def spell_shapes(shapes: tuple[Shape | None, ...]) -> str:
    return ",".join("none" if s is None else "x".join(map(str, s)) or "scalar" for s in shapes)


@dataclass(frozen=True)
class Case:
    row: tuple[int, ...]
    shapes: tuple[Shape | None, ...]
    values: str = "mild"
    purpose: str = ""
    attributes: tuple[str, ...] = ()
    recording: Path | None = None
    """A recorded launch, which gives the attributes and the integer and bool tensors.

    It gives the float tensors too if `values` is "recorded". Otherwise those are drawn anew.
    """

    def __str__(self) -> str:
        note = self.recording.name if self.recording else self.purpose
        purpose = f" ({note})" if note else ""
        return ", ".join(
            [f"{spell_shapes(self.shapes)}{purpose}", f"{self.values} values", *self.attributes]
        )


def spell_row(row: tuple[int, ...]) -> str:
    return ",".join(map(_native.dtype_name, row))


@dataclass(frozen=True)
class Settings:
    recorded: str | None
    reference: str | None
    inputs: str | None
    shapes: tuple[str, ...]
    out_shape: str | None
    attributes: tuple[str, ...]
    dtypes: tuple[str, ...]
    values: str | None
    broadcast: bool | None
    rtol: float | None
    atol: float | None
    seed: int
    name: str | None
    chip: str | None
    include: tuple[str, ...]
    defines: tuple[str, ...]
    strict: bool
    timeout: int
    show_tiling: bool

    def __post_init__(self) -> None:
        for spelling in (*self.shapes, self.out_shape or "1"):
            parse_shapes(spelling)
        for spelling in self.attributes:
            parse_attribute(spelling)
        if self.recorded and (self.shapes or self.out_shape or self.inputs):
            raise _native.UserError("--recorded gives the shapes and inputs, so nothing else may")
        _native.find_chip(self.chip or _native.DEFAULT_CHIP)

    def wants(self, row: tuple[int, ...]) -> bool:
        """Whether --dtype selects this dtype row. Without that option, every row is selected."""
        aliases = {"FP32": "FLOAT", "FLOAT32": "FLOAT", "FP16": "FLOAT16", "BFLOAT16": "BF16"}
        names = spell_row(row).split(",")
        for spelling in self.dtypes:
            words = [word.removeprefix("DT_") for word in spelling.upper().split(",")]
            if [aliases.get(word, word) for word in words] == names[: len(words)]:
                return True
        return not self.dtypes

    def command_for(self, folder: str, name: str | None, case: Case) -> str:
        """The command that runs this case alone."""
        options: list[tuple[str, object]] = [
            ("--name", name),
            ("--chip", self.chip),
            *(("-I", path) for path in self.include),
            *(("-D", macro) for macro in self.defines),
            ("--reference", self.reference),
            ("--inputs", self.inputs),
            *(("--attr", attribute) for attribute in self.attributes + case.attributes),
            ("--rtol", self.rtol),
            ("--atol", self.atol),
            ("--seed", self.seed or None),
            ("--timeout", None if self.timeout == 30 else self.timeout),
            ("--out-shape", self.out_shape),
            ("--dtype", spell_row(case.row)),
            ("--recorded", case.recording),
            ("--shape", None if case.recording else spell_shapes(case.shapes)),
            ("--values", None if case.values == "recorded" else case.values),
        ]
        switches = ["--strict"] * self.strict + ["--broadcast"] * bool(self.broadcast)
        words = [str(word) for option in options if option[1] is not None for word in option]
        return shlex.join(["tilewright", "op", "check", folder, *words, *switches])
