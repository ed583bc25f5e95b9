"""`tilewright cc`, and the programs that it builds."""

import json
import shutil

import pytest

from test_command import BIN, ROOT, run, tilewright

COMPILERS = [name for name in ["g++", "clang++"] if shutil.which(name)]
EXAMPLES = ROOT / "examples/ascendc"

KERNEL = """\
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"
#include "lib/matmul_intf.h"
#include "adv_api/math/sin.h"
#include "ascendc/host_api/tiling/template_argument.h"
#include "register/tilingdata_base.h"
#include <cassert>
#include <cmath>
#include <algorithm>
using namespace AscendC;
using namespace matmul;
constexpr int BLOCK_SIZE = 32; constexpr float EPS = 1e-6; constexpr half kOne = 1.0;
inline uint32_t AlignUp(uint32_t a, uint32_t b) { return a + b; }
ASCENDC_TPL_ARGS_DECL(Op, ASCENDC_TPL_BOOL_DECL(flag, 0, 1));
namespace optiling {
BEGIN_TILING_DATA_DEF(Sizes) TILING_DATA_FIELD_DEF(uint8_t, a); TILING_DATA_FIELD_DEF_ARR(int64_t, 2, b);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Op, Sizes)
}
static_assert(sizeof(optiling::Sizes) == 24 && std::is_trivially_copyable_v<half> && DT_BF16 == 27);
static_assert(kOne + kOne == 2 && kOne * 0.5F < kOne && (true ? kOne : -kOne * kOne) == 1 && Ceil(7, 2) == 4);
static_assert(max(kOne, 2.5F) == 2.5 && min(1, 2U) == 1 && GetSFFValue<1>(8) == 3 && TypeFromId<1>::type(2) == 2);
namespace ns {
template <typename T, int N> __global__ __aicore__ void pow(const GM_ADDR in, T* out, GM_ADDR workspace) {
  assert(workspace == nullptr, "%d", 1);
#pragma unroll
  for (int block_idx = 0; block_idx < 1; ++block_idx) out[GetBlockIdx()] = N * *in + AlignUp(1, 2);
}
}
extern "C" {
__global__ __aicore__ void floor(GM_ADDR out, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA(sizes, tiling);
  GET_TILING_DATA_MEMBER(optiling::Sizes, b, b, tiling);
  if ASCEND_IS_AIV { out[GetBlockIdx()] = floor(2.5) + sizes.a + b[1] + TILING_KEY_VAR + GetSubBlockIdx(); }
  half h = 2; volatile half* v = &h; *v = h; half g = *v; float f = *v; static_assert(sizeof(sqrt(f + g)) == 4);
  size_t n = 8; DataCopyParams p{1, n * sizeof(half), 0, 0}; (void)p;
}
}
"""
MAIN = """\
#include "kernel.h"
#include "acl/acl.h"
#include "tikicpulib.h"
#include <iostream>
int main() {
  aclrtStream stream; aclInit(nullptr); aclrtSetDevice(0); aclrtCreateStream(&stream);
  uint8_t five = 5, *in; float host[3], *out; int launches = 0;
  aclrtMalloc((void**)&in, 1, ACL_MEM_MALLOC_HUGE_FIRST); aclrtMalloc((void**)&out, 12, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(in, 1, &five, 1, ACL_MEMCPY_HOST_TO_DEVICE);
  if (in == nullptr) return 3; else ::ns::pow<float, 2>
      <<<6 >> 1, nullptr, stream>>>(in, out + launches++, NULL);
  aclrtSynchronizeStream(stream);
  aclrtMemcpy(host, 12, out, 12, ACL_MEMCPY_DEVICE_TO_HOST);
  std::cout << "<<<" << host[2] << R"(>>>()" << launches << ' ' << __LINE__ << ' ' << kOne << ' ' << floor(1.5) << '\\n';
  std::cout << aclrtMemcpy(host, 99, out, 16, ACL_MEMCPY_DEVICE_TO_HOST) << ' ' << aclFloatToFloat16(1) << '\\n';

  auto* bytes = (uint8_t*)AscendC::GmAlloc(4); auto* tiling = (optiling::Sizes*)GmAlloc(24);
  tiling->set_a(10); tiling->b[1] = 20;
  ICPU_SET_TILING_KEY(100); AscendC::SetKernelMode(KernelMode::MIX_MODE);
  ICPU_RUN_KF(floor, 2, bytes, (uint8_t*)tiling);
  printf("%d %d %lu\\n", bytes[2], bytes[3], sizeof(half));
  GmFree(bytes);
}
"""
RACE = """\
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void race(GM_ADDR data) {
  TPipe pipe; TBuf<> buffer; pipe.InitBuffer(buffer, 200 * 1024);
  GlobalTensor<float> x; x.SetGlobalBuffer((float*)data);
  Duplicate(buffer.Get<float>(), __NPU_ARCH__, 8);
  DataCopy(x, buffer.Get<float>(), 8);
}
"""
RACE_MAIN = """\
#include "tikicpulib.h"
extern "C" __global__ __aicore__ void race(GM_ADDR data);
int main(int count, char**) {
  auto* data = (uint8_t*)GmAlloc(32);
  for (int i = 0; i < 3; ++i) ICPU_RUN_KF(race, 1, data);
  std::printf("got %g\\n", *(float*)data);
  return count == 1 ? 0 : 7;
}
"""


@pytest.mark.parametrize("compiler", COMPILERS)
def test_what_trips_a_host_compiler(tmp_path, compiler):
    (tmp_path / "kernel.h").write_text(KERNEL)
    (tmp_path / "a main.asc").write_text(MAIN)
    flags = ["-std=c++17", "-Wall", "-Wno-unused", "-Werror", "-MMD"]
    tilewright(
        "cc", *flags, tmp_path / "a main.asc", "-o", tmp_path / "main", TILEWRIGHT_CXX=compiler
    )
    lines = run(tmp_path / "main", TILEWRIGHT_LOG="off").splitlines()
    assert lines == ["<<<13>>>(1 14 1 1", "100000 15360", "132 133 2"]
    assert "kernel.h" in (tmp_path / "main.d").read_text()


@pytest.fixture(scope="module")
def racing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("race")
    (folder / "race.cpp").write_text(RACE)
    (folder / "main.cpp").write_text(RACE_MAIN)
    for name in ["race", "main"]:
        tilewright(
            "cc", "-g", "--chip", "950", "-c", folder / f"{name}.cpp", f"-o{folder}/{name}.o"
        )
    tilewright("cc", folder / "race.o", folder / "main.o", "-o", folder / "race")
    return folder / "race"


def test_an_error_is_printed_once_and_fails_the_program(racing, tmp_path):
    files = {
        "TILEWRIGHT_JSON": str(tmp_path / "f.json"),
        "TILEWRIGHT_REPORT": str(tmp_path / "r{}.html"),
    }
    output = run(racing, status=1, **files)
    assert "got 3510" in output
    assert output.count("race.cpp:7: error: DataCopy on MTE3 reads") == 1
    assert "race.cpp:6: note: the earlier write is here" in output
    [finding] = json.loads((tmp_path / "f.json").read_text())
    assert (finding["rule"], finding["times"]) == (32, 3)
    assert "rule 32" in (tmp_path / "r3.html").read_text()
    run(racing, "own status", status=7)


def test_the_docs_quote_a_real_finding(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    tilewright("cc", "twice.cpp", "-o", tmp_path / "twice")
    lines = run(tmp_path / "twice", status=1).splitlines()
    assert "\n".join(lines[:2]) in (ROOT / "README.md").read_text()
    assert "\n".join(lines[:-1]) in (ROOT / "docs/ascendc.md").read_text()


def test_settings_at_run_time(racing):
    assert run(racing, TILEWRIGHT_CHECK="off") == "got 3510\n"
    assert run(racing, TILEWRIGHT_SUPPRESS="32:race.cpp:7") == "got 3510\n"
    assert "TILEWRIGHT_CHECK: checking is" in run(racing, status=2, TILEWRIGHT_CHECK="no")


def test_unchecked_only_what_cannot_run_is_reported(racing, tmp_path):
    sources = [racing.with_name("race.cpp"), racing.with_name("main.cpp")]
    tilewright("cc", "--no-check", *sources, "-o", tmp_path / "race")
    output = run(tmp_path / "race", status=1)
    assert "[rule 4]" in output
    assert "[rule 32]" not in output


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_stops_in_a_kernel(racing):
    commands = ["break race.cpp:7", "run", "backtrace 1", "print *(float*)tilewright_local(0)@2"]
    output = run("gdb", "-batch", *(f"-ex={command}" for command in commands), racing)
    if "ptrace" in output:
        pytest.skip("this machine does not let a debugger run")
    assert "#0  race (data=" in output
    assert "$1 = {3510, 3510}" in output


def test_what_only_the_950_has_is_refused_elsewhere(tmp_path):
    (tmp_path / "k.cpp").write_text("""#include "kernel_operator.h"
        using namespace AscendC;
        __simt_vf__ void threads() {}
        void registers() { MicroAPI::RegTensor<float> r; }""")
    output = tilewright("cc", "-fsyntax-only", tmp_path / "k.cpp", status=1)
    for what in ["SIMT code", "register-level code"]:
        assert f"{what} needs the chip 950" in output


def test_bad_arguments():
    assert "there is no chip 'Z80'" in tilewright("cc", "--chip", "Z80", "x.cpp", status=1)
    assert "missing.cpp" in tilewright("cc", "missing.cpp", status=1)


def test_the_cmake_target(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.24)
        project(user CXX)
        find_package(tilewright REQUIRED)
        add_executable(add "{EXAMPLES}/add_main.cpp")
        target_link_libraries(add PRIVATE tilewright::ascendc)""")
    found = f"-Dtilewright_DIR={tilewright('cmake-dir').strip()}"
    run(BIN / "cmake", "-S", tmp_path, "-B", tmp_path / "build", found)
    run(BIN / "cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/add") == "0 of 100003 sums are wrong\n"
