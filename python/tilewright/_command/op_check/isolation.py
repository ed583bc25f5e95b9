"""Runs functions in forked processes, so that a crash or a change of state cannot affect ours."""

import contextlib
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Death:
    """Returned in place of a result when the child raised an exception, crashed or timed out."""

    kind: str
    cause: str


def _run_in_child(work: Callable[[], Any], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        connection.send(work())
    except Exception as error:
        connection.send(Death("error", str(error) or repr(error)))


def _death_from_status(status: int) -> Death:
    if status == -signal.SIGALRM:
        return Death("hang", "it does not end in time (see --timeout)")
    cause = (
        f"it exits with status {status}"
        if status >= 0
        else f"it dies of {signal.strsignal(-status)}".lower()
    )
    return Death("crash", cause)


def each_isolated(works: Sequence[Callable[[], T]], jobs: int) -> Iterator[tuple[int, T | Death]]:
    """Runs each function in its own process, `jobs` at a time.

    Yields each function's index and result, in the order in which they finish.
    """
    context = multiprocessing.get_context("fork")
    waiting = list(enumerate(works))
    running: dict[Any, tuple[int, Any]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            index, work = waiting.pop(0)
            ours, theirs = context.Pipe(duplex=False)
            sys.stdout.flush()
            process = context.Process(target=_run_in_child, args=(work, theirs))
            process.start()
            theirs.close()
            running[ours] = index, process
        finished: list[Any] = wait(list(running))
        for ready in finished:
            index, process = running.pop(ready)
            results = []
            with contextlib.suppress(EOFError):
                results.append(ready.recv())
            process.join()
            yield index, results[0] if results else _death_from_status(process.exitcode or 0)


def isolated(work: Callable[[], T]) -> T | Death:
    return next(each_isolated([work], 1))[1]


@contextlib.contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    """Kills the process if the block takes too long.

    This uses SIGALRM's default action, because a Python handler could not interrupt C++ code.
    """
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
