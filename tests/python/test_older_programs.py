"""PyPTO's recorded functions, and the kernels of its release 0.1.0."""

import subprocess
import sys

import pytest
import torch

import tilewright as tw

run = tw.runtime._device_run_once_data_from_host


def declared(*shapes, dtype=tw.DT_FP32):
    return [tw.tensor(shape, dtype, f"t{i}") for i, shape in enumerate(shapes)]


def test_a_recorded_function_runs_only_when_it_is_called():
    tw.runtime._device_init()
    a, b, out = declared([-1, 6], [6], [-1, 6])
    tw.set_vec_tile_shapes(8, 8)
    with tw.function("MAIN", a, b, "not a tensor", out):
        for i in tw.loop(tw.ceildiv(a.shape[0], 4), name="rows", idx_name="i"):
            for j in tw.loop(2):
                tile = tw.view(a, [4, 3], [i * 4, j * 3])
                tw.assemble(tile * b[j * 3 : j * 3 + 3], [i * 4, j * 3], out)
    tw.reset_options()
    assert (a.shape, a.dtype) == ([-1, 6], tw.DT_FP32)
    for rows in (3, 9):
        x, y, z = torch.rand(rows, 6), torch.rand(6), torch.zeros(rows, 6)
        run(*map(tw.from_torch, (x, y, z)))
        assert z.equal(x * y)
    with pytest.raises(tw.UserError, match=r"'t1' must be FP32\[6\], but it is FP32\[9, 6\]"):
        run(*map(tw.from_torch, (x, x, z)))
    with pytest.raises(tw.UserError, match="needs results of from_torch, but got Tensor"):
        run(x, y, z)
    tw.runtime._device_fini()
    with pytest.raises(tw.UserError, match="no function has been recorded"):
        run()


@pytest.mark.parametrize("steps", [1, 5, -1])
def test_conditions_are_run_time_branches(steps):
    x, out = declared([steps, 2], [steps, 2])
    (signs,) = declared([steps], dtype=tw.DT_INT32)
    with tw.function("MAIN", x, signs, out):
        total, visits = tw.tensor([1, 2], tw.DT_FP32), tw.tensor([1, 2], tw.DT_FP32)
        for i in tw.loop(x.shape[0]):
            visits[:] = visits + 1
            row = x[i : i + 1]
            if tw.cond(signs[i] > 0):
                row = -row
            if tw.cond(tw.is_loop_begin(i)):
                total[:] = row
            else:
                for _ in tw.loop(2):
                    total[:] = total + row
            if tw.cond(tw.is_loop_end(i)):
                out[i : i + 1] = total * visits
            elif tw.cond(signs[i] > 0):
                out[i : i + 1] = total

    rows = abs(steps) if steps > 0 else 6
    given, flags, got = (
        torch.arange(rows * 2.0).view(rows, 2),
        torch.arange(rows, dtype=torch.int32) % 3,
        torch.zeros(rows, 2),
    )
    run(*map(tw.from_torch, (given, flags, got)))
    signed = torch.where(flags[:, None] > 0, -given, given)
    totals = 2 * signed.cumsum(0) - signed[0]
    assert got[:-1].equal(torch.where(flags[:, None] > 0, totals, 0)[:-1])
    assert got[-1].equal(totals[-1] * rows)


def test_what_a_recorded_function_cannot_do():
    def decides_on_its_own_write(x):
        for i in tw.loop(4):
            x[i] = i
            if tw.cond(x[0] > 0):
                x[1] = 0

    def keeps_a_variable(x):
        for _ in tw.loop(4):
            y = x + 1
        x[:] = y

    def breaks(x):
        for _ in tw.loop(4):
            break

    for body, message in [
        (decides_on_its_own_write, "cannot depend on what its step has computed or written"),
        (keeps_a_variable, "was made in a run-time loop"),
        (breaks, "left a run-time loop"),
    ]:
        (x,) = declared([4], dtype=tw.DT_INT32)
        with pytest.raises(tw.UserError, match=message), tw.function("MAIN", x):
            body(x)


def test_from_torch():
    x = torch.zeros(2, 4)
    described = tw.from_torch(x, "x", dtype=tw.DT_FP16)
    assert (described.name, described.shape, described.ori_shape) == ("x", [2, 8], [2, 4])
    assert (described.data_ptr, described.device) == (x.data_ptr(), x.device)
    assert tw.from_torch(x).name.startswith("TENSOR_")
    assert tw.from_torch(x.byte(), dtype=tw.DT_FP4_E2M1).shape == [2, 8]
    for arguments, message in [
        ((x.T,), "contiguous"),
        ((x.numpy(),), "needs a PyTorch tensor"),
        ((x, "", [2]), "dynamic_axis"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            tw.from_torch(*arguments)


def test_a_kernel_of_the_first_release_takes_its_tensors_in_any_position():
    builds = []

    @tw.jit(
        runtime_options={"run_mode": 1, "stitch_function_num_initial": 128},
        host_options={"only_codegen": True},
    )
    def scale(factor, x, tile, out):
        builds.append(None)
        tw.set_runtime_options(cfgcache_device_task_num=100)
        tw.set_cube_tile_shapes([16, 16], [16, 16], [16, 16], True)
        assert len(tw.get_cube_tile_shapes()) == 5
        for i in tw.loop(0, x.shape[0], tile):
            out[i:] = tw.sum(tw.view(x, [tile, 3], [i, 0]), 1) * factor

    for rows in (2, 7):
        x, out = torch.ones(rows, 3), torch.zeros(rows)
        scale(2.0, tw.from_torch(x, dynamic_axis=[0]), 4, tw.from_torch(out, dynamic_axis=[0]))
        assert out.tolist() == [6] * rows
    assert len(builds) == 1


def test_from_torch_may_read_the_bytes_as_another_dtype():
    kernel = tw.jit(lambda x: tw.cast(x, tw.DT_FP32))
    codes = torch.tensor([0x38, 0x42], dtype=torch.uint8)
    for dtype, wanted in [
        (None, [56, 66]),
        (tw.DT_FP8E4M3, [1, 2.5]),
        (tw.DT_FP4_E2M1, [0, 1.5, 1, 2]),
    ]:
        assert kernel(tw.from_torch(codes, dtype=dtype)).tolist() == wanted


def test_the_earlier_flags_of_the_cube_s_tiles():
    tiles = [16, 16], [16, 16], [16, 16]
    with tw.options():
        for flags, keywords, wanted in [
            ((True,), {}, (True,)),
            ((True, False), {}, (True, False)),
            ((), {"enable_multi_data_load": True}, (True, False)),
            ((), {"set_l1_tile": False, "enable_split_k": True}, (False, True)),
        ]:
            tw.set_cube_tile_shapes(*tiles, *flags, **keywords)
            assert tw.get_cube_tile_shapes()[3:] == wanted


SCRIPT = """import numpy as np, pypto

@pypto.jit
def kernel(x: pypto.Tensor(), tile):
    pypto.set_vec_tile_shapes(tile, tile)
    return x + 1

for tile in (8, 1024, 1024):
    assert kernel.reference(np.zeros((tile, tile), "f4"), tile).all()
a = pypto.tensor([8, 8], pypto.DT_FP32)
with pypto.function("MAIN", a):
    a[:] = a.exp()
"""


def test_tilewright_run_reports_the_limits_that_kernels_break(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run(
        [sys.executable, "-m", "tilewright", "run", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [line.split(": ")[:3] for line in done.stderr.splitlines()] == [
        [f"{script}:6", "warning", "add"],
        [f"{script}:12", "warning", "exp"],
    ]
