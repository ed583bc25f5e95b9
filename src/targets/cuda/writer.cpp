#include "targets/cuda/writer.h"

#include <algorithm>

#include "base/check.h"
#include "targets/common/source.h"
#include "targets/cuda/lines.h"

namespace tilewright::cuda {

namespace {

/// The most scratch that a library call needs inside a parallel loop, where each team has its own.
Index private_scratch_bytes(const Plan& plan) {
  Index most = 0;
  walk(plan.steps, [&](const Step& outer) {
    const auto* loop = std::get_if<Loop>(&outer.kind);
    if (loop == nullptr || !loop->parallel) return;
    walk(loop->body, [&](const Step& step) {
      if (const auto* invoke = std::get_if<Invoke>(&step.kind))
        most = max(most, LineSchedule(plan.library_calls[invoke->library_call]).scratch_bytes);
    });
  });
  return most;
}

class CudaWriter : Dialect {
 public:
  CudaWriter(const Plan& plan, std::span<const Schedule> schedules)
      : plan_(plan),
        schedules_(schedules),
        private_bytes_(plan.private_bytes + private_scratch_bytes(plan)) {}

  Source write(const CudaInterface& interface) {
    const ExplicitWrapping wrapping;
    out_.line("// The kernel '{}', as Tilewright compiles it for NVIDIA GPUs.",
              sanitise(plan_.name));
    write_includes(plan_, "cuda", out_);
    if (!plan_.library_calls.empty()) out_.line("#include <tilewright/prelude/cuda/long_lines.h>");
    out_.line("\nnamespace tilewright::prelude {\n");
    // Ask for a minimum of resident blocks. Otherwise the compiler uses more registers, and too few
    // blocks are resident to hide the latency of memory.
    const auto needs_registers = [](const Schedule& one) {
      return one.kind == Schedule::Kind::Product || one.steps * one.lanes > 16 ||
             !one.group().constant();
    };
    out_.line("extern \"C\" __global__ void __launch_bounds__(kBlockThreads, {})",
              std::ranges::any_of(schedules_, needs_registers) ? 2 : 3);
    out_.open("{}(const GridLaunch<{}, {}> launch) {", kEntryPoint,
              std::max(interface.arguments, 1), std::max(interface.symbols, 1));
    out_.line("const Team team = Team::of_grid(launch);");
    declare_symbols(plan_, interface.sizes, out_);
    declare_buffers(plan_, std::nullopt, "launch.workspace",
                    interface.aligned ? "aligned_cast" : "reinterpret_cast", out_);
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close();
    out_.line("\n}  // namespace tilewright::prelude");
    return {out_.str(), barriers_, plan_.shared_bytes + scratch_bytes_, private_bytes_};
  }

 private:
  [[nodiscard]] std::string team() const { return depth_ == 0 ? "team" : text("team{}", depth_); }

  void require_barrier() { barriers_ = std::max(barriers_, depth_ + 1); }

  void wait() {
    out_.line("{}.wait();", team());
    require_barrier();
  }

  /// Writes a barrier after a step that touches memory. A scalar read needs one too, or a fast
  /// thread could overwrite the element before a slow thread has read it.
  void after(const Step& step) override {
    const Overloaded touches_memory{
        [&](const ir::Read& read) { return plan_.writes(read.buffer); },
        [](const Loop& loop) { return loop.parallel; },
        [](const Window&) { return false; },
        [](const Branch&) { return false; },
        [](const auto&) { return true; },
    };
    if (&step != &plan_.steps.back() && std::visit(touches_memory, step.kind)) wait();
  }

  void write_nest(int index) override { write_nest_body(plan_, schedules_[index], team(), out_); }

  /// The call's scratch memory lies after the plan's own buffers in the workspace.
  void write_library_call(int index) override {
    const LineSchedule schedule(plan_.library_calls[index]);
    if (schedule.is_shared != 0) require_barrier();
    if (depth_ == 0) scratch_bytes_ = max(scratch_bytes_, schedule.scratch_bytes);
    const std::string scratch = depth_ == 0
                                    ? text("launch.workspace + {}", plan_.shared_bytes)
                                    : text("{}.workspace + {}", team(), plan_.private_bytes);
    write_lines(plan_, schedule, team(), scratch, text("int(launch.first_site) + {}", index), out_);
  }

  void write_window(const Window& window) override {
    const Storage& storage = plan_.buffers.at(window.buffer);
    std::vector<Axis> axes;
    std::vector<Index> position;
    Index present = 1;
    Index address = window.source.address;
    for (const auto& [extent, first, last, stride] : window.axes) {
      axes.push_back({{Symbol::Kind::Axis, count(axes)}, extent, extent});
      const Index& at = position.emplace_back(axes.back().position());
      present = min(present, less(first - 1, at) * less(at, last));
      address = address + at * stride;
    }
    write_window_choice(plan_, window, out_);
    out_.open("if (!{}_inside) {", storage.name);
    open_points(axes, team(), out_);
    out_.line("{}[{}] = {} ? {}[{}] : {}();", storage.name,
              dot(position, ir::row_major_strides(storage.shape)), present,
              pointer_name(plan_, window.source.buffer), address, info(storage.dtype).prelude_name);
    out_.close();
    wait();
    out_.close();
  }

  bool write_loop(const Loop& loop) override {
    if (!loop.parallel) return false;
    const std::string parent = team();
    ++depth_;
    out_.open("{");
    out_.line("const Team {} = {}.split({}, /*workspace_bytes=*/{});", team(), parent, loop.trips,
              private_bytes_);
    declare_buffers(plan_, loop.counter, team() + ".workspace", "aligned_cast", out_);
    out_.open("for (i64 {} = {}.first; {} < {}; {} += {}.step) {", loop.counter, team(),
              loop.counter, loop.trips, loop.counter, team());
    write_steps(plan_, loop.body, out_, *this);
    out_.close();
    out_.close();
    --depth_;
    return true;
  }

  const Plan& plan_;
  std::span<const Schedule> schedules_;
  Index private_bytes_;
  Index scratch_bytes_;  ///< For the library calls outside parallel loops.
  Writer out_;
  int depth_ = 0;  ///< How many parallel loops enclose the current step.
  int barriers_ = 0;
};

}  // namespace

Source write_source(const Plan& plan, std::span<const Schedule> schedules,
                    const CudaInterface& interface) {
  return CudaWriter(plan, schedules).write(interface);
}

}  // namespace tilewright::cuda
