"""Kernels that reach other processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch.distributed as dist

import tilewright as tw
from tilewright._torch import ranks
from tilewright._vendor.host_device import python_path

HERE = Path(__file__).parent


def environment():
    return os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def test_three_ranks(tmp_path):
    processes = [
        subprocess.Popen(
            [sys.executable, HERE / "rank_cases.py", str(rank), tmp_path],
            env=environment() | {"PYTHONPATH": python_path()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in range(3)
    ]
    try:
        printed = [process.communicate(timeout=400)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [text.endswith("all passed\n") for text in printed] == [True, True, False], "\n".join(
        printed
    )
    assert processes[2].returncode == 0, printed[2]


@pytest.mark.parametrize("count", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_the_example_matches_one_process(count):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    example = HERE.parents[1] / "examples/pytorch/matmul_all_reduce.py"
    command = [sys.executable, *launcher, f"--nproc-per-node={count}", example]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=400)
    assert done.stdout.count("matches one process") == count, done.stderr


@tw.jit
def rank_of(x: tw.Tensor(), group=None):
    return x + tw.distributed.my_symbolic_pe(group)


def test_only_the_cpu_reaches_other_ranks(tmp_path):
    x = np.zeros(1, "f4")
    for call, what in [
        (lambda: rank_of.source(x, target="cuda"), "a kernel on a GPU"),
        (lambda: rank_of.source(x, target="ascendc"), "the ascendc target"),
        (lambda: tw.save(rank_of, tmp_path / "kernel.so", x), "a saved kernel"),
    ]:
        with pytest.raises(tw.UserError, match=f"my_symbolic_pe: {what} cannot reach other ranks"):
            call()
    with pytest.raises(tw.UserError, match=r"call torch\.distributed\.init_process_group first"):
        rank_of(x)


def test_a_group_must_exist_and_lie_on_one_host(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", f"file://{tmp_path}/meeting", world_size=1, rank=0)
    try:
        with pytest.raises(tw.UserError, match="in no group named 'other'"):
            rank_of.reference(np.zeros(1), "other")
        with monkeypatch.context() as patch:
            patch.setattr(ranks, "_from_all", lambda group, own: [own, ("elsewhere", "")])
            with pytest.raises(tw.UserError, match="rank 1 is not on the host"):
                rank_of.reference(np.zeros(1))
        assert rank_of.reference(np.ones(1)) == 1
    finally:
        dist.destroy_process_group()
