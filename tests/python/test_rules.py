"""Each of the device's rules is found where it is broken, and only there."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from core_support import PRELUDE, build, rules_of
from faulty_950_kernels import FAULTS_950, LIBRARY_FAULTS, PRELUDE_950
from faulty_cube_kernels import CUBE_FAULTS, CUBE_PRELUDE
from faulty_kernels import CORRECT, CORRECT_TOGETHER, SETUP, VECTOR_FAULTS
from tilewright import _native

FAULTS = VECTOR_FAULTS + CUBE_FAULTS + LIBRARY_FAULTS + FAULTS_950
CHOICE = re.compile(r"<:(.*?)\|(.*?):>")


def function(body, declarations=""):
    return (
        f"{declarations}\nvoid run(G x, G y, G w, GlobalTensor<int> flags, int core) {{\n{body}\n}}"
    )


CASES = [
    (
        "950" if fault in FAULTS_950 else "910B",
        CHOICE.sub(
            side, function(f"{SETUP * (not fault.bare)}{{{fault.body}\n}}", fault.declarations)
        ),
    )
    for fault in FAULTS
    for side in (r"\1", r"\2")
] + [("910B", function(SETUP + body)) for body in (CORRECT | CORRECT_TOGETHER).values()]
each_fault = pytest.mark.parametrize(
    "index", range(len(FAULTS)), ids=[f"{fault.rule}-{fault.name}" for fault in FAULTS]
)


@functools.cache
def source_for(chip):
    own = {i: text for i, (wanted, text) in enumerate(CASES) if wanted == chip}
    return f"""{PRELUDE_950 if chip == "950" else CUBE_PRELUDE}
    using G = GlobalTensor<float>;
    {"".join(f"namespace case{i} {{ {text} }}" for i, text in own.items())}
    __global__ void run(float* x, float* y, int* flags, int which, float* w) {{
      G g[3]; g[0].SetGlobalBuffer(x); g[1].SetGlobalBuffer(y); g[2].SetGlobalBuffer(w);
      GlobalTensor<int> f; f.SetGlobalBuffer(flags);
      void (*chosen)(G, G, G, GlobalTensor<int>, int) = nullptr;
      switch (which) {{ {"".join(f"case {i}: chosen = case{i}::run; break;" for i in own)} }}
      chosen(g[0], g[1], g[2], f, GetBlockIdx());
    }}"""


def launch(which, **options):
    x = np.linspace(0.001, 1, 1000, dtype=np.float32)
    y, flags = np.zeros(1000, np.float32), np.zeros(1000, np.int32)
    chip = CASES[which][0]
    return build(source_for(chip), chip=chip).launch(x, y, flags, which, workspace=4000, **options)


def marked_line(which):
    whole = PRELUDE + source_for(CASES[which][0])
    return whole.count("\n", 0, whole.index("//!", whole.index(f"namespace case{which} "))) + 1


@each_fault
def test_a_fault_is_found_on_its_line(index):
    fault = FAULTS[index]
    report = launch(2 * index, **fault.launch)
    found = [(f.rule, f.level, f.line) for f in report.findings if f.rule not in fault.also]
    assert found == [(fault.rule, fault.level, marked_line(2 * index))], report


@each_fault
def test_its_twin_is_silent(index):
    fault = FAULTS[index]
    report = launch(2 * index + 1, **fault.launch | fault.corrected_launch)
    assert not report.findings, report


@each_fault
def test_unchecked_it_ends_and_warns_of_nothing(index):
    report = launch(2 * index, **FAULTS[index].launch | {"check": False})
    assert report.findings == report.errors
    cannot_go_on = {2, 4, 6, 7, 21, 23, 26, 45, 47, 48, 52, 59, 60, 64, 66, 67, 69, 72}
    cannot_go_on |= {80, 81, 83, 84, 93, 98, 105}
    assert {finding.rule for finding in report.findings} <= cannot_go_on


@pytest.mark.parametrize("name", CORRECT | CORRECT_TOGETHER)
def test_correct_code_is_silent(name):
    which = 2 * len(FAULTS) + list(CORRECT | CORRECT_TOGETHER).index(name)
    report = launch(which, blocks=2 if name in CORRECT_TOGETHER else 1)
    assert not report.findings, report


@pytest.mark.parametrize("blocks", [0, -1, 65536])
def test_block_counts_are_refused(blocks):
    report = launch(1, blocks=blocks)
    assert rules_of(report) == {(47, "error")}
    assert not report.cores


def test_rules_that_are_off_by_default():
    for index, fault in enumerate(FAULTS):
        if "enable" in fault.launch:
            assert not launch(2 * index).findings


def test_every_rule_has_a_fault_and_is_in_the_manual():
    rules = dict(enumerate(_native.rules()))
    del rules[0]
    assert {fault.rule for fault in FAULTS} == rules.keys()
    manual = (Path(__file__).parents[2] / "docs/ascendc-rules.md").read_text().replace("`", "")
    for number, (statement, _, fix) in rules.items():
        row = re.search(rf"^\| {number} \|.*", manual, re.MULTILINE)[0].lower()
        assert statement.lower() in row
        assert fix.lower() in row


def test_a_write_into_the_allocator_s_rounding_is_kept():
    kernel = build("""__global__ void run(float* y) {
        GlobalTensor<float> g; g.SetGlobalBuffer(y); g.SetValue(4, 7); g.SetValue(0, g.GetValue(4)); }""")
    memory = np.zeros(8, np.float32)
    assert rules_of(kernel.launch(memory[:4])) == {(6, "warning"), (7, "warning")}
    assert memory.tolist() == [7] + [0] * 7


def test_a_mixed_launch_has_a_cube_core_and_two_vector_cores_in_a_block():
    kernel = build("""__global__ void run(int* seen) {
        KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
        if ASCEND_IS_AIC seen[6 + GetBlockIdx()] = 100 * GetBlockNum();
        if ASCEND_IS_AIV seen[GetBlockIdx()] = 10 * GetTaskRation() + GetSubBlockIdx(); }""")
    kernel(seen := np.zeros(9, np.int32), blocks=3)
    assert seen.tolist() == [20, 21] * 3 + [300] * 3


@pytest.mark.parametrize("chip", ["310P", "910B"])
def test_a_call_that_one_chip_lacks(chip):
    body = "LocalTensor<int> t(TPosition::VECCALC, 0, 8); ShiftLeft(t, t, 1, 8);"
    errors = build(f"__global__ void run() {{ {body} }}", chip=chip).launch().errors
    assert [one.message for one in errors] == ["the 310P has no ShiftLeft"] * (chip == "310P")
