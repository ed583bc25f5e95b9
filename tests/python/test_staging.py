"""A kernel runs the code that Python loaded, whatever has happened to its file."""

import importlib
import sys

import numpy as np
import pytest

import tilewright as tw

SOURCE = """
import tilewright as tw

@tw.jit
def kernel(out: tw.Tensor(), skip=True):
    k = 1
    if not skip:
        k = 2
    {indent}k = k * 10
    {heading}:
        out[i] = k

def unrelated():
    return
    def never_made(): pass
"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield lambda **parts: (tmp_path / "edited.py").write_text(SOURCE.format(**parts))
    sys.modules.pop("edited", None)


def result_of(module):
    module.kernel(out := np.zeros(2, np.int32))
    return out.tolist()


def test_a_reloaded_module_runs_its_new_text(save):
    save(indent="    ", heading="for i in tw.loop(2)")
    module = importlib.import_module("edited")
    assert result_of(module) == [1, 1]
    save(indent="", heading="for i in tw.loop(2)")
    assert result_of(importlib.reload(module)) == [10, 10]


def test_an_edit_that_was_not_loaded_does_not_run(save):
    save(indent="    ", heading="for i in range(2)")
    module = importlib.import_module("edited")
    save(indent="", heading="for i in range(2)")
    assert result_of(module) == [1, 1]


def test_a_loop_whose_source_is_gone_is_refused(save):
    save(indent="    ", heading="for i in tw.loop(2)")
    module = importlib.import_module("edited")
    save(indent="", heading="for i in tw.loop(2)")
    with pytest.raises(tw.UserError, match="has not been edited"):
        result_of(module)
