import os
import sys
import zlib

import numpy as np
import pytest

COUNTS = {  # What each counts, how many a quick run takes, and how many a thorough one does.
    "programs": ("seeds of random programs", 30, 72),
    "gpu-programs": ("seeds of random programs for the GPU", 4, 8),
    "texts": ("generated kernels for the evaluator", 600, 1500),
    "compiled-texts": ("generated kernels to compile", 20, 100),
    "samples": ("samples of each PyTorch operator", 1, 1),
}


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the slow tests, and more seeds")
    parser.addoption("--gpu", action="store_true", help="use a real card, and not the model of one")
    parser.addoption("--first-seed", type=int, default=0, help="of the random programs")
    for name, (what, *_) in COUNTS.items():
        parser.addoption(f"--{name}", type=int, help=f"how many {what}")


def pytest_configure(config):
    for name, (_, quick, thorough) in COUNTS.items():
        if config.getoption(f"--{name}") is None:
            count = thorough if config.getoption("thorough") else quick
            setattr(config.option, name.replace("-", "_"), count)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("thorough"):
        pytest.skip("it is slow, so it needs --thorough")


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("first_seed")
    for name, count in [("seed", "programs"), ("gpu_seed", "gpu_programs")]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(first, first + metafunc.config.getoption(count)))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    shared_by_workers = own if worker_id == "master" else own.parent
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(shared_by_workers / "cache")


@pytest.fixture(autouse=True)
def _own_random_numbers(request):
    """Seeds the file's `rng` and PyTorch by the test's name.

    Otherwise a test's inputs would depend on which tests its worker happened to run before it.
    """
    seed = zlib.crc32(request.node.name.encode())
    if hasattr(request.module, "rng"):
        request.module.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def gpu(request, tmp_path_factory):
    """A card if --gpu asks for one, and otherwise the model."""
    import torch

    from gpu_support import Card, Model

    if not request.config.getoption("gpu"):
        return Model(tmp_path_factory.mktemp("gpu"))
    if not torch.cuda.is_available():
        pytest.skip("there is no NVIDIA GPU")
    return Card()
