import importlib.util
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def run(*command, status=0, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def tilewright(*arguments, **options):
    return run(BIN / "tilewright", *arguments, **options)


def test_run_provides_pypto(tmp_path):
    (tmp_path / "neighbour.py").write_text("from pypto.frontend import jit\n")
    (tmp_path / "a script.py").write_text(
        "import sys, numpy, pypto, neighbour\n"
        "@neighbour.jit\n"
        "def fill(x: pypto.Tensor()):\n"
        "    pypto.set_vec_tile_shapes(4)\n"
        "    x[:] = pypto.full([1], 7, pypto.DT_FP64)\n"
        "x = numpy.zeros(1)\n"
        "fill(x)\n"
        "print(__name__, x, sys.argv[1:])\n"
        "sys.exit(5)\n"
    )
    output = tilewright("run", tmp_path / "a script.py", "--help", "-x", "y z", status=5)
    assert output == "__main__ [7.] ['--help', '-x', 'y z']\n"
    assert importlib.util.find_spec("pypto") is None


def test_run_reaches_spawned_workers_and_shows_a_scripts_own_error(tmp_path):
    (tmp_path / "script.py").write_text(
        "import multiprocessing, pypto\n"
        "if __name__ == '__main__':\n"
        "    worker = multiprocessing.get_context('spawn').Process(target=int)\n"
        "    worker.start(), worker.join()\n"
        "    raise EOFError(f'the worker gave {worker.exitcode}')\n"
    )
    assert "EOFError: the worker gave 0" in tilewright("run", tmp_path / "script.py", status=1)


def test_run_names_a_missing_script():
    assert "'missing.py' does not exist" in tilewright("run", "missing.py", status=2)


def test_doctor():
    output = tilewright("doctor", OMP_NUM_THREADS="3", TILEWRIGHT_ISA="baseline")
    facts = {
        key: value.strip() for key, value in (line.split(":", 1) for line in output.splitlines())
    }
    assert (facts["threads"], facts["instruction set"], facts["test kernel"]) == (
        "3",
        "128-bit baseline",
        "ok",
    )
    assert Path(facts["compiler"].split()[0]).exists()
    assert "was not found" in tilewright("doctor", status=1, TILEWRIGHT_CXX="nothing++")


def test_cache_shows_and_clears_only_kernels(cache_dir):
    assert "kernels:         0" in tilewright("cache")
    tilewright("doctor")
    (cache_dir / "notes.txt").write_text("mine")
    shown = tilewright("cache")
    assert str(cache_dir) in shown
    assert "kernels:         1" in shown
    assert "Removed 1 kernel " in tilewright("cache", "clear")
    assert [file.name for file in cache_dir.iterdir()] == ["notes.txt"]


def test_the_cpp_example_builds_against_the_installed_package(tmp_path):
    package = tilewright("cmake-dir").strip()
    run(BIN / "cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, f"-Dtilewright_DIR={package}")
    run(BIN / "cmake", "--build", tmp_path)
    assert "matches" in run(tmp_path / "softmax")
    assert "matches" in run(tmp_path / "attention")


def test_the_demo():
    assert "matches NumPy" in run(sys.executable, ROOT / "examples/demo.py")
