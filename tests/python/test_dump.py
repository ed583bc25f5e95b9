"""TILEWRIGHT_DUMP."""

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of

ARGUMENTS = np.zeros((2, 64), np.float32)


def doubles(x, out):
    tw.exp(x)
    out[:] = x + x


@pytest.mark.parametrize("target", ["cpu", "cuda", "ascendc"])
def test_each_stage_is_written(tmp_path, monkeypatch, target):
    monkeypatch.setenv("TILEWRIGHT_DUMP", str(tmp_path / "new"))
    source = kernel_of(doubles, 2).source(*ARGUMENTS, target=target)
    built, *passes, plan, written = sorted((tmp_path / f"new/kernel-{target}-1").iterdir())
    assert (built.name, passes[0].name) == ("00-built.ir", "01-merge-twins.ir")
    assert "exp" in built.read_text()
    assert "exp" not in passes[-1].read_text()
    assert "fused:  add" in plan.read_text()
    assert written.read_text().splitlines()[-3:] == source.splitlines()[-3:]


def test_each_build_has_its_own_folder_whatever_its_name(tmp_path, monkeypatch):
    def body(out: tw.Tensor()):
        out[:] = out + 1

    body.__name__ = "../up"
    monkeypatch.setenv("TILEWRIGHT_DUMP", str(tmp_path))
    for array in (ARGUMENTS, ARGUMENTS[0]):
        tw.jit(body).source(array)
    assert sorted(folder.name for folder in tmp_path.iterdir()) == ["___up-cpu-1", "___up-cpu-2"]


def test_a_folder_that_cannot_be_made_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TILEWRIGHT_DUMP", str(tmp_path / "file"))
    with pytest.raises(tw.UserError, match=r"TILEWRIGHT_DUMP: cannot make a folder in .*file"):
        kernel_of(doubles, 2).source(*ARGUMENTS)
