import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--programs", type=int, default=120, help="how many random programs to run")
    parser.addoption("--samples", type=int, default=2, help="of each PyTorch operator")
    parser.addoption("--first-seed", type=int, default=0, help="the seed of the first of them")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("first_seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("programs")))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
