"""The library exports what its headers declare, and hides the compiler behind them."""

import re
import subprocess
from pathlib import Path

import pytest

from tilewright import _native

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def exported():
    library = _native.installation() / "lib/libtilewright.so"
    command = ["nm", "--dynamic", "--demangle", "--defined-only", "--format=just-symbols", library]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def test_the_stages_of_the_compiler_and_the_standard_library_are_hidden(exported):
    hidden = re.compile(r"(\w+ )?(std|tilewright::(passes|plan|targets|prelude\w*))::")
    assert [name for name in exported if hidden.match(name)] == []


def test_the_whole_c_api_is_exported(exported):
    headers = "".join(path.read_text() for path in ROOT.glob("compat/acl*/**/*.h"))
    declared = set(re.findall(r"^\w[\w *]* (acl\w+)\([^{}]*?\);", headers, re.MULTILINE))
    assert len(declared) > 50
    assert declared - set(exported) == set()
