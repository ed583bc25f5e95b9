"""Each way of installing gives a working product, in a new environment outside the checkout.

It installs what is committed, needs the package index, and builds the library once for each way.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    environment = os.environ | {"TILEWRIGHT_CACHE_DIR": str(cwd / "cache")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def home(tmp_path):
    """A user's folder, with a clone and a copy of the examples."""
    run("git", "clone", ROOT, "clone", cwd=tmp_path)
    shutil.copytree(tmp_path / "clone/examples", tmp_path / "examples")
    return tmp_path


def check_cmake_project(home, setting):
    run("cmake", "-S", "examples/cpp", "-B", "project", setting, cwd=home)
    run("cmake", "--build", "project", cwd=home)
    assert run(home / "project/softmax", cwd=home)


@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_the_python_package(home, way):
    if way == "git":
        package = f"git+{ROOT.as_uri()}"
    else:
        run(sys.executable, "-m", "build", f"--{way}", "--outdir", "dist", "clone", cwd=home)
        (package,) = (home / "dist").iterdir()
    shutil.rmtree(home / "clone")
    run(sys.executable, "-m", "venv", "environment", cwd=home)
    python, tilewright = home / "environment/bin/python", home / "environment/bin/tilewright"
    run(python, "-m", "pip", "install", package, cwd=home)

    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (home / "first.py").write_text(example)
    run(python, "first.py", cwd=home)
    run(tilewright, "cc", "examples/ascendc/add_main.cpp", "-o", "add", cwd=home)
    assert run(home / "add", cwd=home) == "0 of 100003 sums are wrong\n"
    run(tilewright, "op", "new", "mine", cwd=home)
    assert run(tilewright, "op", "check", "mine", cwd=home).endswith(" ok\n")
    check_cmake_project(home, f"-Dtilewright_DIR={run(tilewright, 'cmake-dir', cwd=home).strip()}")

    (home / "typed.py").write_text("import tilewright as tw\nreveal_type(tw.zeros(1).exp())")
    types = run(sys.executable, "-m", "mypy", "--python-executable", python, "typed.py", cwd=home)
    assert "tilewright._language.tensor.Tensor" in types
    assert list(home.glob("environment/lib/*/site-packages/tilewright/_native.pyi"))


def test_the_library_alone(home):
    run("cmake", "--preset", "release", "-S", "clone", cwd=home)
    run("cmake", "--build", "clone/build/release", "-j", "2", cwd=home)
    run("cmake", "--install", "clone/build/release", "--prefix", "prefix", cwd=home)
    shutil.rmtree(home / "clone")
    check_cmake_project(home, f"-DCMAKE_PREFIX_PATH={home / 'prefix'}")
