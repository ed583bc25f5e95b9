#include "targets/cuda/writer.h"

#include <algorithm>

#include "base/check.h"
#include "targets/common/source.h"

namespace tilewright::cuda {

namespace {

class CudaWriter : Dialect {
 public:
  CudaWriter(const Plan& plan, std::span<const Schedule> schedules)
      : plan_(plan), schedules_(schedules) {}

  Source write(const CudaInterface& interface) {
    out_.line("// The kernel '{}', as Tilewright compiles it for NVIDIA GPUs.",
              sanitise(plan_.name));
    write_includes(plan_, "cuda", out_);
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
    return {out_.str(), barriers_};
  }

 private:
  [[nodiscard]] std::string team() const { return depth_ == 0 ? "team" : text("team{}", depth_); }

  void wait() {
    out_.line("{}.wait();", team());
    barriers_ = std::max(barriers_, depth_ + 1);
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

  /// Opens a loop in which each thread takes points of a box.
  void open_points(const std::vector<Axis>& axes) {
    std::vector<Index> counts;
    for (const Axis& axis : axes) counts.push_back(axis.extent);
    out_.open("for (i64 task = {}.thread(); task < {}; task += {}.threads()) {", team(),
              product(counts), team());
    for (size_t i = 0; i < axes.size(); ++i)
      out_.line("const i64 {} = {};", axes[i].symbol, digit_of("task", counts, i));
  }

  void write_library_call(int index) override {
    const LibraryCall library_call = with_short_lines(plan_.library_calls[index]);
    open_points(library_call.outer);
    out_.line("{}", call_of(plan_, library_call, text("int(launch.first_site) + {}", index)));
    out_.close();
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
    open_points(axes);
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
              plan_.private_bytes);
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
