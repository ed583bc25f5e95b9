"""Prints the flags with which the linter reads C++ that uses PyTorch."""

import sysconfig

from tilewright import _native
from tilewright._vendor import torch_flags

print(*_native.ascendc_flags(), *torch_flags.compile_flags())
print("-isystem", sysconfig.get_path("include"), "-DTORCH_EXTENSION_NAME=linted")
