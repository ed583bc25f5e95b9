#include "targets/cpu/writer.h"

#include <algorithm>

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::cpu {

namespace {

bool has_plain_loop(const Steps& steps) {
  bool found = false;
  walk(steps, [&](const Step& step) {
    if (const auto* loop = std::get_if<Loop>(&step.kind)) found |= !loop->parallel;
  });
  return found;
}

class CpuWriter : Dialect {
 public:
  CpuWriter(const Plan& plan, std::span<const Schedule> schedules)
      : plan_(plan), schedules_(schedules) {}

  std::string write(int size_count) {
    out_.line("// The kernel '{}', as Tilewright compiles it for the CPU.", sanitise(plan_.name));
    write_includes(plan_, "cpu", out_);
    if (!plan_.windows().empty()) out_.line("#include <tilewright/prelude/cpu/window.h>");
    if (std::ranges::any_of(schedules_,
                            [](const Schedule& one) { return one.staging.has_value(); }))
      out_.line("#include <tilewright/prelude/cpu/transpose.h>");
    if (std::ranges::any_of(plan_.library_calls,
                            [&](const LibraryCall& one) { return sorts_in_vectors(plan_, one); }))
      out_.line("#include <tilewright/prelude/cpu/sort.h>");
    out_.line("\nusing namespace tilewright::prelude;\n");
    out_.open("extern \"C\" [[gnu::visibility(\"default\")]] void {}(const Launch& launch) {",
              kEntryPoint);
    declare_symbols(plan_, size_count, out_);
    declare_buffers(plan_, std::nullopt, "launch.workspace", "reinterpret_cast", out_);
    if (has_plain_loop(plan_.steps)) out_.line("Pace pace;");
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close();
    return out_.str();
  }

 private:
  void write_nest(int index) override {
    const Schedule& schedule = schedules_[index];
    if (schedule.lanes_for_short_rows == 0) return write_nest_body(plan_, schedule, out_);
    Schedule narrow = schedule;
    narrow.lanes = schedule.lanes_for_short_rows;
    out_.open("if ({} <= {}) {", schedule.lane_axis().extent, schedule.lanes - narrow.lanes);
    write_nest_body(plan_, narrow, out_);
    out_.reopen("} else {");
    write_nest_body(plan_, schedule, out_);
    out_.close();
  }
  void write_library_call(int index) override { write_library_call_body(plan_, index, out_); }
  void write_window(const Window& window) override { write_window_body(plan_, window, out_); }

  void start_iteration(const Loop& loop) override {
    out_.line("if (pace.should_stop(launch, /*cycles=*/{})) return;", own_cycles(loop.body));
  }

  /// The work of one iteration, less that of its inner loops, which count their own.
  [[nodiscard]] Index own_cycles(const Steps& steps) const {
    Index total = 1;
    for (const Step& step : steps) {
      if (const auto* branch = std::get_if<Branch>(&step.kind)) {
        total = total + own_cycles(branch->then) + own_cycles(branch->otherwise);
      } else if (const auto* loop = std::get_if<Loop>(&step.kind);
                 loop == nullptr || loop->parallel) {
        total = total + most_cycles(plan_, {step}, schedules_);
      }
    }
    return total;
  }

  bool write_loop(const Loop& loop) override {
    if (!loop.parallel) return false;
    out_.open("parallel_loop(launch, {}, /*cycles=*/{}, [=](i64 first, i64 last) {", loop.trips,
              loop.trips * most_cycles(plan_, loop.body, schedules_));
    if (plan_.private_bytes != 0) out_.line("char* const workspace = launch.private_workspace();");
    declare_buffers(plan_, loop.counter, "workspace", "reinterpret_cast", out_);
    out_.line("Pace pace;");
    out_.open("for (i64 {} = first; {} < last; ++{}) {", loop.counter, loop.counter, loop.counter);
    start_iteration(loop);
    write_steps(plan_, loop.body, out_, *this);
    out_.close();
    out_.close("});");
    return true;
  }

  const Plan& plan_;
  std::span<const Schedule> schedules_;
  Writer out_;
};

}  // namespace

std::string write_source(const Plan& plan, std::span<const Schedule> schedules, int size_count) {
  return CpuWriter(plan, schedules).write(size_count);
}

}  // namespace tilewright::cpu
