"""The Python examples in the documentation run, and none of them warns."""

import re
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
