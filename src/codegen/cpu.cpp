#include "codegen/cpu.h"

#include <algorithm>

#include "base/check.h"
#include "codegen/source.h"

namespace tilewright::codegen {

using namespace schedule;

namespace {

class CpuWriter : Dialect {
 public:
  CpuWriter(const Plan& plan, std::span<const CpuSchedule> schedules)
      : plan_(plan), schedules_(schedules) {}

  std::string write(int size_count) {
    out_.line("// The kernel '{}', as Tilewright compiles it for the CPU.", sanitise(plan_.name));
    write_includes(plan_, "cpu", out_);
    if (!plan_.windows().empty()) out_.line("#include <tilewright/prelude/cpu/window.h>");
    if (std::ranges::any_of(schedules_,
                            [](const CpuSchedule& one) { return one.staging.has_value(); }))
      out_.line("#include <tilewright/prelude/cpu/transpose.h>");
    out_.line("\nusing namespace tilewright::prelude;\n");
    out_.open("extern \"C\" [[gnu::visibility(\"default\")]] void {}(const Launch& launch) {",
              kEntryPoint);
    declare_symbols(plan_, size_count, out_);
    declare_buffers(plan_, std::nullopt, "launch.workspace", "reinterpret_cast", out_);
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close();
    return out_.str();
  }

 private:
  void write_nest(int index) override { write_cpu_nest(plan_, schedules_[index], out_); }
  void write_routine(int index) override { write_cpu_routine(plan_, index, out_); }
  void write_window(const Window& window) override { write_cpu_window(plan_, window, out_); }

  bool write_loop(const Loop& loop) override {
    if (!loop.parallel) return false;
    out_.open("parallel_loop(launch, {}, /*cycles=*/{}, [=](i64 first, i64 last) {", loop.trips,
              loop.trips * most_cycles(plan_, loop.body, schedules_));
    if (plan_.private_bytes != 0) out_.line("char* const workspace = launch.private_workspace();");
    declare_buffers(plan_, loop.counter, "workspace", "reinterpret_cast", out_);
    out_.open("for (i64 {} = first; {} < last; ++{}) {", loop.counter, loop.counter, loop.counter);
    write_steps(plan_, loop.body, out_, *this);
    out_.close();
    out_.close("});");
    return true;
  }

  const Plan& plan_;
  std::span<const CpuSchedule> schedules_;
  Writer out_;
};

}  // namespace

std::string cpu_source(const Plan& plan, std::span<const CpuSchedule> schedules, int size_count) {
  return CpuWriter(plan, schedules).write(size_count);
}

}  // namespace tilewright::codegen
