"""Programs written for the device: its options, its limits, and its PyTorch plug-in."""

import inspect
import sys
import textwrap

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of
from test_command import run, tilewright

GOOD_CUBE = ([128, 128], [64, 256], [128, 128])


def rules_broken(
    operation, vec=(8, 128), cube=GOOD_CUBE, chip="910B", shape=(512, 1024), format=None
):
    def body(x):
        if vec:
            tw.set_vec_tile_shapes(*vec)
        if cube:
            tw.set_cube_tile_shapes(*cube)
        operation(x)

    findings = kernel_of(body, [tw.Tensor(format=format)]).check(
        np.zeros(shape, np.float16), chip=chip
    )
    for finding in findings:
        assert str(finding).startswith(f"{__file__}:{operation.__code__.co_firstlineno}: warning: ")
    return [finding.rule for finding in findings]


def gram(x):
    return tw.matmul(x, x, tw.DT_FP16, b_trans=True)


def indices(x):
    return tw.zeros(8, 4, dtype=tw.DT_INT32)


@pytest.mark.parametrize(
    ("rule", "operation", "settings"),
    [
        ("vector-presence", lambda x: x + x, {"vec": None}),
        ("vector-rank", lambda x: x + x, {"vec": [128]}),
        ("vector-capacity", lambda x: x + x, {"vec": [64, 1024]}),
        ("vector-capacity", lambda x: tw.sin(x), {"vec": [16, 1024]}),
        ("vector-tile-count", lambda x: x + x, {"vec": [1, 16]}),
        ("vector-alignment", lambda x: tw.sum(x, -1), {"vec": [64, 24]}),
        ("vector-format", lambda x: x + x, {"format": tw.TileOpFormat.TILEOP_NZ}),
        ("reduction-tile", lambda x: tw.amax(x, 0), {"vec": [40, 1024]}),
        ("topk-tile", lambda x: tw.topk(x, 100), {"vec": [8, 64]}),
        ("argsort-tile", lambda x: tw.argsort(x), {"vec": [8, 48]}),
        ("gather-tile", lambda x: tw.gather(x, 1, indices(x)), {"shape": (8, 256)}),
        ("cube-presence", lambda x: x @ x, {"cube": None, "shape": (64, 64)}),
        (
            "cube-nesting",
            lambda x: x @ x,
            {"cube": ([64, 96], [64, 64], [64, 64]), "shape": (64, 64)},
        ),
        (
            "cube-alignment",
            lambda x: x @ x,
            {"cube": ([1, 1], [24, 24], [64, 64]), "shape": (64, 64)},
        ),
        (
            "cube-capacity",
            lambda x: x @ x,
            {"cube": ([256, 256], [64, 64], [256, 256]), "shape": (64, 64)},
        ),
        ("cube-split-k", lambda x: x @ x, {"cube": (*GOOD_CUBE, True), "shape": (64, 64)}),
        ("cube-nd", lambda x: tw.matmul(x, x, x.dtype, b_trans=True), {"shape": (2, 70_000)}),
        ("cube-nz", lambda x: x @ x, {"format": tw.TileOpFormat.TILEOP_NZ, "shape": (24, 24)}),
    ],
)
def test_each_limit_is_reported_at_its_line(rule, operation, settings):
    assert rules_broken(operation, **settings) == [rule]
    assert rules_broken(operation, shape=(128, 128)) == []


def test_the_950_has_more_room():
    large = ([256, 256], [64, 64], [256, 256])
    assert rules_broken(gram, cube=large, chip="950") == []
    with pytest.raises(tw.UserError, match="there is no chip '310'"):
        rules_broken(gram, chip="310")


def test_options_are_remembered_and_scoped():
    @tw.options(pass_options={"enable_slice": True})
    def scoped(a, b=1):
        return tw.get_pass_options()

    with tw.options(cube_tile_shapes=([16, 16], [32, 64], [16, 16])):
        tw.set_pass_options(sg_set_scope=1)
        assert scoped(0) == {"sg_set_scope": 1, "enable_slice": True}
        assert tw.get_cube_tile_shapes() == ([16, 16], [32, 64, 64], [16, 16], False)
    assert tw.get_pass_options() == {}
    assert (scoped.__name__, str(inspect.signature(scoped))) == ("scoped", "(a, b=1)")


def test_a_decorated_body_is_staged_and_an_early_stage_does_not_run():
    @tw.options(pass_options={"enable_slice": True})
    def count(x: tw.Tensor()):
        for i in tw.loop(3):
            x[i] = i

    x = np.zeros(3, np.int32)
    tw.jit(count, host_options={"compile_stage": tw.CompStage.TILE_GRAPH})(x)
    assert x.tolist() == [0, 0, 0]
    with tw.options(host_options={"compile_stage": tw.CompStage.TILE_GRAPH}):
        tw.jit(count)(x)
    assert x.tolist() == [0, 1, 2]


def test_check_takes_the_kernels_chip_and_tiles_from_options():
    def body(x):
        with tw.options(vec_tile_shapes=(28, 1024)):
            x[:] = tw.exp(x)

    x = np.zeros((512, 1024), np.float32)
    assert kernel_of(body, 1).check(x)
    assert not kernel_of(body, 1, chip="950").check(x)


DEVICE_SCRIPT = textwrap.dedent("""
    import pypto
    import torch
    import torch_npu
    from pypto.operation import op_wrapper
    from pypto.pypto_impl import GetCompilerMonitorTotalElapsed

    @pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
    def double(x: pypto.Tensor()):
        pypto.set_vec_tile_shapes(1, 8)
        for i in pypto.loop(2):
            x[i:] = op_wrapper(pypto.mul)(x[i : i + 1], 2)

    def test_double():
        torch.npu.set_device(0)
        host = torch.ones(2, 3)
        made = torch.ones(2, 3, device="npu:0")
        moved = [host.npu(), host.to("npu"), host.to(torch.device("npu", 0)), host.to(made.device)]
        for x in [made, made + 0, *moved]:
            before = x.cpu()
            double(x.npu())
            torch_npu.npu.synchronize()
            pypto.runtime._device_synchronize()
            assert torch.equal(x.cpu(), 2 * host) and torch.equal(before, host)
        assert torch.nn.Linear(3, 1).npu()(made).is_npu
        assert pypto.platform.npuarch == "DAV_2201" and 0 < GetCompilerMonitorTotalElapsed() < 30

    if __name__ == "__main__":
        test_double()
        print("done")
""")


def test_a_device_script_runs_on_the_host(tmp_path):
    (tmp_path / "script.py").write_text(DEVICE_SCRIPT)
    assert tilewright("run", tmp_path / "script.py") == "done\n"


def test_the_pytest_option(tmp_path):
    (tmp_path / "test_script.py").write_text(DEVICE_SCRIPT)
    assert "1 passed" in run(sys.executable, "-m", "pytest", "--tilewright", tmp_path)
    assert "No module named 'pypto'" in run(sys.executable, "-m", "pytest", tmp_path, status=2)
