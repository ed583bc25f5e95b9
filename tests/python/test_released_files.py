"""What users stored with an earlier release still works.

The files in tests/released were written by the release that they name. They are archives, so that
no formatter changes them, and they must never be written again by a later one.
"""

import re
import shutil
from pathlib import Path

import torch

import tilewright as tw
from test_command import tilewright

RELEASED = Path(__file__).parents[1] / "released"


def test_an_exported_operator_folder(tmp_path):
    """It subtracts each column's and each row's maximum, and its cores meet at a SyncAll."""
    shutil.unpack_archive(RELEASED / "operator_folder_0.1.0.tar.gz", tmp_path)
    output = tilewright("op", "check", tmp_path / "centre", "--strict")
    assert re.search(r"CentreCustom +910B +1 +[1-9]\d* +0 +0 +0 +ok", output)
    x = torch.randn(300, 64)
    wanted = x - x.amax(0, keepdim=True) - x.amax(1, keepdim=True)
    assert torch.equal(tw.load_op(tmp_path / "centre")(x), wanted)
