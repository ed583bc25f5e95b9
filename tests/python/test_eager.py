"""`kernel.eager`, which runs the function as it is written, on real data."""

import sys

import ml_dtypes
import numpy as np
import pytest
import torch

import tilewright as tw
from support import kernel_of, run_script

VECTOR = tw.Tensor([tw.DYNAMIC])


def test_values_can_be_printed_and_asserted(capsys):
    def body(x, out):
        for i in tw.loop(0, x.shape[0], 2):
            tile = x[i : i + 2] * 2
            print(f"{i:02} of {x.shape[0]}:", tile)
            assert tw.amax(tile, 0) < 6, f"at {i}"
            out[i:] = tile

    x, out = np.arange(5).astype(ml_dtypes.bfloat16), np.zeros(5, ml_dtypes.bfloat16)
    with pytest.raises(AssertionError, match="at 2"):
        kernel_of(body, [VECTOR, VECTOR]).eager(x, out)
    assert out.tolist() == [0, 2, 0, 0, 0]
    assert capsys.readouterr().out.splitlines()[:2] == [
        "00 of 5: Tensor([2], DataType.DT_BF16)",
        "[0 2]",
    ]


def test_a_debugger_sees_the_functions_own_frame(monkeypatch):
    seen = []

    def body(x, out):
        doubled = x * 2
        breakpoint()
        out[:] = doubled

    def debugger():
        frame = sys._getframe(1)
        seen.extend([frame.f_code, np.asarray(frame.f_locals["doubled"]).tolist()])

    monkeypatch.setattr(sys, "breakpointhook", debugger)
    kernel_of(body, 2).eager(np.int32([1, 2]), np.int32([0, 0]))
    assert seen == [body.__code__, [2, 4]]


def test_scalars_keep_the_rules_of_the_language():
    def body(x, out):
        for i in tw.loop(2):
            out[i] = (i - 3) // 2 * 10 + ~(i == 0)

    with pytest.warns(UserWarning, match="toward zero"):
        kernel_of(body, 2).eager(np.int32([0]), out := np.int32([0, 0]))
    assert out.tolist() == [-10, -9]


def test_a_value_is_kept_when_its_memory_is_overwritten():
    def body(x, out):
        before = tw.clone(x)
        for i in tw.loop(x.shape[0]):
            out[i] = 0
        out[:] = before + 1

    memory = np.arange(201, dtype=np.int16)
    kernel_of(body, 2).eager(memory[:0:-1], memory[:-1])
    assert memory[:-1].tolist() == list(range(201, 1, -1))


def test_the_arguments_are_checked():
    def body(x, out):
        out[:] = x + out

    kernel, frozen = kernel_of(body, [VECTOR, VECTOR]), np.zeros(3)
    frozen.flags.writeable = False
    with pytest.raises(tw.UserError, match="do not broadcast"):
        kernel.eager(np.zeros(2), np.zeros(3))
    with pytest.raises(tw.UserError, match="is read-only"):
        kernel.eager(np.zeros(3), frozen)


def test_autograd_is_told_of_the_writes():
    x, out = torch.ones(2), torch.zeros(2)
    kernel_of(lambda x, out: out.move(x), 2).eager(x, out)
    assert (x._version, out._version) == (0, 1)


def test_a_tensor_that_was_kept_cannot_reach_the_arguments():
    kept = []
    kernel_of(lambda x: kept.append(x), 1).eager(np.zeros(2))
    with pytest.raises(tw.UserError, match="only inside a kernel"):
        np.asarray(kept[0])


def test_the_variable_serves_every_kernel_with_no_compiler_and_no_source(tmp_path):
    script = """
        import numpy as np, tilewright as tw
        exec("def f(out: tw.Tensor()):\\n for i in tw.loop(3):\\n  out[i] = i + 1")
        for target in (None, "cpu", "ascendc"):
            tw.jit(f, target=target)(out := np.zeros(3, np.int32))
            print(out)
    """
    assert (
        run_script(tmp_path, script, TILEWRIGHT_EAGER="1", TILEWRIGHT_CXX="/none")
        == "[1 2 3]\n" * 3
    )
