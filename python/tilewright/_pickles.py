"""Keeps the first release's pickles readable.

A pickle names the private module of each class and function in it, and those modules have moved.
"""

import importlib
import sys
import types

_MOVED = {
    "_control": "_flow.control",
    "_core": "_native",
    "_core_settings": "_chip.settings",
    "_device_limits": "_jit.device_limits",
    "_elementwise": "_language.operations.elementwise",
    "_enums": "_language.enums",
    "_indexing": "_language.operations.indexing",
    "_kernel": "_jit.kernel",
    "_layout": "_language.operations.layout",
    "_matmul": "_language.operations.matmul",
    "_operator": "_chip.operator",
    "_options": "_language.options",
    "_quantise": "_language.operations.quantise",
    "_reads": "_pickles",
    "_reductions": "_language.operations.reductions",
    "_report": "_chip.report",
    "_scalars": "_language.scalars",
    "_tensor": "_language.tensor",
    "_torch_operator": "_torch.operator",
}


class Reads:
    """A part of a pickled Tensor that is no longer used. `Tensor.__setstate__` drops it."""


class _MovedModule(types.ModuleType):
    """It imports the new module only when it is used, since one of them imports PyTorch."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        moved = importlib.import_module(f"tilewright.{_MOVED[self.__name__.partition('.')[2]]}")
        # A few public functions have also moved from one module to another.
        return getattr(moved if hasattr(moved, name) else sys.modules["tilewright"], name)


def register_old_modules() -> None:
    for old in _MOVED:
        sys.modules[f"tilewright.{old}"] = _MovedModule(f"tilewright.{old}")
