"""An operator repository: the tutorial's, built once, and what can be done with its tests."""

import json
import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from test_command import ROOT

EXAMPLE = ROOT / "examples/repository"
KERNEL = "ops/row_sum/op_kernel/row_sum.cpp"
PYTEST = "python -m pytest --tilewright tests"

pytestmark = pytest.mark.slow


def shell(folder, commands, status=0):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", commands],
        cwd=folder,
        env=os.environ | {"EXAMPLE": str(EXAMPLE), "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Follows the tutorial. Each line of its output must appear in what the commands print."""
    folder = tmp_path_factory.mktemp("my repository")
    page = (ROOT / "docs/repository-tutorial.md").read_text()
    for kind, block in re.findall(r"```(sh|text)\n(.*?)```", page, re.DOTALL):
        if kind == "sh":
            printed = shell(folder, block)
        else:
            assert all(line in printed for line in block.splitlines()), printed
    return folder


@pytest.fixture
def racing(repository):
    """The repository with its fault put back."""
    mended = (repository / KERNEL).read_text()
    (repository / KERNEL).write_text(mended.replace("    Order<HardEvent::MTE3_V>();\n", ""))
    yield repository
    (repository / KERNEL).write_text(mended)


def test_the_tutorial_ends_with_the_example(repository):
    sources = [one for one in EXAMPLE.glob("ops/**/*") if one.suffix in (".cpp", ".h", ".py")]
    assert len(sources) == 9
    for source in sources:
        # The example has been formatted, which moves spaces and sorts includes.
        both = source, repository / source.relative_to(EXAMPLE)
        ours, theirs = (sorted(map(str.strip, one.read_text().splitlines())) for one in both)
        assert ours == theirs


def test_a_baseline_accepts_known_findings_and_no_others(racing):
    with_baseline = f"{PYTEST} --tilewright-baseline=known.json"
    assert "cannot read the baseline" in shell(racing, with_baseline, status=4)
    assert "2 passed" in shell(racing, f"{with_baseline} --tilewright-accept")
    stored = json.loads((racing / "known.json").read_text())
    assert [(one["file"], one["rule"]) for one in stored["findings"]] == [(KERNEL, 32)]

    shell(racing, f"sed -i '1i // This moves every line.' {KERNEL}")
    assert "accepted by the baseline: 1" in shell(racing, with_baseline)
    shell(racing, f"sed -i '/Order<HardEvent::V_MTE3>/d' {KERNEL}")
    printed = shell(racing, f"{with_baseline} -n 1 --junitxml=results.xml", status=1)
    assert "errors: 1, warnings: 0, accepted by the baseline: 1" in printed
    failed = ET.parse(racing / "results.xml").find(".//testcase[failure]")
    assert failed.get("name") == "test_row_sum"
    assert "DataCopyPad on MTE3 reads" in failed.find(".//property").get("value")


def test_a_recording_shows_its_fault_to_op_check(racing):
    printed = shell(racing, "tilewright op check ops/row_sum --recorded launches", status=1)
    assert "FAILED: rule 32\n" in printed
    assert "domain" not in printed
    assert "rule 32" in shell(racing, re.search("repeat with: (.*)", printed)[1], status=1)


@pytest.mark.skipif(not shutil.which("gdb"), reason="there is no gdb")
def test_gdb_stops_in_the_kernel(repository):
    printed = shell(repository, "echo backtrace | tilewright op replay launches/RowSum-* --gdb")
    assert re.search(r"#0 +row_sum .* at row_sum.cpp:", printed.replace("\n    ", " ")), printed


def test_a_graph_replays_a_binding_on_new_contents(repository):
    (repository / "graph.py").write_text("""if True:
        import torch, my_ops
        x, graph = torch.ones(3, 8).npu(), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            y = my_ops.row_sum(x * 2) + 1
        for value in (2, 3):
            x.fill_(value)
            graph.replay()
            print(y.tolist())""")
    assert shell(repository, "tilewright run graph.py") == f"{[33.0] * 3}\n{[49.0] * 3}\n"


TWICE = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void twice(GM_ADDR x, int const count) {
  AscendC::GlobalTensor<float> all;
  all.SetGlobalBuffer((__gm__ float*)x);
  for (int i = 0; i < count; ++i) all.SetValue(i, FACTOR * all.GetValue(i));
}
"""


def test_an_extension_that_launches_its_own_kernel(tmp_path):
    (tmp_path / "direct.asc").write_text(
        TWICE
        + """
        #include <torch/library.h>
        #include "torch_npu/csrc/core/npu/NPUStream.h"
        TORCH_LIBRARY(direct, library) {
          library.def("twice", [](at::Tensor x, int64_t count) {
            twice<<<1, nullptr, c10_npu::getCurrentNPUStream()>>>((uint8_t*)x.data_ptr(), count);
          });
        }"""
    )
    (tmp_path / "test_direct.py").write_text("""if True:
        import torch
        torch.ops.load_library("direct.so")
        def test_inside():
            torch.ops.direct.twice(x := torch.ones(4).npu(), 3)
            assert x.tolist() == [2, 2, 2, 1]
        def test_outside():
            torch.ops.direct.twice(torch.ones(4).npu(), 200)""")
    shell(tmp_path, "tilewright extension direct.so direct.asc -DFACTOR=2")
    printed = shell(tmp_path, "pytest --tilewright", status=1)
    assert "1 failed, 1 passed" in printed
    assert "direct.asc:6: error: SetValue writes" in printed


def test_a_source_with_a_macro_above_its_includes_does_not_share_the_header(tmp_path):
    (tmp_path / "include/torch").mkdir(parents=True)
    (tmp_path / "include/torch/extension.h").write_text(
        "#pragma once\n#ifndef WIDTH\n#define WIDTH 1\n#endif\nconstexpr int kWidth = WIDTH;\n"
    )
    for name in "abcd":
        macro, width = ("#define WIDTH 2\n", 2) if name == "a" else ("", 1)
        (tmp_path / f"{name}.cpp").write_text(
            f"{macro}#include <torch/extension.h>\nstatic_assert(kWidth == {width});\n"
        )
    shell(tmp_path, "tilewright extension widths.so a.cpp b.cpp c.cpp d.cpp -I include")
    assert (tmp_path / "widths.so").exists()


def test_kernels_that_cmake_builds(tmp_path):
    (tmp_path / "twice.cpp").write_text(TWICE)
    (tmp_path / "main.cpp").write_text("""#include <cstdio>
        #include "acl/acl.h"
        #include "aclrtlaunch_twice.h"
        int main() {
          float values[] = {1, 2, 3};
          void* x;
          aclrtMalloc(&x, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
          aclrtMemcpy(x, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE);
          ACLRT_LAUNCH_KERNEL(twice)(1, nullptr, x, 2);
          aclrtMemcpy(values, sizeof values, x, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
          std::printf("%g %g %g", values[0], values[1], values[2]);
        }""")
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
        project(kernels CXX)
        set(SOC_VERSION Ascend910B1)
        include("${ASCEND_CANN_PACKAGE_PATH}/tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake")
        set(objects the_project_s_own.o)
        ascendc_library(kernels STATIC twice.cpp)
        ascendc_compile_definitions(kernels PRIVATE FACTOR=5)
        add_executable(main main.cpp)
        target_link_libraries(main PRIVATE kernels ascendcl)""")
    shell(tmp_path, 'cmake -G Ninja -B out -DASCEND_CANN_PACKAGE_PATH="$(tilewright toolkit-dir)"')
    shell(tmp_path, "cmake --build out")
    assert shell(tmp_path, "out/main") == "5 10 3"
