"""Tells the user's code from a library's.

A kernel may call helpers from any package, so all code is *staged* unless it is Python's own, or
of a library that is known to hold no kernel code. State is *followed* more narrowly, since a
progress bar's counter must not become a run-time integer: an installed package is left alone,
unless it is the kernel's own.
"""

import functools
import sys
import sysconfig
import types

_NEVER_STAGED = ("tilewright", "torch", "numpy")
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen")
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
_IMMUTABLE_TYPE = 1 << 8  # The flag of the classes that are written in C.


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def _is_core_library(module: object, file: str) -> bool:
    is_standard = package_of(module) in sys.stdlib_module_names and (
        not file or file.startswith(_STANDARD)
    )
    return is_standard or package_of(module) in _NEVER_STAGED


def is_staged(function: types.FunctionType) -> bool:
    return not _is_core_library(function.__globals__.get("__name__"), function.__code__.co_filename)


@functools.lru_cache(maxsize=1024)
def _is_followed_module(module: str, own_package: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return package_of(module) == own_package or not (
        _is_core_library(module, file) or file.startswith(_INSTALLED)
    )


def is_followed(owner: type | types.FunctionType | types.ModuleType, own_package: str) -> bool:
    if isinstance(owner, types.ModuleType):
        return _is_followed_module(owner.__name__, own_package)
    if isinstance(owner, types.FunctionType):
        return _is_followed_module(str(owner.__globals__.get("__name__")), own_package)
    # A class that is made with no module around it says that it is built in.
    is_homeless = owner.__module__ == "builtins" and not owner.__flags__ & _IMMUTABLE_TYPE
    return is_homeless or _is_followed_module(str(owner.__module__), own_package)
