// Writes the kernel around the tile loops: its entry, its buffers, and the barriers between its
// steps.
#include <algorithm>

#include "base/check.h"
#include "targets/ascendc/writer.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;
using targets::pointer_name;

class KernelWriter : targets::Dialect {
 public:
  KernelWriter(const Schedule& schedule, const Interface& interface)
      : schedule_(schedule), plan_(schedule.plan), interface_(interface) {
    for (const Step& step : plan_.steps) everything_.add(schedule_, step);
    walk(plan_.steps, [&](const Step& step) {
      if (const auto* window = std::get_if<Window>(&step.kind))
        sources_[window->buffer] = window->source.buffer;
    });
  }

  std::string write_body() {
    std::vector<std::string> parameters;
    for (const std::string& name : interface_.names)
      parameters.push_back(text("GM_ADDR {}_, ", name));
    out_.open("__aicore__ inline void Run({}GM_ADDR workspace, const {}TilingData& tiling) {",
              join(parameters, ""), interface_.type);
    for (const Symbol field : interface_.fields)
      out_.line("[[maybe_unused]] const i64 {} = tiling.{};", field, field);
    if (schedule_.is_mixed()) {
      out_.line(
          "// Neighbouring numbers go to different groups, so that a few tiles use many cube "
          "cores.");
      out_.line(
          "const i64 core = GetBlockIdx() / GetTaskRation() + GetSubBlockIdx() * GetBlockNum();");
    } else {
      out_.line("const i64 core = GetBlockIdx();");
    }
    out_.line("const i64 cores = {}GetBlockNum();", schedule_.is_mixed() ? "2 * " : "");
    declare_pointers();
    declare_buffers();
    for (const Step& step : plan_.steps) {
      out_.line("");
      // Wait before the whole loop or branch. A barrier inside it would run on every iteration, or
      // might not run at all.
      if (std::holds_alternative<Loop>(step.kind) || std::holds_alternative<Branch>(step.kind))
        before_nested(step);
      write_steps(plan_, {step}, out_, *this);
      is_nested_ = false;
      earlier_.add(schedule_, step);
    }
    out_.close();
    return out_.str();
  }

  bool calls_sync_all = false;  ///< Whether the kernel calls SyncAll.

 private:
  void declare_pointers() {
    std::set<Symbol> own_loops;
    walk(plan_.steps, [&](const Step& step) {
      const auto* const loop = std::get_if<Loop>(&step.kind);
      if (loop == nullptr || !schedule_.shared_loops.contains(loop->counter)) return;
      walk({step}, [&](const Step& inner) {
        if (const auto* one = std::get_if<Loop>(&inner.kind)) own_loops.insert(one->counter);
      });
    });
    for (const auto& [index, tiles] : schedule_.products.of_nest) own_loops.insert(tiles.turn);
    for (const auto& [id, storage] : plan_.buffers) {
      std::string memory = id < count(interface_.names) ? interface_.names[id] + "_"
                           : storage.base               ? pointer_name(plan_, *storage.base)
                                                        : "";
      if (storage.workspace_offset) {
        memory = text("workspace + {}",
                      *storage.workspace_offset + (storage.private_to ? plan_.shared_bytes : 0));
        if (storage.private_to && own_loops.contains(*storage.private_to))
          memory += text(" + core * ({})", plan_.private_bytes);
      }
      out_.line("auto* const {}{} = reinterpret_cast<__gm__ {}*>({});  // [{}]",
                pointer_name(plan_, id), sources_.contains(id) ? "_copy" : "",
                type_name(storage.dtype), memory, join(storage.shape));
    }
  }

  void register_matmuls() {
    std::string arguments;
    for (int i = 0; const MatmulObject& object : schedule_.products.objects) {
      out_.line("Multiplier<{}, {}, /*transposesA=*/{}, /*transposesB=*/{}> cube{};",
                type_name(object.dtype), type_name(object.sums),
                targets::literal(object.transposes_left), targets::literal(object.transposes_right),
                i);
      out_.line("TCubeTiling cube{}_tiling = CubeTilingFor<{}>({}, {});", i,
                type_name(object.dtype), kProductRows, kProductColumns);
      arguments += text(", cube{}, &cube{}_tiling", i, i);
      ++i;
    }
    out_.line("// From here on the cube core only serves the requests of its two vector cores.");
    out_.line("REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(){});", arguments);
  }

  void declare_buffers() {
    const auto& [loaded, scratch, stored] = schedule_.area_bytes;
    out_.line("");
    out_.line("TPipe pipe;");
    if (schedule_.is_mixed()) register_matmuls();
    for (const auto& [name, position, tensor, bytes] :
         {std::tuple("loads", "VECIN", "loaded", loaded),
          std::tuple("stores", "VECOUT", "stored", stored)}) {
      if (bytes == 0) continue;
      out_.line("TQue<TPosition::{}, 1> {};", position, name);
      out_.line("pipe.InitBuffer({}, {}, {});", name, schedule_.buffers, bytes);
      out_.line("LocalTensor<uint8_t> {};", tensor);
    }
    if (scratch == 0) return;
    out_.line("TBuf<TPosition::VECCALC> scratch_buffer;");
    out_.line("pipe.InitBuffer(scratch_buffer, {});", scratch);
    out_.line("const LocalTensor<uint8_t> scratch = scratch_buffer.Get<uint8_t>();");
  }

  /// Whether two buffers may share memory. Temporaries may share the workspace, and a window may
  /// point into its source.
  [[nodiscard]] bool may_overlap(ir::BufferId a, ir::BufferId b) const {
    if (sources_.contains(a) && may_overlap(sources_.at(a), b)) return true;
    if (sources_.contains(b) && may_overlap(a, sources_.at(b))) return true;
    const auto is_temporary = [&](ir::BufferId id) {
      return plan_.buffers.at(id).base.value_or(id) >= count(interface_.names);
    };
    return plan_.layout.may_alias(a, b) || (is_temporary(a) && is_temporary(b));
  }
  [[nodiscard]] bool may_overlap(const std::set<ir::BufferId>& some,
                                 const std::set<ir::BufferId>& others) const {
    return std::ranges::any_of(some, [&](ir::BufferId a) {
      return std::ranges::any_of(others, [&](ir::BufferId b) { return may_overlap(a, b); });
    });
  }

  /// Writes a barrier if the accesses in `next` conflict with any made since the last barrier.
  void write_barrier_before(const Accesses& next) {
    if (!may_overlap(next.written, earlier_.written) && !may_overlap(next.written, earlier_.read) &&
        !may_overlap(next.read, earlier_.written))
      return;
    const bool is_alone = is_own_iteration_ || (schedule_.blocks == 1 && !schedule_.is_mixed());
    out_.line(is_alone ? "FinishCopies();" : "SyncAll();");
    calls_sync_all |= !is_alone;
    if (!is_nested_) earlier_ = {};
  }

  void before_nested(const Step& step) {
    Accesses inside;
    inside.add(schedule_, step);
    write_barrier_before(inside);
    is_nested_ = true;
  }

  void write_nest(int index) override {
    Accesses own;
    own.add(plan_.nests[index]);
    write_barrier_before(own);
    if (schedule_.indexing.contains(index) && may_overlap(own.read, everything_.written))
      out_.line("DropCachedScalars({});", pointer_name(plan_, *own.read.begin()));
    write_tiles(schedule_, index, out_);
    earlier_.add(plan_.nests[index]);
  }

  void before_read(const ir::Read& read) override {
    write_barrier_before({{read.buffer}, {}});
    if (may_overlap({read.buffer}, everything_.written))
      out_.line("DropCachedScalars({});", pointer_name(plan_, read.buffer));
    earlier_.read.insert(read.buffer);
  }

  void write_window(const Window& window) override {
    const std::string& name = plan_.buffers.at(window.buffer).name;
    targets::write_window_choice(plan_, window, out_);
    const bool was_nested = std::exchange(is_nested_, true);
    out_.open("if (!{}_inside) {", name);
    for (const int nest : schedule_.window_nests.at(window.buffer)) write_nest(nest);
    out_.close();
    is_nested_ = was_nested;
  }

  bool write_loop(const Loop& loop) override {
    const bool is_shared = schedule_.shared_loops.contains(loop.counter);
    Accesses body;
    for (const Step& step : loop.body) body.add(schedule_, step);
    if (is_shared) write_barrier_before(body);
    // The body's accesses count as earlier ones, since each iteration follows another. Iterations
    // of a parallel loop can conflict only in temporaries.
    for (const auto member : {&Accesses::read, &Accesses::written}) {
      for (const ir::BufferId buffer : body.*member) {
        if (!loop.parallel || buffer >= count(interface_.names)) (earlier_.*member).insert(buffer);
      }
    }
    if (!is_shared) return false;
    out_.open("for (i64 {} = core; {} < {}; {} += cores) {", loop.counter, loop.counter, loop.trips,
              loop.counter);
    out_.line("constexpr i64 core = 0;  // Each iteration has one core to itself.");
    out_.line("constexpr i64 cores = 1;");
    is_own_iteration_ = true;
    write_steps(plan_, loop.body, out_, *this);
    is_own_iteration_ = false;
    out_.close();
    return true;
  }

  void write_library_call(int /*index*/) override {
    internal_error("a library call did not become a nest");
  }

  const Schedule& schedule_;
  const Plan& plan_;
  const Interface& interface_;
  std::map<ir::BufferId, ir::BufferId> sources_;  ///< The buffer that each window views.
  Accesses everything_;
  Accesses earlier_;  ///< The accesses since the last barrier that is certain to have run.
  bool is_nested_ = false;
  bool is_own_iteration_ = false;
  Writer out_;
};

}  // namespace

bool calls_sync_all(const Schedule& schedule, const Interface& interface) {
  KernelWriter writer(schedule, interface);
  writer.write_body();
  return writer.calls_sync_all;
}

std::string kernel_source(const Schedule& schedule, const Interface& interface,
                          const std::string& tiling) {
  KernelWriter writer(schedule, interface);
  const std::string body = writer.write_body();
  std::vector<std::string> parameters;
  for (const ir::BufferId id : interface.inputs)
    parameters.push_back(text("GM_ADDR {}_, ", interface.names[id]));
  for (const ir::BufferId id : interface.outputs) {
    parameters.push_back(text(
        std::ranges::count(interface.inputs, id) != 0 ? "GM_ADDR /*{}, again*/, " : "GM_ADDR {}_, ",
        interface.names[id]));
  }
  Writer out;
  out.line("// The kernel '{}', as Tilewright compiles it for the Ascend {}.",
           targets::sanitise(schedule.plan.name), schedule.chip.name);
  out.line(
      "#include \"kernel_operator.h\"\n{}\n{}\nnamespace tw {\n\nusing namespace "
      "AscendC;\n\n{}{}\n} "
      " // namespace tw\n",
      schedule.is_mixed() ? "#include \"lib/matmul_intf.h\"\n" : "", tiling, support_for(body),
      body);
  out.open("extern \"C\" __global__ __aicore__ void {}({}GM_ADDR workspace, GM_ADDR tiling) {",
           interface.entry, join(parameters, ""));
  out.line("KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_{});", schedule.is_mixed()     ? "MIX_AIC_1_2"
                                                        : writer.calls_sync_all ? "MIX_AIV_1_0"
                                                                                : "AIV_ONLY");
  out.line("REGISTER_TILING_DEFAULT({}TilingData);", interface.type);
  out.line("GET_TILING_DATA(data, tiling);");
  out.line("tw::Run({}AscendC::GetUserWorkspace(workspace), data);",
           join(interface.names, "", [](const std::string& name) { return name + "_, "; }));
  out.close();
  return out.str();
}

}  // namespace tilewright::ascendc
