"""The Python examples in the documentation run, and none of them warns."""

import re
import subprocess
from pathlib import Path

import pytest

from support import run_script

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path):
    assert "assert " in "".join(EXAMPLES[page]), "examples check their own results"
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_script(tmp_path, "\n".join(EXAMPLES[page]), PYTHONWARNINGS="error::UserWarning")


def test_the_c_program_that_calls_a_saved_kernel(tmp_path):
    page = (ROOT / "docs/saving.md").read_text()
    run_script(tmp_path, EXAMPLES["saving.md"][0])
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", page, re.DOTALL)[1])
    build = re.search(r"`(cc main.c .*?)`", page)[1]
    assert subprocess.run(f"{build} && ./a.out", shell=True, cwd=tmp_path).returncode == 0
