"""The disk cache, and compilers that are missing or fail."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of, output_of, run_script, start_script
from test_command import run


def add_and_check(amount):
    x = np.zeros(9, np.int32)
    kernel_of(lambda x: x.move(x + amount), 1)(x)
    assert (x == amount).all()


@pytest.fixture
def use_compiler(tmp_path, monkeypatch):
    """Makes a shell script the compiler. In it, $REAL is the real one."""
    monkeypatch.setenv("REAL", " ".join(tw._native.Toolchain().compiler))

    def use(script):
        path = tmp_path / "my compiler"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("TILEWRIGHT_CXX", str(path))

    return use


@pytest.fixture
def builds(use_compiler, tmp_path, cache_dir):
    """Counts the compiler's runs, with an empty cache."""
    log = tmp_path / "log"
    log.touch()
    use_compiler(f'echo >> "{log}"; exec $REAL "$@"')
    return lambda: len(log.read_text())


def test_a_warm_cache_starts_no_compiler(builds):
    add_and_check(1)
    add_and_check(1)
    assert builds() == 1
    add_and_check(2)
    assert builds() == 2


ADD = """
        import os, sys, threading, time
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import tilewright as tw

        @tw.jit
        def add(x: tw.Tensor(), amount):
            x[:] = x + amount

        def added(amount):
            add(x := np.zeros(5), amount)
            return x.sum()
"""


def test_processes_and_threads_that_fill_it_at_once_share_each_build(builds, tmp_path):
    source = ADD + "        print(sum(ThreadPoolExecutor(12).map(added, [1, 2, 3] * 4)))"
    folders = [tmp_path / str(i) for i in range(16)]
    for folder in folders:
        folder.mkdir()
    processes = [start_script(folder, source) for folder in folders]
    assert [output_of(process) for process in processes] == ["120.0\n"] * 16
    assert builds() == 3


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def hanging(use_compiler, tmp_path, cache_dir):
    """A compiler that hangs the first time. Gives the file in which it then leaves its number."""
    mark = tmp_path / "hanging"
    use_compiler(
        f'[ -e "{mark}" ] && exec $REAL "$@"; '
        f'echo $$ > "{mark}~"; mv "{mark}~" "{mark}"; exec sleep 100'
    )
    return mark


def test_ctrl_c_ends_a_build_and_a_wait_for_one(hanging, tmp_path, cache_dir):
    source = (
        ADD
        + """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            print(flush=True)
            added(1)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        print(added(2))
    """
    )
    builder = start_script(tmp_path, source)
    wait_until(hanging.exists)
    waiter = start_script(tmp_path, source)
    waiter.stdout.readline()
    wait_until(lambda: "twlock" in subprocess.getoutput(f"ls -l /proc/{waiter.pid}/fd"))
    for process in (waiter, builder):
        process.send_signal(signal.SIGINT)
        assert output_of(process).split() == ["interrupted", "10.0"]
    assert not Path("/proc", hanging.read_text().strip()).exists()
    assert [entry.suffix for entry in cache_dir.iterdir()] == [".twkernel"]


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_builder_that_dies_or_stops_holds_up_no_other(fate, hanging, tmp_path):
    source = ADD + "        print(added(1))"
    with start_script(tmp_path, source) as builder:
        wait_until(hanging.exists)
        builder.send_signal(fate)
        try:
            assert run_script(tmp_path, source, TILEWRIGHT_COMPILE_TIMEOUT="4") == "5.0\n"
        finally:
            builder.kill()
            os.kill(int(hanging.read_text()), signal.SIGKILL)


def test_a_fork_during_a_build(use_compiler, tmp_path, cache_dir):
    use_compiler(f'touch "{tmp_path}/building"; sleep 0.5; exec $REAL "$@"')
    source = (
        ADD
        + """
        result = ThreadPoolExecutor().submit(added, 1)
        while not os.path.exists("building"):
            time.sleep(0.01)
        if os.fork() == 0:
            os._exit(int(added(1) + added(2)))
        print(result.result(), os.waitstatus_to_exitcode(os.wait()[1]))
    """
    )
    assert run_script(tmp_path, source) == "5.0 15\n"


def test_an_entry_is_for_one_version_and_one_processor(cache_dir):
    add_and_check(1)
    (entry,) = cache_dir.iterdir()
    facts = Path("/proc/cpuinfo").read_text().splitlines()
    features = next(line for line in facts if line.startswith(("flags", "Features")))
    assert f"tilewright {version('tilewright')}\n".encode() in entry.read_bytes()
    assert features.encode() in entry.read_bytes()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry_is_not_run(builds, cache_dir):
    add_and_check(1)
    os.chown(*cache_dir.iterdir(), 54321, 54321)
    add_and_check(1)
    assert builds() == 2


@pytest.mark.parametrize("options", ["size=4k", "ro"])
def test_a_full_or_read_only_disk_is_done_without(options, cache_dir, tmp_path):
    cache_dir.mkdir()
    mount = f'mount -t tmpfs -o {options} none "$TILEWRIGHT_CACHE_DIR" && exec "$@"'
    in_private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*in_private, "true"], check=False).returncode:
        pytest.skip("this user cannot have a file system of their own")
    (tmp_path / "add.py").write_text(textwrap.dedent(ADD) + "print(added(1), added(2))")
    assert run(*in_private, sys.executable, tmp_path / "add.py") == "5.0 10.0\n"


def test_other_flags_or_another_compiler_rebuild(builds, monkeypatch, tmp_path):
    add_and_check(1)
    monkeypatch.setenv("TILEWRIGHT_CXXFLAGS", "-O2")
    add_and_check(1)
    with (tmp_path / "my compiler").open("a") as compiler:
        compiler.write("# upgraded")
    add_and_check(1)
    assert builds() == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b[:-1],
        lambda b: b[:-5000] + b"\xcc" * 5000,
    ],
)
def test_a_damaged_entry_is_rebuilt(damage, builds, cache_dir):
    add_and_check(1)
    (entry,) = cache_dir.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    add_and_check(1)
    add_and_check(1)
    assert builds() == 2


def test_an_entry_under_the_wrong_name_is_not_run(cache_dir):
    add_and_check(1)
    (first,) = cache_dir.iterdir()
    add_and_check(2)
    (second,) = set(cache_dir.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    add_and_check(2)


def test_the_least_recently_used_make_room(builds, cache_dir, monkeypatch):
    add_and_check(1)
    (entry,) = cache_dir.iterdir()
    monkeypatch.setenv("TILEWRIGHT_CACHE_MB", str(2.5 * entry.stat().st_size / 2**20))
    for amount in (2, 1, 3, 1):
        add_and_check(amount)
    assert builds() == 3
    assert len(list(cache_dir.iterdir())) == 2


def test_a_cache_that_cannot_be_written_is_done_without(cache_dir):
    cache_dir.write_text("a file, where the folder should be")
    add_and_check(1)


def test_the_default_is_the_users_cache_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("TILEWRIGHT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add_and_check(1)
    assert len(list((tmp_path / "tilewright").iterdir())) == 1


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (r"printf 'no licence \377' >&2; exit 3", "(?s)exited with status 3.*no licence"),
        ("kill -9 $$", "was killed by signal 9"),
        ("exit 0", "wrote no library"),
        ("sleep 100", "did not finish in 1 seconds"),
        ('while [ "$1" != -o ]; do shift; done; echo junk > "$2"', "cannot be loaded"),
    ],
)
def test_a_failing_compiler(script, message, use_compiler, cache_dir, monkeypatch):
    kernel, x = kernel_of(lambda x: x.move(x + 1), 1), np.zeros(3)
    use_compiler(script)
    monkeypatch.setenv("TILEWRIGHT_COMPILE_TIMEOUT", "1")
    with pytest.raises(tw.CompilerError, match=message):
        kernel(x)
    assert not x.any()
    assert not list(cache_dir.iterdir())
    monkeypatch.delenv("TILEWRIGHT_CXX")
    monkeypatch.delenv("TILEWRIGHT_COMPILE_TIMEOUT")
    kernel(x)
    assert x.all()


def test_a_warm_cache_needs_no_compiler(cache_dir, monkeypatch):
    add_and_check(41)
    for name in ("TILEWRIGHT_CXX", "CXX", "PATH"):
        monkeypatch.delenv(name, raising=False)
    add_and_check(41)
    with pytest.raises(tw.CompilerError, match="no C\\+\\+ compiler was found"):
        add_and_check(42)


def test_a_missing_compiler(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CXX", "g++-99")
    with pytest.raises(tw.CompilerError, match=r"'g\+\+-99', which TILEWRIGHT_CXX names, was not"):
        add_and_check(1)
    for name in ("TILEWRIGHT_CXX", "CXX", "PATH"):
        monkeypatch.setenv(name, "")
    with pytest.raises(tw.CompilerError, match=r"no C\+\+ compiler was found"):
        add_and_check(1)
