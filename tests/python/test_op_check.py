"""`tilewright op check` and `op new`, and the example operators."""

import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import tilewright as tw
from op_support import OPERATORS, changed_copy
from test_command import BIN, run, tilewright


def check(*words, status=0):
    done = subprocess.run(
        [BIN / "tilewright", "op", "check", *words], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(("name", "rows"), [("adds", 6), ("axpy", 4), ("power", 10)])
def test_the_examples_pass_with_no_finding(name, rows):
    assert re.search(rf"{name.title()} +\w+ +{rows} +\d\d\d +0 +0 +0 +ok$", check(OPERATORS / name))


def test_sums_that_cancel_pass_among_many_zeros():
    assert re.search(r"LinearRelu +910B +1 +\d\d +0 +0 +0 +ok$", check(OPERATORS / "linear"))


PRINTED = {
    "adds": """FP16 2048 + 1: 2048
BF16 256 + 3: 260
FP32 1.5 + 0.25: 1.75
INT16 32767 + 1: -32768
INT32 16777217 + 0: 16777216
INT32 -3 + 0.5: -2
INT64 2**40 + 1 + 0: 1099511627776
""",
    "axpy": """aclnnAdd: 10.5 11 11.5 20.5 21 21.5
INT32: 16777216 16777218 16777220
INT64: 16777217 16777219 16777221
""",
    "power": """FP32: 1 -8 -0.5 1 0 inf 1 512 0.125
INT8: 1 -8 0 1 0 0 1 0 0
""",
}


@pytest.mark.parametrize("name", PRINTED)
def test_the_examples_programs(name, tmp_path):
    folder = OPERATORS / name
    tilewright(
        "cc", "--op", folder, folder / f"examples/test_aclnn_{name}.cpp", "-o", tmp_path / "a"
    )
    assert run(tmp_path / "a") == PRINTED[name]


@pytest.mark.parametrize(
    ("old", "new", "shrunk", "message"),
    [
        (
            "data_[OffsetOf(first)]",
            "data_[OffsetOf(rank_ == 2 && strides_[0] == 0 ? first % shape_[rank_ - 1] % kTile : first)]",
            "1x2049,2049",  # One element past the first tile.
            "are wrong",
        ),
        ("Power(powers", "Abs(x, x, count); Power(powers", r"\d\d?,\d\d?", r"should be (-|nan)"),
        (
            "{1, count * sizeof(Result),",
            "{1, count * sizeof(Result) / 32 * 32,",
            "1,1",
            "never written",
        ),
    ],
    ids=["tile offset", "sign", "tail"],
)
def test_a_planted_fault_is_found_shrunk_and_repeated(tmp_path, old, new, shrunk, message):
    folder = changed_copy(OPERATORS / "power", tmp_path / "a copy", "op_kernel/power.h", old, new)
    output = check(folder, "--dtype", "FLOAT,FLOAT", status=1)
    assert re.search(message, output)
    command = shlex.split(re.search("repeat with: (.*)", output)[1])
    assert re.fullmatch(shrunk, command[command.index("--shape") + 1])
    assert re.search(message, check(*command[3:], status=1))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "scaled_add_v2"
    assert "ScaledAddV2" in tilewright("op", "new", folder)
    return folder


def test_a_new_folder_passes(fresh):
    output = check(fresh, "--strict", "--show-tiling")
    assert output.rstrip().endswith(" ok")
    assert "(one tile)" in output
    assert "tiling: key 0, blocks 48" in output
    assert "already exists" in tilewright("op", "new", fresh, status=1)


@pytest.mark.slow
def test_options_for_constrained_operators(fresh, tmp_path):
    (tmp_path / "own.py").write_text(
        "def make(shapes, dtypes, rng): return {'x': rng.random(shapes[0]), 'scale': 0.5}\n"
        "def judge(x, y, factor): assert (x >= 0).all(); return (x * factor).add(y) + 0.25\n"
    )
    given = [fresh, "--dtype", "float", "--shape", "3x5", "--inputs", f"{tmp_path}/own.py:make"]
    given += ["--reference", f"{tmp_path}/own.py:judge", "--values", "mild"]
    assert "FAILED: wrong values" in check(*given, status=1)
    check(*given, "--atol", "0.3")
    assert "untested" in check(fresh, "--shape", "3,4", "--attr", "scale=3")
    assert "no attribute 'size'" in check(fresh, "--attr", "size=3", status=1)
    assert "is not a shape" in check(fresh, "--shape", "3by4", status=1)


@pytest.mark.slow
def test_faults_of_one_folder_do_not_stop_the_next(fresh, tmp_path):
    tiling, kernel = "op_host/scaled_add_v2_tiling.cpp", "op_kernel/scaled_add_v2.cpp"
    changes = {
        "FAILED: crash": (tiling, "  data->scale", "  std::abort(); data->scale"),
        "FAILED: hang": (tiling, "  data->scale", "  for (volatile int i = 1; i;) {} data->scale"),
        "FAILED: rule 45": (kernel, "first += data.tileLength", ""),
        "FAILED: build": (kernel, "TPipe pipe;", "TPipe pipe"),
        "FAILED: error": (tiling, "  data->scale", "  std::string().at(1); data->scale"),
        "FAILED: unwritten": (kernel, "first < end;", "first + 8 < end;"),
        "ok": (
            tiling,
            "  data->scale",
            "  static uint64_t first = data->length; data->length = first; data->scale",
        ),
    }
    folders = [
        changed_copy(fresh, tmp_path / str(i), *change) for i, change in enumerate(changes.values())
    ]
    (folders[5] / "reference.py").unlink()
    cases = ["--dtype", "FLOAT", "--shape", "3", "--shape", "40", "--timeout", "1"]
    table = check(tmp_path, *folders, *cases, status=1).rpartition("\n\n")[2].splitlines()
    assert [re.split(" {2,}", line)[-1] for line in table] == ["result", "FAILED: error", *changes]


@pytest.mark.parametrize(
    ("file", "old", "new", "repeat"),
    [
        ("op_kernel/scaled_add_v2.cpp", "data.scale", "2", "--attr scale=1.125"),
        (
            "op_host/scaled_add_v2_tiling.cpp",
            "  data->scale",
            "  if (data->length % 8) return 1; data->length = std::min(data->length, 5000UL); data->scale",
            "--values mild",
        ),
    ],
    ids=["an ignored attribute", "aligned sizes only"],
)
def test_faults_that_plain_cases_miss(fresh, tmp_path, file, old, new, repeat):
    folder = changed_copy(fresh, tmp_path / "copy", file, old, new)
    assert repeat in check(folder, "--dtype", "FLOAT", status=1).partition("repeat with")[2]


def test_inference_that_sets_no_shape(fresh, tmp_path):
    lax = "[](gert::InferShapeContext* c) { return c->GetOutputShape(0) ? 0U : 1U; }"
    folder = changed_copy(
        fresh,
        tmp_path / "copy",
        "op_host/scaled_add_v2_def.cpp",
        "Ops::Base::InferShape4Elewise",
        lax,
    )
    assert check(folder, "--dtype", "FLOAT", "--shape", "99").rstrip().endswith(" ok")


def test_a_folder_whose_path_is_not_utf_8(tmp_path):
    folder = shutil.copytree(OPERATORS / "adds", tmp_path / os.fsdecode(b"\xcb\xe3") / "adds")
    x = np.ones(8, np.float32)
    assert tw.load_op(folder)(x, value=2.0).tolist() == [3] * 8


def test_one_fault_does_not_hide_another(tmp_path):
    kernel, whole = "op_kernel/power.h", "data_[OffsetOf(first)]"
    once = changed_copy(
        OPERATORS / "power",
        tmp_path / "a",
        kernel,
        "Power(powers",
        "Abs(x, x, count); Power(powers",
    )
    broken = "data_[OffsetOf(rank_ == 2 && strides_[0] == 0 ? first % shape_[1] % kTile : first)]"
    twice = changed_copy(once, tmp_path / "b", kernel, whole, broken)
    sign, broadcast = check(twice, "--dtype", "FLOAT,FLOAT", status=1).split("  failure (")[1:]
    assert "mild values" in sign
    assert "the same shapes pass with positive values" in sign
    assert "1x2049,2049, positive values" in broadcast
    assert "domain" not in broadcast


def test_invented_inputs_are_named_as_a_possible_cause(fresh, tmp_path):
    picky = "ASSERT(data.length == 12); TPipe pipe;"
    folder = changed_copy(
        fresh, tmp_path / "a", "op_kernel/scaled_add_v2.cpp", "TPipe pipe;", picky
    )
    (folder / "reference.py").unlink()
    output = check(folder, "--dtype", "FLOAT", status=1)
    assert "the shapes are guesses" in output
    assert output.rstrip().endswith("FAILED: rule 48, perhaps outside its domain")


def test_an_operator_that_launches_nothing_is_untested(fresh):
    assert "untested" in check(fresh, "--dtype", "FLOAT", "--shape", "0x3")


def test_recorded_launches(fresh, tmp_path, monkeypatch):
    launches, x = tmp_path / "launches", np.arange(12, dtype=np.float16).reshape(3, 4)
    with monkeypatch.context() as patch:
        patch.setenv("TILEWRIGHT_RECORD", str(launches))
        for _ in range(2):
            tw.load_op(fresh)(x, x, 0.5)
    [launch] = launches.iterdir()
    assert re.search(r"910B +1 +1 +0 +0 +0 +ok$", check(fresh, "--recorded", launches))
    assert "untested" in check(OPERATORS / "adds", "--recorded", launches)
    kernel = "op_kernel/scaled_add_v2.cpp"
    wrong = changed_copy(fresh, tmp_path / "wrong", kernel, "data.scale", "2")
    assert "it is 3.0, and should be 1.5" in check(wrong, "--recorded", launches, status=1)

    mixed = shutil.copytree(launches, tmp_path / "mixed")
    other = shutil.copytree(launch, mixed / "other") / "launch.json"
    other.write_text(json.dumps(json.loads(other.read_text()) | {"flags": ["-DOTHER"]}))
    assert "different chips or flags" in check(fresh, "--recorded", mixed, status=1)

    assert "0 errors" in tilewright("op", "replay", launch)
    (launch / "0.bin").write_bytes(b"cut")
    assert "cannot read the recording" in tilewright("op", "replay", launch, status=1)
    (launch / "launch.json").write_text('{"version": 2}')
    assert "its version is 2" in tilewright("op", "replay", launch, status=1)
