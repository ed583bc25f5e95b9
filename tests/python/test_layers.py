"""The check of the layers, which `make lint` runs."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "tools/check_layers.py"
PACKAGE = "python/tilewright"
SOUND = {
    "include/tilewright/kernel.h": "",
    "src/base/text.h": "",
    "src/targets/cpu/writer.h": '#include "base/text.h"',
    f"{PACKAGE}/_flow/loops.py": "from tilewright._language import tensor",
    f"{PACKAGE}/_language/tensor.py": "from tilewright import _native",
    f"{PACKAGE}/_language/scalars.py": "from tilewright._language.tensor import Tensor",
}


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        ("src/base/text.h", "", ""),
        ("src/base/text.h", '#include "targets/cpu/writer.h"', "base may not use targets/cpu"),
        ("src/targets/cuda/a.h", '#include "targets/cpu/writer.h"', "may not use targets/cpu"),
        ("src/base/text.h", '#include "../targets/cpu/writer.h"', "base may not use"),
        ("src/base/text.h", '#  include <targets/cpu/writer.h>  // for "x"', "base may not use"),
        ("src/base/text.h", '#include "src/targets/cpu/writer.h"', "base may not use"),
        ("src/base/text.h", '#include "tilewright/kernel.h"', "base may not use driver"),
        ("include/tilewright/kernel.h", '#include "base/text.h"', "may not use src/"),
        (f"{PACKAGE}/_language/a.py", "from .._flow import loops", "use _flow"),
        (f"{PACKAGE}/_language/tensor.py", "try:\n from . import scalars\nfinally: pass", "each"),
        ("src/misc/a.h", '#include "base/text.h"', "misc/a.h is in no layer"),
        (f"{PACKAGE}/_language/a.py", "def f():\n import tilewright._flow.loops", "use _flow"),
        (f"{PACKAGE}/_language/a.py", "from tilewright import jit", "use the public modules"),
        (f"{PACKAGE}/_language/tensor.py", "import tilewright._language.scalars", "each other"),
    ],
)
def test_a_use_against_the_layers_fails(tmp_path, file, text, fault):
    for name, content in (SOUND | {file: text}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    done = subprocess.run(
        [sys.executable, CHECK, tmp_path], capture_output=True, text=True, check=False
    )
    assert (done.returncode, fault in done.stdout) == (int(bool(fault)), True)
