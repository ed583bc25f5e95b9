#include "targets/cpu/writer.h"

#include <algorithm>

#include "base/check.h"
#include "targets/common/source.h"
#include "targets/cpu/functions.h"

namespace tilewright::cpu {

namespace {

bool has_plain_loop(const Steps& steps) {
  bool found = false;
  walk(steps, [&](const Step& step) {
    if (const auto* loop = std::get_if<Loop>(&step.kind)) found |= !loop->parallel;
  });
  return found;
}

/// A plan is *long* if it has this many nests, library calls and loops, not counting those inside
/// loops. Each of them then becomes a function. See functions.h.
constexpr int kFewestFunctions = 8;

/// Visits the steps that are in no loop.
void walk_outside_loops(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* branch = std::get_if<Branch>(&step.kind)) {
      walk_outside_loops(branch->then, visit);
      walk_outside_loops(branch->otherwise, visit);
    }
  }
}

bool is_long(const Plan& plan) {
  int functions = 0;
  walk_outside_loops(plan.steps, [&](const Step& step) {
    const bool is_function = std::holds_alternative<Run>(step.kind) ||
                             std::holds_alternative<Invoke>(step.kind) ||
                             std::holds_alternative<Loop>(step.kind);
    if (is_function) ++functions;
  });
  return functions >= kFewestFunctions;
}

/// Takes out of a nest's addresses the least constant offset into each buffer, and returns those.
/// Nests that read different slices of one tensor, such as stacked weights, then have the same
/// text.
std::map<ir::BufferId, std::int64_t> take_offsets(Nest& nest) {
  std::vector<std::pair<ir::BufferId, Index*>> accesses;
  for (Output& output : nest.outputs) accesses.emplace_back(output.buffer, &output.address);
  for (Expr& expr : nest.exprs) {
    if (expr.op == ir::Op::Load) accesses.emplace_back(expr.buffer(), &expr.address);
  }
  for (Product& product : nest.products) {
    for (Access* access : {&product.left.access, &product.right.access})
      accesses.emplace_back(access->buffer, &access->address);
  }
  std::map<ir::BufferId, std::int64_t> offsets;
  for (const auto& [buffer, address] : accesses) {
    const std::int64_t own = std::max<std::int64_t>(Polynomial::offset_of(*address), 0);
    std::int64_t& least = offsets.try_emplace(buffer, own).first->second;
    least = std::min(least, own);
  }
  for (const auto& [buffer, address] : accesses) *address = *address - offsets.at(buffer);
  return offsets;
}

class CpuWriter : Dialect {
 public:
  CpuWriter(const Plan& plan, std::span<const Schedule> schedules)
      : plan_(plan), schedules_(schedules), is_long_(is_long(plan)) {}

  toolchain::Source write(int size_count) {
    out_.line("// The kernel '{}', as Tilewright compiles it for the CPU.", sanitise(plan_.name));
    write_includes(plan_, "cpu", out_, is_long_);
    if (!plan_.windows().empty()) out_.line("#include <tilewright/prelude/cpu/window.h>");
    if (std::ranges::any_of(schedules_,
                            [](const Schedule& one) { return one.staging.has_value(); }))
      out_.line("#include <tilewright/prelude/cpu/transpose.h>");
    if (std::ranges::any_of(plan_.library_calls,
                            [&](const LibraryCall& one) { return sorts_in_vectors(plan_, one); }))
      out_.line("#include <tilewright/prelude/cpu/sort.h>");
    out_.line("\nusing namespace tilewright::prelude;\n");
    if (is_long_) return write_as_functions(size_count);
    open_entry_point(size_count);
    declare_buffers(plan_, std::nullopt, "launch.workspace", "reinterpret_cast", out_);
    if (has_plain_loop(plan_.steps)) out_.line("Pace pace;");
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close();
    return {out_.str()};
  }

 private:
  void open_entry_point(int size_count) {
    out_.open("extern \"C\" [[gnu::visibility(\"default\")]] void {}(const Launch& launch) {",
              kEntryPoint);
    declare_symbols(plan_, size_count, out_);
  }

  toolchain::Source write_as_functions(int size_count) {
    const std::string preamble = std::exchange(out_, {}).str();
    open_entry_point(size_count);
    share_symbols(size_count);
    share_buffers();
    out_.open("with_team(launch, /*cycles=*/{}, [&] {",
              most_cycles(plan_, plan_.steps, schedules_));
    makes_functions_ = true;
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close("});");
    out_.close();
    toolchain::Source source{preamble, functions_.definitions()};
    source.pieces.push_back(join(functions_.declarations(), "\n") + "\n\n" + out_.str());
    return source;
  }

  void share_symbols(int size_count) {
    std::set<Symbol> symbols;
    for (int id = 0; id < size_count; ++id) symbols.insert({Symbol::Kind::Size, id});
    for (int id = 0; id < count(plan_.layout.strides); ++id) {
      for (const Index& stride : plan_.layout.strides[id]) symbols.merge(symbols_in(stride));
    }
    walk_outside_loops(plan_.steps, [&](const Step& step) {
      if (const auto* read = std::get_if<ir::Read>(&step.kind)) symbols.insert(read->symbol);
      if (const auto* window = std::get_if<Window>(&step.kind)) {
        for (const Index& stride : plan_.buffers.at(window->buffer).strides)
          symbols.merge(symbols_in(stride));
      }
    });
    for (const Symbol symbol : symbols) functions_.share_integer(to_text(symbol), to_text(symbol));
  }

  /// A model has hundreds of buffers, and a variable for each would be slow to compile. So the
  /// entry point declares only those that it uses itself, and the places in the workspace.
  void share_buffers() {
    std::set<ir::BufferId> own;
    walk_outside_loops(plan_.steps, [&](const Step& step) {
      if (const auto* read = std::get_if<ir::Read>(&step.kind)) own.insert(read->buffer);
      if (const auto* window = std::get_if<Window>(&step.kind))
        own.insert({window->buffer, window->source.buffer});
    });
    const std::set<ir::BufferId> windows = plan_.windows();
    std::map<std::string, size_t> places;
    for (const auto& [id, storage] : plan_.buffers) {
      if (storage.private_to) continue;
      const std::string name = pointer_name(plan_, id);
      const std::string variable = name + (windows.contains(id) ? "_copy" : "");
      const std::string_view element = info(storage.dtype).prelude_name;
      std::string memory = memory_of(plan_, storage.base.value_or(id), "launch.workspace");
      if (storage.workspace_offset) {
        const auto [place, is_new] = places.try_emplace(memory, places.size());
        if (is_new) out_.line("char* const place{} = {};", place->second, memory);
        memory = text("place{}", place->second);
      }
      functions_.share_pointer(variable, element, memory);
      if (!own.contains(id)) continue;
      out_.line("auto* const {} = reinterpret_cast<{}*>({});", variable, element, memory);
      if (windows.contains(id)) functions_.share_pointer(name, element, name);
    }
  }

  /// Makes a function of what `write_body` writes, and writes a call of that in the entry point.
  void write_as_call(const std::function<void()>& write_body,
                     const Functions::Offsets& offsets = {}) {
    Writer caller = std::exchange(out_, Writer(/*depth=*/1));
    makes_functions_ = false;
    write_body();
    makes_functions_ = true;
    caller.line("{}", functions_.call_of(out_.str(), offsets));
    out_ = std::move(caller);
  }

  void write_nest(int index) override {
    if (!makes_functions_) return write_versions_of(schedules_[index]);
    Schedule schedule = schedules_[index];
    Functions::Offsets offsets;
    for (const auto& [buffer, elements] : take_offsets(schedule.nest))
      offsets[pointer_name(plan_, buffer)] = elements;
    write_as_call([&] { write_versions_of(schedule); }, offsets);
  }

  /// Writes the nest. If it has a narrower version for short rows, a branch chooses between them.
  void write_versions_of(const Schedule& schedule) {
    if (schedule.lanes_for_short_rows == 0) return write_nest_body(plan_, schedule, out_);
    Schedule narrow = schedule;
    narrow.lanes = schedule.lanes_for_short_rows;
    out_.open("if ({} <= {}) {", schedule.lane_axis().extent, schedule.lanes - narrow.lanes);
    write_nest_body(plan_, narrow, out_);
    out_.reopen("} else {");
    write_nest_body(plan_, schedule, out_);
    out_.close();
  }
  void write_library_call(int index) override {
    if (makes_functions_) return write_as_call([&] { write_library_call(index); });
    // Each library call reports faults under its own number. In a long plan that is passed as a
    // parameter, since a literal would stop calls that are otherwise equal from sharing a function.
    const std::string site = text(is_long_ ? "site{}" : "{}", index);
    if (is_long_) functions_.share_integer(site, to_text(index));
    write_library_call_body(plan_, plan_.library_calls[index],
                            is_long_ ? text("int({})", site) : site, out_);
  }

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
    if (makes_functions_) {
      write_as_call([&] {
        if (has_plain_loop({{loop}})) out_.line("Pace pace;");
        write_steps(plan_, {{loop}}, out_, *this);
      });
      return true;
    }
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
  bool is_long_;
  bool makes_functions_ = false;  ///< True while the entry point of a long plan is being written.
  Functions functions_;
  Writer out_;
};

}  // namespace

toolchain::Source write_source(const Plan& plan, std::span<const Schedule> schedules,
                               int size_count) {
  return CpuWriter(plan, schedules).write(size_count);
}

}  // namespace tilewright::cpu
