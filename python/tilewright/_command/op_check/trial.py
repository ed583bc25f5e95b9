"""Runs one case of one operator, and judges the result."""

import inspect
import mmap
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._chip.op_call import (
    ATTRIBUTE_FORMS,
    DTYPES,
    Array,
    Call,
    Shape,
    Unmade,
    from_torch,
    is_torch,
    to_torch,
)
from tilewright._chip.recording import Recording
from tilewright._chip.report import Report, Tiling
from tilewright._chip.settings import check_options
from tilewright._command.op_check import values
from tilewright._command.op_check.isolation import Death, isolated, time_limit
from tilewright._command.op_check.judge import POISON, Output, Tolerance
from tilewright._command.op_check.settings import Case, Settings, parse_shapes
from tilewright._command.spellings import find_function, import_file, parse_attribute

Place = tuple[int, str, int]
"""A finding's rule, file and line."""
Arguments = tuple[list[list[Array]], dict[str, Any]]
"""The tensors of each input, and the attributes."""


@dataclass(frozen=True)
class Verdict:
    """The outcome of a case.

    `kind` is "passed", "refused" (the operator rejected the case), "empty" (an output had no
    elements, so nothing was launched), "unjudged" (the reference raised an exception), or else the
    name of a failure, such as "wrong values" or "crash".
    """

    kind: str
    message: str = ""
    tiling: Tiling | None = None
    stores: int = 0
    """How many copies to global memory the busiest core made, which grows with its tile count."""
    warnings: dict[Place, str] = field(default_factory=dict)
    seconds: float = 0
    errors: frozenset[Place] = frozenset()
    is_in_domain: bool = False
    """Whether the reference accepted these inputs, which shows that they are valid ones."""

    @property
    def has_failed(self) -> bool:
        return self.kind not in ("passed", "refused", "empty", "unjudged")


_EMPTY = Verdict("empty", "an output has no elements, so nothing is launched")


def _as_array(value: Any) -> Array:
    return from_torch(value) if is_torch(value) else np.asarray(value)


def _flat(value: Any) -> list[Any]:
    return (
        [leaf for one in value for leaf in _flat(one)]
        if isinstance(value, list | tuple)
        else [value]
    )


def most_stores(report: Report) -> int:
    return max((core.operations["MTE3"] for core in report.cores), default=0)


class Trial:
    """Runs the cases of one operator, each in a process of its own."""

    def __init__(self, op: _native.Op, folder: Path, settings: Settings) -> None:
        self.op = op
        self.settings = settings
        self.definition = op.definition
        self.inputs = self.definition.parameters[: self.definition.inputs]
        own = import_file(folder / "reference.py") if (folder / "reference.py").is_file() else None

        def function(given: str | None, name: str) -> Callable[..., Any] | None:
            if given:
                return find_function(given)
            particular = f"{_native.snake_case(self.definition.type)}_{name}"
            return getattr(own, particular, getattr(own, name, None))

        self.reference = function(settings.reference, "reference")
        self._make_inputs = function(settings.inputs, "inputs")
        self._fit_shapes = function(None, "shapes")
        self._stage = mmap.mmap(-1, 32)
        """Shared memory in which a case's process names its current step, in case it dies there."""
        self._attributes = {one.name: self._default(one) for one in self.definition.attributes}
        self._fixed = dict(map(parse_attribute, settings.attributes))
        for name in self._fixed.keys() - self._attributes.keys():
            raise _native.UserError(f"{self.definition.type} has no attribute '{name}'")
        self._attributes |= self._fixed
        # Make the core model's hang detection fire before our timeout, since it can name the line.
        os.environ.setdefault("TILEWRIGHT_HANG_TIMEOUT", str(settings.timeout / 3))

    @staticmethod
    def _default(attribute: _native.OpAttribute) -> Any:
        guess = ATTRIBUTE_FORMS[attribute.kind].guess
        if attribute.default is not None:
            return bool(attribute.default) if isinstance(guess, bool) else attribute.default
        if attribute.name in ("dim", "axis", "dims", "axes"):
            return [0] if isinstance(guess, list) else type(guess)(0)
        return guess

    def fitted(self, case: Case) -> Case:
        """Adjusts the case's shapes with the `shapes` function of reference.py, if there is one."""
        if self._fit_shapes is None:
            return case
        return replace(case, shapes=tuple(self._fit_shapes(list(case.shapes))))

    def other_attributes(self) -> list[str]:
        """A changed value for each bool or float attribute, as "NAME=VALUE".

        These catch a kernel that ignores an attribute. Attributes set by --attr are left alone.
        """
        return [
            f"{name}={not value if isinstance(value, bool) else value / 2 + 0.125}"
            for name, value in self._attributes.items()
            if isinstance(value, bool | float) and name not in self._fixed
        ]

    @property
    def invents_inputs(self) -> bool:
        return self._make_inputs is None and not self.settings.recorded

    def guessed_attributes(self) -> list[str]:
        return [
            f"{one.name}={self._attributes[one.name]}"
            for one in self.definition.attributes
            if one.default is None and one.name not in self._fixed
        ]

    def _set_stage(self, stage: str) -> None:
        self._stage[:] = stage.encode().ljust(len(self._stage))

    def _recorded_arguments(self, case: Case, recording: Recording) -> Arguments:
        tensors = recording.arrays()[: len(self.inputs)]
        rng = np.random.default_rng(self.settings.seed)
        for array in _flat(tensors) if case.values != "recorded" else ():
            if array.dtype.kind not in "biu":
                array[...] = values.draw(array.shape, array.dtype, case.values, rng)
        return tensors, dict(zip(self._attributes, recording.attributes, strict=True)) | self._fixed

    def _arguments(self, case: Case) -> Arguments:
        if case.recording:
            return self._recorded_arguments(case, Recording(case.recording))
        dtypes = [DTYPES[number] for number in case.row[: len(self.inputs)]]
        seeds = np.random.default_rng(self.settings.seed).spawn(len(dtypes) + 1)
        given: dict[str, Any] = {}
        self._set_stage("inputs(shapes, dtypes, rng)")
        if self._make_inputs is not None:
            made = self._make_inputs(list(case.shapes), dtypes, seeds[-1])
            names = [*(one.name for one in self.inputs), *self._attributes]
            in_order = made if isinstance(made, list | tuple) else [made]
            given = dict(made if isinstance(made, Mapping) else zip(names, in_order, strict=False))
        given |= map(parse_attribute, case.attributes)
        tensors = []
        for one, shape, dtype, rng in zip(self.inputs, case.shapes, dtypes, seeds, strict=False):
            if one.name in given:
                members = given[one.name] if one.is_list else [given[one.name]]
                tensors.append([_as_array(m).astype(dtype, "C") for m in members if m is not None])
            else:
                copies = 0 if shape is None else 2 if one.is_list else 1
                tensors.append(
                    [values.draw(shape or (), dtype, case.values, rng) for _ in range(copies)]
                )
        return tensors, {name: given.get(name, value) for name, value in self._attributes.items()}

    def _expected(self, tensors: list[list[Array]], attributes: dict[str, Any]) -> list[Array]:
        reference = self.reference
        assert reference is not None
        try:
            accepted = inspect.signature(reference).parameters
        except ValueError:
            accepted = None
        by_name = (
            accepted is None
            or attributes.keys() <= accepted.keys()
            or any(p.kind == p.VAR_KEYWORD for p in accepted.values())
        )

        def call(convert: Callable[[Array], Any]) -> list[Array]:
            lists = [[convert(array.copy()) for array in some] for some in tensors]
            given = [
                some if one.is_list else next(iter(some), None)
                for one, some in zip(self.inputs, lists, strict=True)
            ]
            if by_name:
                return [*map(_as_array, _flat(reference(*given, **attributes)))]
            given = [*given, *attributes.values()][: len(accepted or ())]
            return [*map(_as_array, _flat(reference(*given)))]

        try:
            return call(lambda array: array)
        except (TypeError, AttributeError) as error:
            try:
                return call(to_torch)
            except (TypeError, ImportError):
                raise error from None

    def call(
        self,
        case: Case,
        arguments: Arguments | None = None,
        shapes: list[Shape] | None = None,
    ) -> Call:
        """Prepares a call for the case. `shapes` serve for outputs whose shape is not inferred."""
        given, attributes = arguments or self._arguments(case)
        tensors: list[list[Any]] = [[array.copy() for array in some] for some in given]
        if case.recording:
            recorded = Recording(case.recording).arrays()
            for i in range(len(given), len(recorded)):
                behind = self.definition.input_behind(i)
                tensors.append(recorded[i] if behind is None else tensors[behind])
            return Call(self.op, tensors, list(attributes.values()))
        widest = max((array for some in given for array in some), key=np.size, default=np.zeros(1))
        fallbacks = iter(
            parse_shapes(self.settings.out_shape) if self.settings.out_shape else shapes or ()
        )
        members = max(map(len, given), default=1)
        # On the NPU the caller allocates the outputs, so an operator can work although its shape
        # inference is wrong. --out-shape and --broadcast therefore override the inferred shapes.
        is_forced = bool(self.settings.out_shape or self.settings.broadcast)
        if self.settings.broadcast:
            widest = np.broadcast_arrays(*_flat(given))[0]
        for i in range(len(given), len(case.row)):
            behind = self.definition.input_behind(i)
            count = members if self.definition.parameters[i].is_list else 1
            made = [
                Unmade(case.row[i], next(fallbacks, widest.shape), is_forced) for _ in range(count)
            ]
            tensors.append(made if behind is None else tensors[behind])
        return Call(self.op, tensors, list(attributes.values()))

    def run(self, case: Case) -> Verdict:
        start = time.perf_counter()
        verdict = isolated(lambda: self._run(case))
        if isinstance(verdict, Death):
            message = f"in {self._stage[:].decode().strip()}: {verdict.cause}"
            return Verdict(verdict.kind, message, seconds=time.perf_counter() - start)
        return verdict

    def _run(self, case: Case) -> Verdict:
        np.seterr(all="ignore")
        arguments = self._arguments(case)
        expected, trouble = None, ""
        self._set_stage("the reference")
        if self.reference is not None:
            try:
                expected = self._expected(*arguments)
            except Exception as error:
                trouble = f"the reference raises {error!r}"
        shapes = [array.shape for array in expected or []]
        try:
            with time_limit(self.settings.timeout):
                self._set_stage("shape inference")
                call = self.call(case, arguments, shapes)
                self._set_stage("tiling")
                chosen = call.tile()
        except _native.Refusal as refusal:
            return Verdict("refused", str(refusal))
        if chosen is None:
            verdict = self._judge(case, call, expected, arguments[0], None)
            return verdict if verdict.has_failed else _EMPTY
        tiling = Tiling(chosen.key, chosen.blocks, chosen.workspace, chosen.data)
        try:
            self.op.build(chosen)
        except _native.Error as error:
            return Verdict("build", str(error), tiling)

        self._set_stage("the kernel")
        start = time.perf_counter()
        with time_limit(self.settings.timeout):
            report = call.launch(chosen, check_options(True, self.settings.strict, (), ()))
        seconds = time.perf_counter() - start
        if report.errors:
            verdict = Verdict(
                f"rule {report.errors[0].rule}", "".join(map(str, report.errors)).rstrip()
            )
        elif case.recording:
            # The recorded caller may have filled the outputs beforehand, so an element that the
            # kernel leaves unwritten is not a fault. Hence there is no poisoned run.
            verdict = self._judge(case, call, expected, arguments[0], None)
        else:
            with time_limit(self.settings.timeout):
                poisoned = self._run_poisoned(self.call(case, arguments, shapes), chosen)
            verdict = self._judge(case, call, expected, arguments[0], poisoned)
        if trouble and not verdict.has_failed:
            verdict = Verdict("unjudged", trouble)
        warnings = {
            (f.rule, f.file, f.line): str(f) for f in report.findings if f.level == "warning"
        }
        return replace(
            verdict,
            tiling=tiling,
            stores=most_stores(report),
            warnings=warnings,
            seconds=seconds,
            errors=frozenset((f.rule, f.file, f.line) for f in report.errors),
            is_in_domain=expected is not None,
        )

    def _run_poisoned(self, call: Call, tiling: _native.OpTiling) -> list[Array]:
        """Runs the kernel again with its outputs filled with POISON, and returns those outputs."""
        for i, some in enumerate(call.outputs, self.definition.inputs):
            for array in some if self.definition.input_behind(i) is None else ():
                array.reshape(-1).view(np.uint8)[:] = POISON
        call.launch(tiling, check_options(False, False, (), ()))
        return _flat(call.outputs)

    def _judge(
        self,
        case: Case,
        call: Call,
        expected: list[Array] | None,
        inputs: list[list[Array]],
        poisoned: list[Array] | None,
    ) -> Verdict:
        parameters = self.definition.parameters[self.definition.inputs :]
        outputs = [
            (one.name, array)
            for one, some in zip(parameters, call.outputs, strict=True)
            for array in some
        ]
        if expected is not None and len(expected) != len(outputs):
            counts = f"{len(expected)} outputs, and the operator {len(outputs)}"
            return Verdict("error", f"the reference gives {counts}")
        tolerance = Tolerance(self.settings.rtol, self.settings.atol, case.values)
        for i, (name, actual) in enumerate(outputs):
            output = Output(name, actual, poisoned[i] if poisoned else actual, _flat(inputs))
            fault = (
                output.unwritten_fault()
                if expected is None
                else output.mismatch(expected[i], tolerance)
            )
            if fault is not None:
                return Verdict(*fault)
        return Verdict("passed")
