"""Writes operator folders for tests."""

import shutil

from test_command import ROOT

OPERATORS = ROOT / "examples/operators"


def write_folder(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def changed_copy(source, target, file, old, new):
    shutil.copytree(source, target)
    text = (target / file).read_text()
    assert text.count(old) == 1
    (target / file).write_text(text.replace(old, new))
    return target
