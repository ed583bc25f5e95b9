"""The disk cache, and compilers that are missing or fail."""

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of, output_of, start_script


def add_and_check(amount):
    x = np.zeros(9, np.int32)
    kernel_of(lambda x: x.move(x + amount), 1)(x)
    assert (x == amount).all()


@pytest.fixture
def use_compiler(tmp_path, monkeypatch):
    """Makes a shell script the compiler. In it, $REAL is the real one."""
    monkeypatch.setenv("REAL", " ".join(tw._core.Toolchain().compiler))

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


def test_processes_that_fill_it_at_once_share_each_build(builds, tmp_path):
    source = """
        import numpy as np
        import tilewright as tw

        @tw.jit
        def add(x: tw.Tensor(), amount):
            x[:] = x + amount

        x = np.zeros(5)
        for amount in (1, 2, 3):
            add(x, amount)
        print(x.sum())
    """
    folders = [tmp_path / str(i) for i in range(6)]
    for folder in folders:
        folder.mkdir()
    processes = [start_script(folder, source) for folder in folders]
    assert [output_of(process) for process in processes] == ["30.0\n"] * 6
    assert builds() == 3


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


def test_a_missing_compiler(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CXX", "g++-99")
    with pytest.raises(tw.CompilerError, match=r"'g\+\+-99', which TILEWRIGHT_CXX names, was not"):
        add_and_check(1)
    for name in ("TILEWRIGHT_CXX", "CXX", "PATH"):
        monkeypatch.setenv(name, "")
    with pytest.raises(tw.CompilerError, match=r"no C\+\+ compiler was found"):
        add_and_check(1)
