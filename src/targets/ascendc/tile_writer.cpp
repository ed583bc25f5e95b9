// The calls that process one tile of a nest.
#include "base/check.h"
#include "targets/ascendc/register_runs.h"
#include "targets/ascendc/writer.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {
namespace {

using enum TileOp::Kind;

std::string product_of(const std::vector<std::string>& factors) {
  return factors.empty() ? "1" : join(factors, " * ");
}

class TileWriter {
 public:
  TileWriter(const Schedule& schedule, int index, const TileProgram& program, Writer& out)
      : schedule_(schedule),
        index_(index),
        nest_(schedule.nests[index]),
        geometry_(nest_.geometry),
        program_(program),
        ops_(program.ops),
        out_(out) {}

  void write(bool sweeps) {
    const Axis* const reduced = geometry_.reduced == 0     ? nullptr
                                : geometry_.reduces_last() ? &geometry_.box.back()
                                                           : geometry_.box.data();
    const Index step = reduced == nullptr ? 0 : nest_.tile[reduced - geometry_.box.data()];
    if (reduced != nullptr && !sweeps) {
      out_.line("const i64 {} = 0;", reduced->symbol);
      out_.line("const i64 {} = {};", extent_of(*reduced), reduced->extent);
    }
    if (!geometry_.box.empty()) {
      const bool is_of_step = sweeps && geometry_.reduces_last();
      out_.line("const i64 pitch = Padded({}, {});",
                is_of_step ? to_text(min(step, reduced->extent)) : extent_of(geometry_.box.back()),
                geometry_.grain);
    }
    for (int section = 0; section < count(program_.sweeps); ++section) {
      if (!program_.sweeps[section]) {
        write_section(section);
        continue;
      }
      out_.open("for (i64 step = 0; step < {}; ++step) {", ceil_div(reduced->extent, step));
      out_.line("const i64 {} = step * {};", reduced->symbol, step);
      out_.line("const i64 {} = min({}, {});", extent_of(*reduced), step,
                reduced->extent - reduced->position());
      write_section(section);
      out_.close();
    }
  }

 private:
  void write_section(int section) {
    std::vector<Id> loads;
    std::vector<Id> stores;
    std::vector<Id> others;
    for (Id id = 0; id < count(ops_); ++id) {
      if (ops_[id].section != section) continue;
      (ops_[id].kind == Load ? loads : others).push_back(id);
      if (ops_[id].kind == Store) stores.push_back(id);
    }
    if (!loads.empty()) {
      out_.line("loaded = loads.AllocTensor<uint8_t>();");
      for (const Id id : loads) write_transfer(id);
      out_.line("loads.EnQue(loaded);");
      out_.line("loaded = loads.DeQue<uint8_t>();");
    }
    if (!stores.empty()) out_.line("stored = stores.AllocTensor<uint8_t>();");
    for (const Id id : others) write_op(id);
    if (!loads.empty()) out_.line("loads.FreeTensor(loaded);");
    if (stores.empty()) return;
    out_.line("stores.EnQue(stored);");
    out_.line("stored = stores.DeQue<uint8_t>();");
    for (const Id id : stores) write_transfer(id);
    out_.line("stores.FreeTensor(stored);");
  }

  /// The sizes of a value's array, with `absent` for the axes that it lacks.
  [[nodiscard]] std::vector<std::string> shape_of(AxisSet axes,
                                                  const char* absent = nullptr) const {
    std::vector<std::string> sizes;
    for (const Axis& axis : geometry_.box) {
      if ((axes & axis.bit()) != 0)
        sizes.push_back(axis.bit() == geometry_.last() ? "pitch" : extent_of(axis));
      if ((axes & axis.bit()) == 0 && absent != nullptr) sizes.emplace_back(absent);
    }
    return sizes;
  }
  [[nodiscard]] std::string count_of(AxisSet axes) const { return product_of(shape_of(axes)); }

  [[nodiscard]] std::string name(Id id, std::optional<DType> lanes = {}) const {
    const TileOp& op = ops_[id];
    if (op.kind == Expression) return op.text;
    if (op.is_scalar() || !lanes || *lanes == op.dtype || (op.is_mask && *lanes != DType::UInt16))
      return text("v{}", id);
    return text("As<{}>(v{})", type_name(*lanes), id);
  }

  void declare(Id id) {
    constexpr std::array kAreas{"loaded", "scratch", "stored"};
    const TileOp& op = ops_[id];
    const Index offset = nest_.elements * op.slot.per_element + nest_.rows * op.slot.per_row;
    out_.line(
        "const auto v{} = As<{}>({}{});", id, type_name(op.kind == Spare ? DType::Int32 : op.dtype),
        kAreas.at(static_cast<size_t>(op.slot.area)), offset == 0 ? "" : text("[{}]", offset));
  }

  template <class... Args>
  void vector_call(std::string_view pattern, const Args&... args) {
    out_.line(pattern, args...);
    out_.line("PipeBarrier<PIPE_V>();");
  }

  [[nodiscard]] bool is_in_place(const TileOp& op) const {
    return op.slot == ops_[op.args[0]].slot;
  }

  void write_op(Id id) {
    const TileOp& op = ops_[id];
    if (op.kind == Expression) return;
    if (op.kind == Spare) return declare(id);
    if (op.run_end) return write_run_member(id);
    if (op.line != 0 && std::exchange(line_, op.line) != op.line) out_.line("// Line {}.", op.line);
    const std::string first = name(op.args[0]);
    const std::string count = count_of(op.axes);
    if (op.kind == Fetch)
      return out_.line("const {} v{} = ScalarIn({});", type_name(op.dtype), id, first);
    if (op.kind == View)
      return out_.line("const auto v{} = As<{}>({});", id, type_name(op.dtype), first);
    if (is_in_place(op) && op.kind == Store) return;
    if (op.kind != Update) declare(id);
    switch (op.kind) {
      case Store:
      case Copy:
        if (op.is_strided) return vector_call("Spread(v{}, {}, {});", id, first, count);
        if (!is_in_place(op)) vector_call("CopyTile(v{}, {}, {});", id, first, count);
        return;
      case Broadcast: return write_broadcast(id);
      case FirstOfRows:
        return out_.line("TakeEvery(v{}, {}, {}, {}, pitch);", id, first, name(op.args[1]), count);
      case Reduce: {
        const Axis& reduced =
            geometry_.reduces_last() ? geometry_.box.back() : geometry_.box.front();
        const std::string rest = geometry_.reduces_last() ? ", pitch" : "";
        return vector_call("{}(v{}, {}, {}, {}{});", op.text, id,
                           join(op.args, ", ", [this](Id arg) { return name(arg); }), count,
                           extent_of(reduced), rest);
      }
      default: return write_call(id);
    }
  }

  /// Writes an op that is part of a register run. It only declares the op's tensor, if that is in
  /// memory. The whole run is written at its last op, when all its tensors have been declared.
  void write_run_member(Id id) {
    const TileOp& op = ops_[id];
    if (ops_[program_.holder(id)].is_in_memory) declare(id);
    if (op.run_end != id) return;
    Id first = id;
    while (first > 0 && ops_[first - 1].run_end == id) --first;
    write_register_run(program_, first, count_of(op.axes), out_);
    out_.line("PipeBarrier<PIPE_V>();");
    line_ = 0;
  }

  void write_call(Id id) {
    const TileOp& op = ops_[id];
    std::vector<std::string> words;
    if (op.kind == Call) words.push_back(name(id, op.lanes));
    for (const Id arg : op.args) words.push_back(name(arg, op.lanes));
    if (!op.mode.empty()) words.push_back(op.mode);
    std::string count = count_of(op.axes);
    if (op.is_mask) count = text("Padded({}, {})", count, kRepeatLanes);
    if (op.lanes == DType::UInt16) count = op.is_mask ? count + " / 16" : "2 * " + count;
    vector_call("{}({}, {});", op.text, join(words), count);
  }

  void write_broadcast(Id id) {
    const TileOp& op = ops_[id];
    const Id source = op.args[0];
    const AxisSet given = ops_[source].axes;
    if (schedule_.chip.is_register_based()) {
      for (const auto& [side, axes] : {std::pair("dst", op.axes), std::pair("src", given)}) {
        out_.line("const uint32_t {}_shape_{}_brc_to_{}[] = {{}};", side, source, id,
                  join(shape_of(axes, "1"), ", ", [](const std::string& size) {
                    return text("static_cast<uint32_t>({})", size);
                  }));
      }
      return vector_call(
          "BroadcastExtend<{},{}>(v{}, v{}, dst_shape_{}_brc_to_{}, src_shape_{}_brc_to_{});",
          type_name(op.dtype), geometry_.box.size(), id, source, source, id, source, id);
    }
    // Broadcast from the last axis outward, with one call for each group of neighbouring new axes.
    Id from = source;
    AxisSet inner = geometry_.last();
    if ((given & inner) == 0)
      vector_call("StretchLast(v{}, v{}, {}, pitch);", id, std::exchange(from, id),
                  count_of(given));
    for (auto axis = geometry_.box.rbegin() + 1; axis != geometry_.box.rend();) {
      for (; axis != geometry_.box.rend() && (op.axes & ~given & axis->bit()) == 0; ++axis)
        inner |= axis->bit() & given;
      AxisSet stretched = 0;
      for (; axis != geometry_.box.rend() && (given & axis->bit()) == 0; ++axis)
        stretched |= axis->bit() & op.axes;
      if (stretched == 0) break;
      out_.line("Stretch</*inPlace=*/{}>(v{}, v{}, {}, {}, {});", targets::literal(from == id), id,
                from, count_of(given & ~inner), count_of(stretched), count_of(inner));
      from = id;
      inner |= stretched;
    }
  }

  /// One loop of a load or a store, with its stride in global memory.
  struct Level {
    std::vector<std::string> counts;
    Index stride;
    std::vector<std::string> local;  ///< The factors of its step in local memory.
  };

  /// The loops of a load or a store, innermost first. Axes that are contiguous in both memories
  /// share a loop.
  [[nodiscard]] std::vector<Level> levels_of(const TileOp& op) const {
    std::vector<Level> levels;
    std::vector<std::string> inside;
    const Axis* minor = nullptr;
    for (auto axis = geometry_.box.rbegin(); axis != geometry_.box.rend(); ++axis) {
      if ((op.axes & axis->bit()) == 0) continue;
      const Index stride = slope(op.access.address, axis->symbol);
      const bool merges = minor != nullptr && minor->bit() != geometry_.last() &&
                          axis->bit() != geometry_.reduced &&
                          stride == slope(op.access.address, minor->symbol) * minor->extent;
      if (!merges) levels.push_back({{}, stride, inside});
      levels.back().counts.push_back(extent_of(*axis));
      inside.push_back(axis->bit() == geometry_.last() ? "pitch" : extent_of(*axis));
      minor = &*axis;
    }
    return levels;
  }

  void write_scalar_gather(Id id) {
    const TileOp& op = ops_[id];
    std::string offset;
    out_.line("Order<HardEvent::MTE2_S>();");
    for (const Axis& axis : geometry_.box) {
      // Within this loop, the axis's own name is that of the element, and not of the tile's origin.
      const int k = axis.symbol.id;
      out_.line("const i64 first{} = {};", k, axis.symbol);
      out_.open("for (i64 k{} = 0, {} = first{}; k{} < {}; ++k{}, ++{}) {", k, axis.symbol, k, k,
                extent_of(axis), k, axis.symbol);
      offset = offset.empty() ? text("k{}", k)
                              : text("({}) * {} + k{}", offset,
                                     axis.bit() == geometry_.last() ? "pitch" : extent_of(axis), k);
    }
    const auto [declaration, is_valid] = read_position(schedule_, index_);
    out_.line("{}", declaration);
    out_.line("if ({}) v{}.SetValue({}, TensorAt({}).GetValue({}));", is_valid, id, offset,
              targets::pointer_name(schedule_.plan, op.access.buffer), op.access.address);
    for (size_t i = 0; i < geometry_.box.size(); ++i) out_.close();
    out_.line("Order<HardEvent::S_V>();");
  }

  void write_transfer(Id id) {
    const TileOp& op = ops_[id];
    if (op.kind == Load) declare(id);
    if (op.is_gathered) return write_scalar_gather(id);
    std::vector<Level> levels = levels_of(op);
    std::string length = "1";
    if (!op.is_strided && !levels.empty()) {
      length = product_of(levels[0].counts);
      levels.erase(levels.begin());
    }
    const DType dtype = schedule_.plan.buffers.at(op.access.buffer).dtype;
    const auto local_step = [&](Level level) {
      if (op.is_strided) level.local.push_back(to_text(kBlockBytes / bytes_of(dtype)));
      return product_of(level.local);
    };
    std::string global = targets::pointer_to(schedule_.plan, op.access.buffer, op.access.address);
    std::vector<std::string> offsets;
    for (size_t i = levels.size(); i-- > 1;) {
      out_.open("for (i64 k{} = 0; k{} < {}; ++k{}) {", i, i, product_of(levels[i].counts), i);
      global += text(" + k{} * ({})", i, levels[i].stride);
      offsets.push_back(text("k{} * {}", i, local_step(levels[i])));
    }
    const Id moved = op.kind == Store && is_in_place(op) ? op.args[0] : id;
    std::string local = bytes_of(dtype) == bytes_of(op.dtype) ? name(moved) : name(moved, dtype);
    if (!offsets.empty()) local += text("[{}]", join(offsets, " + "));
    const std::string rows = levels.empty() ? ""
                                            : text(", {}, {}, {}", product_of(levels[0].counts),
                                                   levels[0].stride, local_step(levels[0]));
    out_.line("{}({}, {}, {}{});", op.kind == Load ? "LoadRows" : "StoreRows", local, global,
              length, rows);
    for (size_t i = 1; i < levels.size(); ++i) out_.close();
  }

  const Schedule& schedule_;
  int index_;
  const NestSchedule& nest_;
  const Geometry& geometry_;
  const TileProgram& program_;
  const std::vector<TileOp>& ops_;
  Writer& out_;
  int line_ = 0;
};

}  // namespace

std::string extent_of(const Axis& axis) { return text("e{}", axis.symbol.id); }

void write_tile(const Schedule& schedule, int index, Writer& out) {
  const NestSchedule& nest = schedule.nests[index];
  if (nest.whole && nest.swept)
    out.open("if ({}) {  // The reduced axis fits in local memory.", nest.is_whole);
  if (nest.whole) TileWriter(schedule, index, *nest.whole, out).write(false);
  if (nest.whole && nest.swept) out.reopen("} else {");
  if (nest.swept) TileWriter(schedule, index, *nest.swept, out).write(true);
  if (nest.whole && nest.swept) out.close();
}

}  // namespace tilewright::ascendc
