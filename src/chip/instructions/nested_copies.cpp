// The 950's copies of more than two dimensions.
#include <cstring>

#include "chip/cube/transfer.h"
#include "chip/instructions/copies.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

std::int64_t fit_loop_field(Core& core, const char* what, std::int64_t value, int bits) {
  const auto taken = static_cast<std::int64_t>(value & low_bits(bits));
  if (taken != value) {
    core.error(Rule::LoopFields, "{}'s {} is {}, outside 0 to {}", core.call.name, what, value,
               low_bits(bits));
    core.forgive_garbage();
  }
  return taken;
}

/// Carries out a multi-dimensional copy by recursing over its axes, of which axis 0 is the
/// innermost. Padding takes the value of `constant`, or of the nearest element if that is null.
class AxisCopy {
 public:
  AxisCopy(Instruction& instruction, const Operand& to, const GlobalView& from,
           std::span<const CopyAxis> axes, const std::uint64_t* constant)
      : instruction_(instruction), to_(to), from_(from), axes_(axes), constant_(constant) {}

  /// Copies the axes from `axis` down to 0, at these offsets in elements. `source` is empty inside
  /// constant padding. Returns false if the copy must stop.
  bool run(int axis, std::optional<std::int64_t> source, std::int64_t target) {
    if (axis < 0) return move(source, target, 1);
    const CopyAxis& own = axes_[axis];
    const bool is_dense = axis == 0 && own.source_stride == 1 && own.target_stride == 1 && source;
    for (std::int64_t i = -own.left; i < own.size + own.right; ++i) {
      const std::int64_t nearest = std::clamp<std::int64_t>(i, 0, own.size - 1);
      const std::int64_t place = target + (i + own.left) * own.target_stride;
      if (is_dense && i == 0) {
        if (!move(source, place, own.size)) return false;
        i = own.size - 1;
        continue;
      }
      const bool is_data = source && (i == nearest || constant_ == nullptr);
      if (!run(axis - 1,
               is_data ? std::optional(*source + nearest * own.source_stride) : std::nullopt,
               place))
        return false;
    }
    return true;
  }

  std::vector<Range> written;

 private:
  bool move(std::optional<std::int64_t> source, std::int64_t target, std::int64_t count) {
    const Piece piece = elements_of(to_, target, count);
    written.push_back({target * to_.type.bytes(), (target + count) * to_.type.bytes()});
    // More pieces than that must overlap, which the caller reports.
    if (std::ssize(written) > kLocalCapacity) return false;
    if (!source) {
      if (!instruction_.record_flow({Flow::Kind::Lanewise, piece})) return false;
      std::memcpy(instruction_.at(piece), constant_, piece.bytes);
      return true;
    }
    const auto loaded = load_global(instruction_, piece, from_, *source * to_.type.bytes());
    if (loaded && loaded->bytes() > 0 && instruction_.checker != nullptr)
      instruction_.checker->access_log.read_through(Cache::OfCopies, loaded->range);
    return loaded.has_value();
  }

  Instruction& instruction_;
  const Operand& to_;
  const GlobalView& from_;
  std::span<const CopyAxis> axes_;
  const std::uint64_t* constant_;
};

}  // namespace

void set_loop_mode(bool for_loads, const CopyLoops* loops, Site site) {
  auto& mode = Core::current().settings.copy_loops[int{for_loads}];
  if (loops == nullptr) return mode.reset();
  Core& core = Core::begin_call({"SetLoopModePara", site});
  mode = {*loops, site};
  for (CopyLoops::Level* level : {&mode->first.inner, &mode->first.outer}) {
    std::int64_t& local = for_loads ? level->target_stride : level->source_stride;
    std::int64_t& global = for_loads ? level->source_stride : level->target_stride;
    level->count = fit_loop_field(core, "loop size", level->count, 21);
    if (level->count <= 1) continue;
    local = fit_loop_field(core, "stride in local memory", local, 21);
    global = fit_loop_field(core, "stride in global memory", global, 40);
    if (local % kBlockBytes != 0)
      core.error(Rule::LoopFields,
                 "SetLoopModePara's stride of {} bytes in local memory is not whole blocks", local);
  }
}

void copy_axes(const Call& call, const Operand& to, const GlobalView& from, const CopyAxis* given,
               int rank, const std::uint64_t* constant) {
  Instruction instruction(call, Pipe::Mte2);
  Core& core = instruction.core;
  if (!instruction.check_operand(to.view, "destination")) return;
  std::vector<CopyAxis> axes(given, given + rank);
  for (CopyAxis& axis : axes) {
    axis = {fit_loop_field(core, "loopSize", axis.size, 20),
            fit_loop_field(core, "loopSrcStride", axis.source_stride, 40),
            fit_loop_field(core, "loopDstStride", axis.target_stride, 20),
            fit_loop_field(core, "left padding", axis.left, 8),
            fit_loop_field(core, "right padding", axis.right, 8)};
    if (axis.size == 0) return;
    if (to.type.bits == 64 && axis.left + axis.right > 0 && (constant == nullptr || *constant != 0))
      core.error(Rule::LoopFields, "{} can pad 8-byte elements only with the constant 0",
                 call.name);
  }
  AxisCopy copy(instruction, to, from, axes, constant);
  copy.run(rank - 1, 0, 0);
  forbid_rewriting(instruction, std::move(copy.written), Rule::LoopFields);
}

void drop_copy_cache() {
  if (auto& checker = Core::current().checker)
    checker->access_log.drop(Cache::OfCopies, {0, INT64_MAX});
}

}  // namespace tilewright::npu
