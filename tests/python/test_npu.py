"""Runs npu_cases.py in a process that has the device."""

import sys
from pathlib import Path

from test_command import run


def test_the_npu_device(request, monkeypatch):
    monkeypatch.setenv("EVERY_NTH_OPERATOR", "1" if request.config.getoption("thorough") else "10")
    cases = Path(__file__).with_name("npu_cases.py")
    assert " passed" in run(sys.executable, "-m", "pytest", "-v", "--tilewright", cases)
