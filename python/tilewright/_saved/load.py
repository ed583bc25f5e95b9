"""`tw.load`."""

import inspect
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from tilewright import _native
from tilewright._saved.arrays import allocate, contiguous
from tilewright._saved.nesting import assemble, collect


class SavedKernel:
    """A kernel or a model that `load` has read. Call it as the original was called."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise _native.UserError(f"load: there is no file '{path}'")
        with tempfile.TemporaryDirectory() as folder:
            (alias := Path(folder, "saved.so")).symlink_to(path)
            self._native = _native.SavedKernel(path, alias)
        self._path = path
        self._inputs = self._native.inputs()
        nesting = json.loads(self._native.nesting())
        self._arguments, self._results = nesting["arguments"], nesting["results"]
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
                for name in self._arguments
            ]
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        tensors: dict[int, Any] = {}
        for name, value in self._bind(args, kwargs).items():
            collect(self._arguments[name], value, name, tensors)
        inputs = [
            tensors[number] if is_written else contiguous(tensors[number])
            for number, (_, is_written) in enumerate(self._inputs)
        ]
        like = inputs[0] if inputs else None
        results = [allocate(*one, like) for one in self._native.describe(*inputs)]
        self._native.run(*inputs, *results)
        return assemble(self._results, results)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """An argument that the export fixed, such as a flag, may be left out."""
        if not kwargs and len(args) == len(self._arguments):
            return dict(zip(self._arguments, args, strict=True))
        try:
            given = self.__signature__.bind_partial(*args, **kwargs).arguments
            for name, nesting in self._arguments.items():
                if name not in given and not (isinstance(nesting, dict) and "value" in nesting):
                    raise TypeError(f"missing the argument '{name}'")
        except TypeError as cause:
            raise _native.UserError(
                f"{self._path.name} takes {self.__signature__}: {cause}"
            ) from None
        return given

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self._path,)

    def __repr__(self) -> str:
        return f"<tilewright kernel{self.__signature__} from {self._path}>"


def load(path: str | os.PathLike[str]) -> SavedKernel:
    """Loads a file that `save` wrote. It needs no compiler, and no PyTorch.

    The file is machine code, so load only one that you would run as a program.
    """
    return SavedKernel(Path(path).absolute())
