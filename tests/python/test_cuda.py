"""The cuda target against the reference evaluator, on a model of a card or, with --gpu, on one."""

import functools
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from ml_dtypes import bfloat16

import core_support
import tilewright as tw
from gpu_support import ForeignArray
from random_programs import check_approximate_program, check_exact_program
from support import (
    DTYPES,
    TW,
    assert_same,
    edge_values,
    kernel_for,
    kernel_of,
    run_script,
    ulp_errors,
)
from tile_kernels.flash_attention import flash_attention
from tile_kernels.ragged_batch import mean_pool
from tilewright import _native

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
rng = np.random.default_rng(0)


def normal(*shape, dtype="f4"):
    return rng.standard_normal(shape).astype(dtype)


def compile_with_nvrtc(source, architecture):
    with mock.patch.dict(os.environ, TILEWRIGHT_NVRTC=""):
        assert _native.compile_for_gpu(source, architecture, 13).startswith(b"\x7fELF")


def compare(gpu, kernel, arrays, tolerance=0):
    expected = [array.copy() for array in arrays]
    kernel.reference(*expected)
    gpu.run(kernel, *arrays)
    for i, (actual, wanted) in enumerate(zip(arrays, expected, strict=True)):
        if tolerance:
            np.testing.assert_allclose(
                actual.astype(float), wanted.astype(float), tolerance, tolerance
            )
        else:
            assert_same(actual, wanted, f"argument {i}")


def compiling_too(gpu, seed):
    def run(kernel, *arguments):
        compile_with_nvrtc(kernel.source(*arguments, target="cuda"), (80, 90)[seed % 2])
        gpu.run(kernel, *arguments)

    return run


def test_exact_program(gpu, gpu_seed):
    check_exact_program(gpu_seed, [compiling_too(gpu, gpu_seed)])


def test_approximate_program(gpu, gpu_seed):
    check_approximate_program(gpu_seed, [compiling_too(gpu, gpu_seed)])


def wide(x):
    return tw.cast(x, tw.DT_FP32)


def silu(x):
    return x * tw.sigmoid(x)


def layer_norm(x, gamma, beta):
    centred = x - tw.sum(x, -1, True) / x.shape[-1]
    return (
        centred * tw.rsqrt(tw.sum(centred * centred, -1, True) / x.shape[-1] + 1e-5) * gamma + beta
    )


def add_rms_norm(x, residual, gamma):
    return tw.cast(tw.rms_norm(wide(x) + wide(residual), wide(gamma)), x.dtype)


def attention(q, k, v):
    return tw.softmax(tw.matmul(q, k, tw.DT_FP32, b_trans=True) * 0.125, -1) @ v


WIDE, ROW = (24, 1024), (1, 1024)
FORMULAS = {
    "axpy": (lambda x, y: x + y * 2.5, [WIDE, WIDE], WIDE, "f4"),
    "add a number": (lambda x: x + 1.5, [(7, 1001)], (7, 1001), "f2"),
    "column energy": (lambda x: tw.sum(x * x, 0, True), [(700, 130)], (1, 130), "f4"),
    "layer norm": (layer_norm, [(9, 1023), (1, 1023), (1, 1023)], (9, 1023), "f4"),
    "layer norm, long rows": (
        layer_norm,
        [(2, 20_000), (1, 20_000), (1, 20_000)],
        (2, 20_000),
        "f4",
    ),
    "pow": (lambda x, y: tw.pow(tw.abs(x) + 0.5, y), [WIDE, ROW], WIDE, "f4"),
    "silu": (silu, [WIDE], WIDE, "f4"),
    "gelu": (lambda x: x * 0.5 * (tw.erf(x * 0.5**0.5) + 1), [WIDE], WIDE, "f4"),
    "mish": (lambda x: x * tw.tanh(tw.log1p(tw.exp(x))), [WIDE], WIDE, "f4"),
    "swiglu": (
        lambda g, u: tw.cast(silu(wide(g)) * wide(u), g.dtype),
        [WIDE, WIDE],
        WIDE,
        bfloat16,
    ),
    "softmax": (lambda x: tw.softmax(x, -1), [(130, 1024)], (130, 1024), "f4"),
    "softmax, masked": (lambda x: tw.softmax(tw.where(x < 0, -np.inf, x), -1), [WIDE], WIDE, "f4"),
    "softmax, short rows": (lambda x: tw.softmax(x, -1), [(700, 10)], (700, 10), "f4"),
    "softmax, middle axis": (lambda x: tw.softmax(x, 1), [(3, 70, 50)], (3, 70, 50), "f8"),
    "add and RMS norm": (add_rms_norm, [WIDE, WIDE, ROW], WIDE, bfloat16),
    "add and RMS norm, one row": (add_rms_norm, [(1, 4096)] * 3, (1, 4096), bfloat16),
    "broadcast": (lambda x, r, c: x * r + c, [(9, 50, 3), (1, 1, 3), (9, 1, 1)], (9, 50, 3), "f4"),
    "transpose": (lambda x, y: x + tw.transpose(y, 0, 1), [(70, 130), (130, 70)], (70, 130), "f4"),
    "whole sum": (lambda x: tw.sum(x, 1, True), [(1, 100_003)], (1, 1), "f4"),
    "linear and silu": (
        lambda x, w, b: silu(x @ w + b),
        [(70, 50), (50, 130), (1, 130)],
        (70, 130),
        "f4",
    ),
    "attention": (attention, [(2, 70, 24)] * 3, (2, 70, 24), "f4"),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formula(gpu, name):
    formula, shapes, result, dtype = FORMULAS[name]
    arrays = [normal(*shape, dtype=dtype) for shape in [*shapes, result]]
    kernel = kernel_for(formula, arrays, len(shapes))
    for architecture in (80, 90):
        compile_with_nvrtc(kernel.source(*arrays, target="cuda"), architecture)
    compare(gpu, kernel, arrays, 1e-2 if arrays[0].itemsize == 2 else 2e-5)


@pytest.mark.parametrize("axis", [0, 1])
def test_one_build_serves_every_size(gpu, axis):
    def formula(x):
        return [tw.softmax(x, axis), tw.argmax(x, axis, True)]

    kernel = None
    for length, others in [(8, 12), (1, 1), (0, 3), (3, 0), (65, 300), (2100, 9), (9000, 2)]:
        shape, kept = (
            ((length, others), (1, others)) if axis == 0 else ((others, length), (others, 1))
        )
        arrays = [normal(*shape), normal(*shape), np.zeros(kept, "i4")]
        kernel = kernel or kernel_for(formula, arrays, 1, dynamic=True)
        compare(gpu, kernel, arrays, 1e-5)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
def test_products_of_small_integers_are_exact(gpu, dtype):
    result = {"f2": "f4", "i1": "i4"}.get(dtype, dtype)
    for rows, depth, columns in [(3, 70, 65), (300, 5, 2900 if dtype == "f4" else 9)]:
        a, b = (
            rng.integers(-9, 9, shape).astype(dtype) for shape in [(rows, depth), (columns, depth)]
        )
        arrays = [a, b, np.zeros((rows, columns), result)]
        kernel = kernel_for(
            lambda a, b: tw.matmul(a, b, TW[np.dtype(result)], b_trans=True), arrays, 2
        )
        gpu.run(kernel, *arrays)
        np.testing.assert_array_equal(arrays[2], a.astype(int) @ b.astype(int).T)


def test_functions_keep_their_bounds(gpu):
    bounds = dict.fromkeys(
        [
            "exp2",
            "expm1",
            "log2",
            "log1p",
            "sin",
            "cos",
            "tan",
            "arcsin",
            "arctan",
            "sinh",
            "tanh",
            "arcsinh",
            "cbrt",
        ],
        3.5,
    )
    bounds |= {"exp": 2, "log": 2, "sqrt": 0.5}
    x = np.concatenate(
        [rng.integers(0, 2**32, 4000, "u4").view("f4"), normal(4000), edge_values(np.dtype("f4"))]
    )
    results = [np.empty_like(x) for _ in bounds]
    kernel = kernel_for(
        lambda x: [getattr(tw, name.replace("arc", "a"))(x) for name in bounds], [x, *results], 1
    )
    compile_with_nvrtc(kernel.source(x, *results, target="cuda"), 90)
    gpu.run(kernel, x, *results)
    for (name, bound), result in zip(bounds.items(), results, strict=True):
        assert ulp_errors(result, getattr(np, name)(x.astype("f8"))).max() <= bound, name


@pytest.mark.parametrize("source", ["f2", "f4", "f8", "i8", "u1"])
def test_casts(gpu, source):
    x = edge_values(np.dtype(source))
    arrays = [x, *(np.zeros(x.shape, dtype) for dtype in DTYPES)]
    kernel = kernel_for(lambda x: [tw.cast(x, TW[dtype]) for dtype in DTYPES], arrays, 1)
    compile_with_nvrtc(kernel.source(*arrays, target="cuda"), 80)
    compare(gpu, kernel, arrays)


def ptx_of(formula, arrays):
    """No NVRTC knows this architecture, so it stands for a card of the future."""
    source = kernel_for(formula, arrays, len(arrays) - 1).source(*arrays, target="cuda")
    with mock.patch.dict(os.environ, TILEWRIGHT_NVRTC=""):
        return _native.compile_for_gpu(source, 990, 13).decode()


def test_a_card_that_nvrtc_does_not_know():
    ptx = ptx_of(lambda x: x * x + x, [normal(64, dtype=bfloat16) for _ in range(2)])
    assert ".entry tilewright_kernel" in ptx
    assert "cvt.rn.bf16.f32" in ptx
    with pytest.raises(tw.CompilerError, match="sm_20, which is older than any that NVRTC"):
        compile_with_nvrtc("", 20)


def test_run_time_integers_wrap(gpu):
    @tw.jit
    def hashed(x: tw.Tensor([tw.DYNAMIC]), out: tw.Tensor()):
        total = x.shape[0] * (2**62 + 1)
        for i in tw.loop(x.shape[0]):
            total = total * 1_000_003 - x[i]
        out[0] = total
        out[1] = x[0] + 1 < x[0]

    x, out = np.int64([2**63 - 1, -5, 2**50]), np.zeros(2, "i8")
    compile_with_nvrtc(hashed.source(x, out, target="cuda"), 90)
    gpu.run(hashed, x, out)
    total = functools.reduce(lambda t, one: t * 1_000_003 - one, x.tolist(), 3 * (2**62 + 1))
    assert out.view("u8").tolist() == [total % 2**64, 1]


@pytest.mark.parametrize("axis", [0, 1])
def test_blocks_share_a_few_long_lines(gpu, axis):
    def formula(x, positions):
        added = tw.scatter(x, axis, positions, x / 3, reduce="add")
        ordered = [tw.argsort(x, axis, False), tw.topk(x, 5, axis)[1]]
        return [tw.cumsum(x, axis), *ordered, added, tw.scatter(x, axis, positions, x)]

    kernel = None
    for lines, length in [(3, 1100), (1, 257), (5, 40)]:
        x = rng.integers(-50, 50, (lines, length)).astype("f4")
        positions = rng.integers(0, 30, x.shape, "i4")
        added, replaced, place = x.copy(), x.copy(), (np.arange(lines)[:, None], positions)
        np.add.at(added, place, x / 3)
        replaced[place] = x
        orders = [np.argsort(one, 1, "stable").astype("i4") for one in (x, -x)]
        wanted = [x.cumsum(1), orders[0], orders[1][:, :5], added, replaced]
        arrays = [
            one if axis else one.T.copy() for one in [x, positions, *map(np.zeros_like, wanted)]
        ]
        if kernel is None:
            kernel = kernel_for(formula, arrays, 2, dynamic=True)
            source = kernel.source(*arrays, target="cuda")
            assert source.count("_lines<") == 5
            compile_with_nvrtc(source, 90)
        gpu.run(kernel, *arrays)
        for got, one in zip(arrays[2:], wanted, strict=True):
            assert_same(got if axis else got.T, one)


def test_long_lines_in_a_parallel_loop_and_whole_rows(gpu):
    @tw.jit
    def kernel(x: tw.Tensor(), rows: tw.Tensor(), sums: tw.Tensor(), table: tw.Tensor()):
        for i in tw.loop(3):
            sums[:, i : i + 1] = tw.cumsum(x[:, i : i + 1], 0)
        tw.index_add_(table, 0, rows, x)

    x, rows = rng.integers(-9, 9, (700, 3)).astype("f4"), rng.integers(0, 9, 700, "i4")
    arrays = [x, rows, np.zeros_like(x), np.zeros((9, 3), "f4")]
    source = kernel.source(*arrays, target="cuda")
    assert "team1.workspace +" in source
    assert "/*alike=*/3" in source
    compile_with_nvrtc(source, 80)
    gpu.run(kernel, *arrays)
    assert_same(arrays[2], x.cumsum(0))
    assert_same(arrays[3], np.float32([x[rows == row].sum(0) for row in range(9)]))


TABLE = np.float32([1, 2, 3, 4])
NEWER_OPERATIONS = {
    "slices": lambda x, rate: (x[::-2, None] * rate, x.mean(0), np.multiply(x[:, :4], TABLE)),
    "random": lambda x, rate: (tw.uniform([99], [3]), tw.normal([99], [4])),
    "narrow": lambda x, rate: [
        tw.cast(tw.cast(x, dtype), tw.DT_FP32) for dtype in (tw.DT_FP8E5M2, tw.DT_HF8, tw.DT_INT4)
    ],
    "microscaling": lambda x, rate: [
        tw.scaled_mm(codes, codes, tw.DT_FP32, scales, scales, b_trans=True, scale_b_trans=True)
        for codes, scales in [tw.quant_mx(x)]
    ],
    "windows": lambda x, rate: [
        tw.max_pool(tw.conv(image, image[:, :, :3, :3], tw.DT_FP32), [2, 2])
        for image in [x.reshape(1, 4, 8, 10)]
    ],
}


@pytest.mark.parametrize("name", NEWER_OPERATIONS)
def test_results_scalars_and_the_newer_operations(gpu, name):
    @tw.jit
    def kernel(x: tw.Tensor(), rate: tw.Scalar):
        return NEWER_OPERATIONS[name](x, rate)

    x = normal(5, 64)
    compile_with_nvrtc(kernel.source(x, 0.5, target="cuda"), 90)
    results = kernel(ForeignArray(gpu, x, tells_stream=True), 0.5)
    for got, wanted in zip(results, kernel.reference(x, 0.5), strict=True):
        np.testing.assert_allclose(got.get(), wanted, 2e-5, 2e-5)


@pytest.mark.parametrize("tells_stream", [True, False])
def test_arrays_that_have_only_dlpack(gpu, tells_stream):
    @tw.jit
    def sums(x: tw.Tensor()):
        return x.sum(0)

    x = np.ones((3000, 40), "f4")
    there, waits = (
        ForeignArray(gpu, x, tells_stream),
        getattr(gpu, "state", None) and gpu.state.waits,
    )
    assert sums(there).get().tolist() == [3000] * 40
    assert there.asked_streams == [(tells_stream and gpu.stream()) or 1]
    if hasattr(gpu, "state"):
        assert gpu.state.stream == (gpu.stream() if tells_stream else None)
        assert (gpu.state.waits == waits) == tells_stream
    with pytest.raises(tw.UserError, match="'t1' is of another library than the first"):
        kernel_of(lambda x, y: None, 2)(there, gpu.array(x))


def test_a_row_may_update_what_it_reads(gpu):
    @tw.jit
    def running_maximum(x: tw.Tensor(), most: tw.Tensor(), out: tw.Tensor()):
        new = tw.maximum(most, tw.amax(x, -1, True))
        out[:] = x - new + most
        most[:] = new

    compare(gpu, running_maximum, [normal(5, 900), normal(5, 1), normal(5, 900)])


def test_loops_are_shared_among_blocks(gpu):
    scratch = []
    for lengths in ([70], [1, 95], [1, 0, 33, 95, 7, 8, 9]):
        arrays = [normal(len(lengths), 96, 40), np.array(lengths, "i4"), normal(len(lengths), 40)]
        compare(gpu, mean_pool, arrays, 1e-5)
        scratch.append(gpu.allocated)
    assert scratch[0] < scratch[1] < scratch[2]  # For each iteration, and not for each block.
    assert "team.split(" in mean_pool.source(*arrays, target="cuda")
    arrays = [normal(2, 150, 16) for _ in range(4)]
    compile_with_nvrtc(flash_attention.source(*arrays, target="cuda"), 90)
    compare(gpu, flash_attention, arrays, 1e-5)


@tw.jit
def look_up(table: tw.Tensor(), rows: tw.Tensor(), out: tw.Tensor()):
    out[:] = tw.index_select(table, 0, rows)


def test_an_index_out_of_range_is_raised_later(gpu):
    table, out, good = normal(9, 20), normal(3, 20), np.array([8, 0, 8], "i4")
    for later in (tw.cuda.check, lambda: gpu.run(look_up, table, good, out)):
        gpu.run(look_up, table, np.array([1, 77, 2], "i4"), out)
        with pytest.raises(
            IndexError, match=r"test_cuda.py:\d+: index_select: .*77.*earlier launch"
        ):
            later()
    compare(gpu, look_up, [table, good, out])
    tw.cuda.check()


def test_a_launch_takes_the_callers_stream_and_allocator(gpu):
    if not hasattr(gpu, "state"):
        pytest.skip("only the model can be watched")
    arrays = [normal(3000, 40), normal(1, 40)]
    kernel = kernel_for(lambda x: tw.sum(x, 0, True), arrays, 1)
    launches, waits, allocations = gpu.state.launches, gpu.state.waits, gpu.allocations
    own_allocations = gpu.state.own_allocations
    compare(gpu, kernel, arrays, 1e-4)
    assert (gpu.state.launches, gpu.state.waits, gpu.allocations) == (
        launches + 1,
        waits,
        allocations + 1,
    )
    assert (gpu.state.stream, gpu.state.own_allocations, gpu.scratch) == (
        gpu.stream(),
        own_allocations,
        {},
    )


def test_nothing_moves_between_devices(gpu):
    x = normal(8)
    there = gpu.array(x)
    kernel = kernel_for(lambda x: x + 1, [x, x], 1)
    with pytest.raises(tw.UserError, match="'t1' is on the CPU, but the first is on cuda:0"):
        kernel(there, x)
    with pytest.raises(tw.UserError, match="'t1' is on cuda:1, but the first is on cuda:0"):
        kernel(there, gpu.array(x, device=1))
    with pytest.raises(tw.UserError, match="the reference evaluator runs on the CPU"):
        kernel.reference(there, there)
    with pytest.raises(tw.UserError, match="the core model runs on the CPU"):
        kernel_of(lambda x: None, 1, target="ascendc")(there)
    with pytest.raises(tw.UserError, match="its target is 'cuda', but the tensors are on the CPU"):
        kernel_of(lambda x: None, 1, target="cuda")(x)
    with pytest.raises(tw.UserError, match="its target is 'cpu', but the tensors are on a GPU"):
        kernel_of(lambda x: None, 1, target="cpu")(there)
    with pytest.raises(tw.UserError, match="is on a GPU, but the core model runs on the CPU"):
        core_support.build("__global__ void k(float* x) {}")(there)
    with pytest.raises(tw.UserError, match="too many tensors for a GPU"):
        kernel_of(lambda *x: None, 260)(*[there] * 260)
    with pytest.raises(tw.Error, match="the CUDA driver failed in cuDeviceGet"):
        kernel(*[gpu.array(x, device=99)] * 2)
    assert "__global__" in kernel.source(there, there)
    assert "on an NVIDIA GPU" in kernel.explain(there, there)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    script = """
    import numpy as np, tilewright as tw, gpu_support, support
    library = gpu_support.Gpu()
    library.stream = lambda: 0
    try:
        support.kernel_of(lambda x: x.move(x + 1), 1)(library.array(np.ones(1)))
    except tw.CompilerError as error:
        print(error)
    """
    settings = {"TILEWRIGHT_CUDA_DRIVER": "/absent.so", "PYTHONPATH": str(Path(__file__).parent)}
    assert "the NVIDIA driver cannot be loaded" in run_script(tmp_path, script, **settings)
    monkeypatch.setenv("TILEWRIGHT_NVRTC", "/absent.so")
    with pytest.raises(tw.CompilerError, match=r"pip install 'tilewright\[cuda\]'"):
        _native.compile_for_gpu("", 90, 13)
    with pytest.raises(tw.CompilerError, match=r"the driver's CUDA 12.*nvrtc-cu12"):
        _native.compile_for_gpu("", 90, 12)
    with pytest.raises(tw.CompilerError, match='identifier "absent" is undefined'):
        compile_with_nvrtc("int x = absent;", 90)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc")
def test_nvcc_builds_the_source_with_wide_accesses(tmp_path):
    arrays = [normal(256, 1024, dtype="f2") for _ in range(2)]
    source = kernel_for(lambda x: tw.softmax(x, -1), arrays, 1).source(*arrays, target="cuda")
    (tmp_path / "kernel.cu").write_text(source)
    subprocess.run(
        ["nvcc", "-std=c++20", "-arch=sm_80", "-ptx", "kernel.cu"], cwd=tmp_path, check=True
    )
    lines = [
        line.split()[0]
        for line in (tmp_path / "kernel.ptx").read_text().splitlines()
        if line.strip()
    ]
    accesses = {line for line in lines if line.startswith(("ld.g", "st.g", "ld.l", "st.l"))}
    assert accesses
    assert all(line.endswith(("v4.u32", "v4.b32", "v2.b64", "v2.u64")) for line in accesses), (
        accesses
    )
    assert "shfl.sync.bfly.b32" in lines
