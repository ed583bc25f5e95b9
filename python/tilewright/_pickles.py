"""Keeps old pickles readable.

A pickle names the module of each class, so modules that have moved stay importable by their old
names.
"""

import importlib
import sys

_MOVED = {
    "_core": "_native",
    "_device_limits": "_jit.device_limits",
    "_enums": "_language.enums",
    "_kernel": "_jit.kernel",
    "_operator": "_chip.operator",
    "_report": "_chip.report",
    "_scalars": "_language.scalars",
    "_tensor": "_language.tensor",
}


def register_old_modules() -> None:
    for old, new in _MOVED.items():
        sys.modules[f"tilewright.{old}"] = importlib.import_module(f"tilewright.{new}")
