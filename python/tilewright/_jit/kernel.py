"""Kernel, the object that `@jit` returns.

Its C++ base class, in `bindings/launcher.cpp`, handles a call that is already built without running
any Python. It calls back into this class to trace a new build.
"""

import contextvars
import functools
import inspect
import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from tilewright import _native
from tilewright._chip.report import CheckError, Report
from tilewright._flow.carrying import Carrying
from tilewright._flow.hooks import HOOKS
from tilewright._jit.device_limits import BrokenLimit, broken_limits
from tilewright._jit.fingerprint import HoldsTensorError, fingerprint
from tilewright._jit.parameters import read_tensor_parameters
from tilewright._language import options as _options
from tilewright._language.enums import CompStage, DataType
from tilewright._language.events import Event, recording
from tilewright._language.sharing import give_notes, lines_of_notes
from tilewright._language.state import Identity
from tilewright._language.trace import Trace, error, tracing, user_frame

TensorType = tuple[_native.DType, list[int]]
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


class Kernel(_native.Launcher):
    """A function of the tile language. Calling it writes its results into its arguments.

    The function is traced for each new combination of static shapes, dtypes and build-time
    arguments, and the recorded operations are compiled. Use `jit` to make a Kernel.
    """

    __name__: str
    _target = ""
    """If this is empty, the kernel runs on the device that holds its tensors."""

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
        self._tensors = read_tensor_parameters(
            function, {**written.__globals__, **user_frame().f_locals}
        )
        parameters = self._signature.parameters
        self._defaults = {
            name: p.default for name, p in parameters.items() if p.default is not p.empty
        }
        self._identities: dict[object, int] = {}
        self._warned: set[tuple[str, int, str]] = set()
        self._numbers = itertools.count()
        dynamic_axes = [tensor.dynamic_axes for tensor in self._tensors]
        super().__init__(self.__name__, *self._place, list(parameters), dynamic_axes)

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

    def reference(self, *args: Any, **kwargs: Any) -> None:
        """Runs the kernel on the reference evaluator, which is slow but needs no compiler."""
        self._reference(*args, **kwargs)

    def eager(self, *args: Any, **kwargs: Any) -> None:
        """Runs the function as plain Python, computing each operation at once.

        Tensors and scalars then have values, for `print`, `assert` and `breakpoint()`. This is
        slow, and needs no compiler. Setting TILEWRIGHT_EAGER=1 makes every call eager.
        """
        self._eager(*args, **kwargs)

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

    def _trace(self, types: list[TensorType], constants: list[object]) -> _native.Program:
        trace = Trace(_native.Builder(self.__name__, *self._place), HOOKS.stage, Carrying())
        # Run in a copy of the context, so that options set by the kernel do not outlast the trace.
        contextvars.copy_context().run(self._run_body, trace, types, constants)
        # Read only the options given to `jit`. The trace is reused by later calls, so it must not
        # depend on options that happened to be set around the first call.
        stage = (self._options["host_options"] or {}).get("compile_stage")
        if stage not in (None, CompStage.ALL_COMPLETE):
            trace.builder.discard_statements()
        return trace.builder.finish()

    def _run_eagerly(
        self,
        types: list[TensorType],
        constants: list[object],
        builder: _native.Builder,
        call: _native.EagerCall,
    ) -> None:
        trace = Trace(builder, lambda function: function, Carrying(), call)
        contextvars.copy_context().run(self._run_body, trace, types, constants)

    def _run_body(self, trace: Trace, types: list[TensorType], constants: list[object]) -> None:
        _options.set_options(**self._options)
        with tracing(trace):
            tensors = []
            for parameter, (dtype, shape) in zip(self._tensors, types, strict=True):
                if not parameter.accepts(DataType(dtype.name), shape):
                    seen = f"{dtype.name}{shape}"
                    raise error(
                        self.__name__,
                        f"the argument '{parameter.name}' must be {parameter}, but it is {seen}",
                    )
                tensors.append(parameter.declare(trace, dtype, shape))
            call = self._signature.bind_partial()
            call.arguments.update(zip(self._signature.parameters, tensors + constants, strict=True))
            try:
                result = trace.stage(self._function)(*call.args, **call.kwargs)
            except NameError as cause:
                # Python's message says "variable" for one that exists but has no value yet, and
                # "name ... is not defined" for a misspelling.
                if trace.regions and "variable" in str(cause):
                    raise _unassigned_variable_error(cause) from cause
                raise
            finally:
                trace.carrying.leave_plain_values()
            if trace.regions:
                raise error(
                    self.__name__,
                    "an exception left a run-time loop or branch, and was caught outside it. Every "
                    "line of one is built, so it cannot be left that way",
                )
            if result is not None:
                file, line = self._place
                raise _native.UserError(
                    f"{file}:{line}: {self.__name__}: a kernel cannot return a value; "
                    "write it to an argument, as in `out[:] = ...`"
                )
            self._warn_of_lost_writes(trace, [tensor._state.identity for tensor in tensors])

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

    def _identify(self, constant: object) -> int:
        """Numbers a build-time argument for the launcher's cache key. Equal ones share a number."""
        try:
            key = fingerprint(constant)
        except HoldsTensorError:
            raise error(
                self.__name__,
                "a tensor was passed for a build-time parameter, or inside its "
                "argument; give the tensor a parameter of its own, annotated as Tensor()",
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

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self._call_on(self._target, *args, **kwargs)


class CpuKernel(_PinnedKernel):
    _target = "cpu"


class CudaKernel(_PinnedKernel):
    _target = "cuda"


class AscendcKernel(Kernel):
    """A kernel that runs as Ascend C, on the core model."""

    _target = "ascendc"

    def explain(self, *args: Any, **kwargs: Any) -> str:
        heading = "This is the CPU's plan. `source` shows the tiles of the Ascend C kernel.\n"
        return heading + super().explain(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Report:
        """Gives the launch's report, or raises CheckError if any finding is an error."""
        if _native.all_kernels_run_eagerly():
            self.eager(*args, **kwargs)
            return Report(_native.CoreReport(self.__name__, _native.find_chip(self._chip)))
        report = Report(self._run_on_core_model(self._chip, *args, **kwargs))
        if report.errors:
            raise CheckError(report)
        return report
