"""Has the processes of a group of torch.distributed meet in shared memory."""

import os
import weakref
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from tilewright import _native

_resolve_process_group: Any = torch._C._distributed_c10d._resolve_process_group
_groups: "weakref.WeakKeyDictionary[Any, _native.RankGroup]" = weakref.WeakKeyDictionary()


def _process_group(name: str) -> Any:
    if not dist.is_initialized():
        raise _native.UserError("distributed: call torch.distributed.init_process_group first")
    try:
        return _resolve_process_group(name) if name else dist.group.WORLD
    except RuntimeError:
        raise _native.UserError(
            f"distributed: this process is in no group named {name!r}; pass a group's `group_name`"
        ) from None


def _from_all(group: Any, own: Any) -> list[Any]:
    everyone: list[Any] = [None] * group.size()
    dist.all_gather_object(everyone, own, group)
    return everyone


def _host() -> tuple[str, str]:
    """Equal for processes that can see each other's open files."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")  # noqa: PTH115


def _join(group: Any) -> _native.RankGroup:
    """Maps one piece of shared memory into every process of the group.

    Rank 0 makes an unnamed file, and the others open it through rank 0's entry in /proc.
    """
    rank = group.rank()
    descriptor = _native.RankGroup.new_file() if rank == 0 else -1
    hosts, paths = zip(
        *_from_all(group, (_host(), f"/proc/{os.getpid()}/fd/{descriptor}")), strict=True
    )
    if far := [other for other, host in enumerate(hosts) if host != hosts[0]]:
        raise _native.UserError(
            f"distributed: rank {far[0]} is not on the host, or in the container, of rank 0. A "
            "shared tensor is written without its owner's help, which torch.distributed cannot do "
            "over a network; make a group for each host, and use its collectives between those"
        )
    patience = group._get_backend(torch.device("cpu")).options._timeout.total_seconds()
    joined, failure = None, ""
    try:
        descriptor = descriptor if rank == 0 else os.open(paths[0], os.O_RDWR)
        joined = _native.RankGroup(descriptor, rank, group.size(), patience)
    except (OSError, _native.Error) as cause:
        failure = f"distributed: rank {rank} cannot open the memory of rank 0: {cause}"
    # This also keeps any rank from going on until all can be seen to be alive.
    if failure := next(filter(None, _from_all(group, failure)), ""):
        raise _native.UserError(failure)
    assert joined is not None
    return joined


def group_named(name: str) -> _native.RankGroup:
    """A kernel's run calls this. The first time, it waits for the other ranks to do the same."""
    group = _process_group(name)
    if group not in _groups:
        _groups[group] = _join(group)
    return _groups[group]
