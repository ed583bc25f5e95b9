"""Two operators for the npu. Nothing in this repository names Tilewright."""

import importlib
import os
from pathlib import Path

import torch_npu  # noqa: F401

# Bindings look for their operators in the folders that this variable lists.
_folders = [str(Path(__file__).with_name("vendor")), os.environ.get("ASCEND_CUSTOM_OPP_PATH")]
os.environ["ASCEND_CUSTOM_OPP_PATH"] = ":".join(filter(None, _folders))

_binding = importlib.import_module("my_ops._C")
scale_add, row_sum = _binding.scale_add, _binding.row_sum
