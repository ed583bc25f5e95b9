"""Kernel, the object that `@jit` returns.

Its C++ base class, in `bindings/launcher.cpp`, handles a call that is already built without running
any Python. It calls back into this class to trace a new build.
"""

import contextlib
import contextvars
import functools
import inspect
import itertools
import numbers
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NoReturn, cast

from tilewright import _native
from tilewright._arrays.outside import isolated
from tilewright._chip.report import CheckError, Report
from tilewright._flow.carrying import Carrying
from tilewright._flow.hooks import HOOKS
from tilewright._jit.arguments import Arguments, TensorType, is_array
from tilewright._jit.device_limits import BrokenLimit, broken_limits, reporting_limits
from tilewright._jit.fingerprint import HoldsTensorError, fingerprint
from tilewright._jit.parameters import Scalar, TensorParameter, evaluate_annotation, read_parameters
from tilewright._jit.rebuilds import Rebuilds
from tilewright._jit.results import Results, assembler_for
from tilewright._jit.traced import Traced
from tilewright._language import options as _options
from tilewright._language.enums import CompStage
from tilewright._language.events import Event, recording
from tilewright._language.sharing import give_notes, lines_of_notes
from tilewright._language.state import Identity
from tilewright._language.trace import Trace, error, tracing, user_frame
from tilewright._source.outputs import OUTPUTS_MARK
from tilewright._source.staging import stage_with_outputs

TARGETS = ("cpu", "cuda", "ascendc")


def check_target(operation: str, target: str | None) -> None:
    if target is not None and target not in TARGETS:
        raise error(
            operation,
            f"there is no target {target!r}; the targets are: {', '.join(map(repr, TARGETS))}",
        )


def _unassigned_variable_error(cause: NameError) -> _native.UserError:
    frame, line = list(traceback.walk_tb(cause.__traceback__))[-1]
    return _native.UserError(
        f"{frame.f_code.co_filename}:{line}: {cause}. Every line of a run-time loop or branch is "
        "built, even one that its first step skips, so give the variable a value beforehand"
    )


def _evaluate_return(annotation: object, namespace: Mapping[str, Any]) -> object:
    with contextlib.suppress(_native.UserError):  # A kernel works without it.
        return evaluate_annotation("return", annotation, namespace)
    return None


def _native_parameter(name: str, kind: object) -> _native.Parameter:
    if isinstance(kind, TensorParameter):
        return _native.Parameter(name, _native.Role.TENSOR, kind.dynamic_axes)
    return _native.Parameter(name, _native.Role.SCALAR if kind is Scalar else _native.Role.OPEN, 0)


class Kernel(_native.Launcher):
    """A function of the tile language. A call returns its results, or writes them into arguments.

    The function is traced for each new combination of static shapes, dtypes and build-time
    arguments, and the recorded operations are compiled. Use `jit` to make a Kernel.
    """

    __name__: str
    _target = ""
    """If this is empty, the kernel runs on the device that holds its tensors."""
    _float_dtype = _native.DType.FP64

    def __init__(
        self, function: Callable[..., object], options: Mapping[str, Any], chip: str
    ) -> None:
        written = inspect.unwrap(function)
        if (
            not inspect.isfunction(written)
            or inspect.isgeneratorfunction(written)
            or inspect.iscoroutinefunction(written)
        ):
            raise error("jit", f"needs a plain function, but got {function!r}")
        functools.update_wrapper(self, function)
        self._function, self._options = function, options
        self._chip = _native.find_chip(chip).name
        self._place = (written.__code__.co_filename, written.__code__.co_firstlineno)
        self._signature = inspect.signature(function)
        namespace = {**written.__globals__, **user_frame().f_locals}
        self._parameters = read_parameters(function, namespace)
        self._returns = _evaluate_return(self._signature.return_annotation, namespace)
        self._rebuilds = Rebuilds(self._parameters)
        parameters = self._signature.parameters
        self._defaults = {
            name: p.default for name, p in parameters.items() if p.default is not p.empty
        }
        self._identities: dict[object, int] = {}
        self._warned: set[tuple[str, int, str]] = set()
        self._numbers = itertools.count()
        roles = [_native_parameter(*one) for one in self._parameters.items()]
        super().__init__(self.__name__, *self._place, roles, self._float_dtype)

    def source(
        self, *args: Any, target: str | None = None, chip: str | None = None, **kwargs: Any
    ) -> str:
        """The code that a call with these arguments would run. Nothing is compiled.

        The target and the chip default to the kernel's own.
        """
        check_target("source", target)
        return self._source(target or self._target, chip or self._chip, *args, **kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Describes a call with these arguments: what is fused, the tiles, and the bytes moved."""
        return self._explain(self._target, *args, **kwargs)

    def reference(self, *args: Any, **kwargs: Any) -> Any:
        """Runs the kernel on the reference evaluator, which is slow but needs no compiler."""
        return self._reference(*args, **kwargs)

    def eager(self, *args: Any, **kwargs: Any) -> Any:
        """Runs the function as plain Python, computing each operation at once.

        Tensors and scalars then have values, for `print`, `assert` and `breakpoint()`. This is
        slow, and needs no compiler. Setting TILEWRIGHT_EAGER=1 makes every call eager.
        """
        return self._eager(*args, **kwargs)

    def check(self, *args: Any, chip: str | None = None, **kwargs: Any) -> list[BrokenLimit]:
        """The limits of the chip that the kernel's tile shapes break. Nothing is run."""
        chip = _native.find_chip(chip or self._chip).name
        events: list[Event] = []
        with recording(events):
            self._retrace(*args, **kwargs)
        return broken_limits(events, chip)

    def __deepcopy__(self, memo: object) -> "Kernel":
        return self  # Functions are not copied either.

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles the kernel by name, as a function is pickled.

        After `kernel = jit(f)`, the name still refers to the plain function. Then the pickle holds
        that function and the options instead.
        """
        named: object = sys.modules.get(self.__module__)
        for part in self._function.__qualname__.split("."):
            named = getattr(named, part, None)
        if named is self:
            return self._function.__qualname__
        return type(self), (self._function, self._options, self._chip)

    def __repr__(self) -> str:
        return f"<tilewright kernel {self.__name__}>"

    def _traced(self, *args: Any, **kwargs: Any) -> tuple[Traced, list[Any]]:
        """The trace for these arguments, and what its program takes before its results."""
        return cast(tuple[Traced, list[Any]], self._find(*args, **kwargs))

    def _trace(self, types: list[TensorType], values: list[object]) -> Traced:
        trace = Trace(
            _native.Builder(self.__name__, *self._place),
            HOOKS.stage,
            Carrying(),
            float_dtype=self._float_dtype,
        )
        with reporting_limits(self._chip):
            # Run in a copy of the context, so that options set by the kernel do not outlast it.
            results, structure = contextvars.copy_context().run(
                self._run_body, trace, types, values
            )
        # Read only the options given to `jit`. The trace is reused by later calls, so it must not
        # depend on options that happened to be set around the first call.
        stage = (self._options["host_options"] or {}).get("compile_stage")
        if stage not in (None, CompStage.ALL_COMPLETE):
            trace.builder.discard_statements()
        constants = [array for array, _ in trace.constants.values()]
        return Traced(
            trace.builder.finish(),
            constants,
            structure,
            results.join_autograd,
            trace.gradient_obstacle,
        )

    def _run_eagerly(
        self,
        types: list[TensorType],
        values: list[object],
        builder: _native.Builder,
        call: _native.EagerCall,
    ) -> tuple[list[_native.Buffer], object]:
        trace = Trace(
            builder, lambda function: function, Carrying(), call, float_dtype=self._float_dtype
        )
        results, structure = contextvars.copy_context().run(self._run_body, trace, types, values)
        return results.buffers, assembler_for(structure)

    def _run_body(
        self, trace: Trace, types: list[TensorType], values: list[object]
    ) -> tuple[Results, object]:
        _options.set_options(**self._options)
        with tracing(trace):
            arguments = Arguments(self.__name__, trace, self._parameters, types, values)
            results = Results(self.__name__, trace, self._returns)
            with (
                isolated(self.__name__, self._function)
                if trace.follows_a_library
                else contextlib.nullcontext()
            ):
                returned = self._call_function(trace, arguments, results)
                is_inference = trace.gradient_modes == {False} and not trace.calls_autograd
                if trace.regions:
                    raise error(
                        self.__name__,
                        "an exception left a run-time loop or branch, and was caught outside it. "
                        "Every line of one is built, so it cannot be left that way",
                    )
                arguments.store_unpacked()
                structure = results.take(returned)
            # A kernel that only writes into Tensor parameters stays out of autograd's graph. So
            # does one that reads its PyTorch arguments only under `no_grad`.
            results.join_autograd = not is_inference and bool(
                results.buffers or trace.gradient_modes
            )
            trace.argument_writes += returned is not None
            self._warn_of_lost_writes(trace, [one._state.identity for one in arguments.tensors])
        return results, structure

    def _call_function(self, trace: Trace, arguments: Arguments, results: Results) -> object:
        call = self._signature.bind_partial()
        call.arguments.update(arguments.by_name)
        function = stage_with_outputs(self._function, HOOKS) if results.are_described else None
        if function is not None:
            function = functools.partial(function, **{OUTPUTS_MARK: results})
        elif trace.follows_a_library:
            # Even an eager call needs the rewritten source, to catch calls such as `np.zeros`.
            function = HOOKS.stage(self._function)
        try:
            return (function or trace.stage(self._function))(*call.args, **call.kwargs)
        except NameError as cause:
            # Python's message says "variable" for one that exists but has no value yet, and
            # "name ... is not defined" for a misspelling.
            if trace.regions and "variable" in str(cause):
                raise _unassigned_variable_error(cause) from cause
            raise
        finally:
            trace.carrying.leave_plain_values()

    def _warn_of_lost_writes(self, trace: Trace, arguments: list[Identity]) -> None:
        if trace.argument_writes or trace.eager:
            for argument in arguments:
                give_notes(trace, argument)
            return
        heading = (
            f"{self.__name__}: the kernel writes none of its arguments; "
            "`out = y` only binds a name, and `out[:] = y` writes"
        )
        causes = dict.fromkeys(line for argument in arguments for line in lines_of_notes(argument))
        self._warn(*self._place, "\n".join([heading, *causes]))

    def _warn(self, file: str, line: int, message: str) -> None:
        """Gives a warning once, however many builds the kernel has."""
        if (file, line, message) not in self._warned:
            warnings.warn_explicit(message, UserWarning, file, line, self.__module__ or file)
            self._warned.add((file, line, message))

    def _count_build(self, types: list[TensorType], values: list[object]) -> None:
        if complaint := self._rebuilds.complaint(types, values):
            self._warn(*self._place, f"{self.__name__}: {complaint}")

    def _watch(self, traced: Traced, inputs: list[Any]) -> Callable[[list[Any]], list[Any]]:
        return traced.watch(self.__name__, inputs)

    def _as_number(self, name: str, value: Any) -> float:
        """Converts a Scalar's argument that is not a Python number, such as a NumPy scalar."""
        if not is_array(value) and hasattr(value, "dtype"):
            value = value.item()
        if not isinstance(value, numbers.Real):
            kind = type(value).__name__
            raise error(
                self.__name__, f"the argument '{name}' must be a number, but it is a {kind}"
            )
        return value if isinstance(value, int) else float(value)

    def _identify(self, constant: object) -> int:
        """Numbers a build-time argument for the launcher's cache key. Equal ones share a number."""
        try:
            key = fingerprint(constant)
        except HoldsTensorError:
            raise error(
                self.__name__,
                "a tensor was passed for a build-time parameter, inside its argument; give the "
                "tensor a parameter of its own",
            ) from None
        return self._identities.setdefault(key, next(self._numbers))

    def _refuse(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> NoReturn:
        """Raises the error for a call whose arguments do not match the kernel's parameters."""
        try:
            self._signature.bind(*args, **kwargs)
        except TypeError as cause:
            raise error(self.__name__, str(cause)) from None
        raise error(self.__name__, "tensors must be passed by position, not by keyword")


class _PinnedKernel(Kernel):
    """A kernel with a fixed target, which refuses tensors on any other kind of device."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_on(self._target, *args, **kwargs)


class CpuKernel(_PinnedKernel):
    _target = "cpu"


class CudaKernel(_PinnedKernel):
    _target = "cuda"


class AscendcKernel(Kernel):
    """A kernel that runs as Ascend C, on the core model."""

    _target = "ascendc"
    _float_dtype = _native.DType.FP32
    report: Report | None = None
    """The report of the latest call."""

    def explain(self, *args: Any, **kwargs: Any) -> str:
        heading = "This is the CPU's plan. `source` shows the tiles of the Ascend C kernel.\n"
        return heading + super().explain(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Gives the function's results, or the launch's report if it returns none.

        Raises CheckError if any finding is an error.
        """
        reports: list[Report] = []

        def take(native: _native.CoreReport) -> None:
            self.report = report = Report(native)
            reports.append(report)
            if report.errors:
                raise CheckError(report)

        if _native.all_kernels_run_eagerly():
            returned = self.eager(*args, **kwargs)
            take(_native.CoreReport(self.__name__, _native.find_chip(self._chip)))
        else:
            returned = self._run_on_core_model(self._chip, take, *args, **kwargs)
        return reports[0] if returned is None else returned
