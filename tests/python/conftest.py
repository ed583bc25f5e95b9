import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--programs", type=int, default=120, help="how many random programs to run")
    parser.addoption("--samples", type=int, default=2, help="of each PyTorch operator")
    parser.addoption("--gpu", action="store_true", help="use a real card, and not the model of one")
    parser.addoption("--gpu-programs", type=int, default=16, help="as --programs, for the GPU")
    parser.addoption("--first-seed", type=int, default=0, help="the seed of the first of them")


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("first_seed")
    for name, count in [("seed", "programs"), ("gpu_seed", "gpu_programs")]:
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(first, first + metafunc.config.getoption(count)))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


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
