#include "chip/instructions/walk.h"

#include <set>

namespace tilewright::npu {
namespace {

constexpr std::int64_t kBlockBits = 8 * kBlockBytes;
constexpr std::int64_t kMaskBits = 128;
constexpr size_t kMostArrangements = 4096;

}  // namespace

Walk::Walk(Instruction& instruction, const Span& span, int widest_bits, int repeat_bits)
    : lanes(8 * kRepeatBytes / std::max(widest_bits, 8)),
      instruction_(instruction),
      is_dense_(span.form == Span::Form::Count) {
  Core& core = instruction.core;
  Settings& settings = core.settings;
  if (span.sets_mask && is_dense_) {
    const auto count = static_cast<std::int64_t>(span.length);
    if (count < 0) core.error(Rule::FieldRange, "{}'s count is {}", instruction.name, count);
    total_ = std::max<std::int64_t>(count, 0);
    settings.reset_mask();
  } else {
    if (span.sets_mask) load_mask(span);
    if (settings.counter_mode) total_ = static_cast<std::uint32_t>(settings.mask[0]);
  }
  repeats = total_ ? divide_up(*total_, lanes)
                   : instruction.fit_field("repeat count", span.repeats, repeat_bits);
  if (repeats == 0 && core.device.options.chip.is_register_based())
    core.warn(Rule::ZeroCount, "{} is given a count of 0", instruction.name);
  for (std::int64_t lane = 0; lane < lanes && !total_; ++lane) {
    if ((settings.mask[lane % kMaskBits / 64] >> lane % 64 & 1U) == 0) continue;
    if (enabled_.empty() || enabled_.back().last != lane) enabled_.push_back({lane, lane});
    ++enabled_.back().last;
  }
}

void Walk::load_mask(const Span& span) {
  Core& core = instruction_.core;
  Settings& settings = core.settings;
  settings.custom_mask.reset();
  if (span.form == Span::Form::LaneBits) {
    const bool has_two_words = lanes > 64 && !settings.counter_mode;
    settings.mask = {span.lane_bits[0], has_two_words ? span.lane_bits[1] : 0};
  } else if (settings.counter_mode) {
    settings.mask = {span.length, 0};
  } else {
    settings.mask = {low_bits(span.length), span.length > 64 ? low_bits(span.length - 64) : 0};
  }
  if (settings.counter_mode && span.repeats > 1 && std::cmp_less_equal(settings.mask[0], lanes)) {
    core.warn(Rule::MaskMode, "{} asks for {} repeats, but counter mode makes its mask the total",
              instruction_.name, span.repeats)
        .at(*settings.counter_mode, "counter mode began here");
  }
}

void Walk::enable_every_lane() {
  if (!total_) enabled_ = {{0, lanes}};
}

bool Walk::skips_lanes() const {
  return !total_ && (enabled_.size() != 1 || enabled_[0].last - enabled_[0].first != lanes);
}

Operand Walk::add_operand(Operand operand, StrideFields fields, bool is_destination) {
  if (operand.is_scalar) return operand;
  const std::int64_t blocks = divide_up(lanes * operand.type.bits, kBlockBits);
  if (is_dense_) {
    operand.block_stride = 1;
    operand.repeat_stride = blocks;
    return operand;
  }
  operand.block_stride = instruction_.fit_field("block stride", operand.block_stride, fields.block);
  operand.repeat_stride =
      instruction_.fit_field("repeat stride", operand.repeat_stride, fields.repeat);
  const std::int64_t block_lanes = kBlockBits / operand.type.bits;
  const std::int64_t used = total_ ? *total_ : enabled_.empty() ? 0 : enabled_.back().last;
  if (is_destination && operand.block_stride == 0 && used > block_lanes) {
    instruction_.core.error(Rule::FieldRange, "{}'s destination has a block stride of 0",
                            instruction_.name);
  }
  if (operand.block_stride != 1) cut_every(block_lanes);
  if (operand.repeat_stride != blocks) cut_every(lanes);
  return operand;
}

void Walk::for_each_run(const std::function<bool(const Run&)>& see) const {
  const auto see_range = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t count = 0; first < last; first += count) {
      count = std::min(last - first, longest_run_ - first % longest_run_);
      if (!see({first / lanes, first % lanes, count})) return false;
    }
    return true;
  };
  if (!skips_lanes()) {
    see_range(0, total_.value_or(repeats * lanes));
    return;
  }
  for (std::int64_t start = 0; start < repeats * lanes; start += lanes) {
    for (const Range range : enabled_) {
      if (!see_range(start + range.first, start + range.last)) return;
    }
  }
}

Piece Walk::piece(const Operand& operand, const Run& run) const {
  const std::int64_t block_lanes = kBlockBits / operand.type.bits;
  const std::int64_t block =
      run.repeat * operand.repeat_stride + run.lane / block_lanes * operand.block_stride;
  return elements_of(operand, block * block_lanes + run.lane % block_lanes, run.count);
}

Input Walk::add_source(const Operand& operand, const Run& run, Flow& flow) const {
  if (operand.is_scalar) {
    flow.scalar = operand.scalar;
    return {nullptr, operand.type.bits, operand.scalar};
  }
  flow.add(piece(operand, run));
  return {instruction_.at(flow.from().back()), operand.type.bits};
}

Range Walk::bounding_range(const Operand& operand) const {
  const std::int64_t last_block = divide_up(lanes * operand.type.bits, kBlockBits) - 1;
  const std::int64_t blocks =
      (repeats - 1) * operand.repeat_stride + last_block * operand.block_stride + 1;
  return {operand.view.address, operand.view.address + blocks * kBlockBytes};
}

void Walk::check_overlap(const Operand& to, const Operand& from, bool accumulates) const {
  if (instruction_.checker == nullptr || from.is_scalar || repeats * lanes > kLocalCapacity) return;
  const bool same_start = to.view.address == from.view.address;
  const bool same_width = to.type.bits == from.type.bits;
  if (is_empty(common(bounding_range(to), bounding_range(from)))) return;
  const bool is_in_step = same_width && to.block_stride == from.block_stride &&
                          to.repeat_stride == from.repeat_stride && to.block_stride > 0 &&
                          to.repeat_stride * kBlockBits >= to.block_stride * lanes * to.type.bits;
  if (same_start && (to.type.bits < from.type.bits || is_in_step)) return;
  // The search below is slow, and a loop asks the same question in each step.
  const auto mask = std::bit_cast<std::array<std::int64_t, 2>>(instruction_.core.settings.mask);
  const std::array<std::int64_t, 14> arrangement{to.view.address - from.view.address,
                                                 to.view.address % kBlockBytes,
                                                 to.type.bits,
                                                 from.type.bits,
                                                 to.block_stride,
                                                 to.repeat_stride,
                                                 from.block_stride,
                                                 from.repeat_stride,
                                                 repeats,
                                                 lanes,
                                                 total_.value_or(-1),
                                                 mask[0],
                                                 mask[1],
                                                 std::int64_t{accumulates}};
  auto& allowed = instruction_.checker->allowed_overlaps;
  if (allowed.contains(arrangement)) return;

  // A repeat reads all its source blocks before it writes any, so compare the blocks repeat by
  // repeat.
  const char* fault = same_start && !same_width ? "widens its source in place" : nullptr;
  std::set<std::int64_t> written;
  std::vector<std::pair<std::int64_t, std::int64_t>> blocks;  // Written and read, in one repeat.
  const auto end_repeat = [&] {
    for (const auto& [target, source] : blocks) {
      if (written.contains(source) && !(accumulates && target == source)) {
        fault = "reads what one of its earlier repeats wrote";
      }
      for (const auto& [other_target, other_source] : blocks) {
        if (same_width && other_target == source && other_source != source) {
          fault = "has a source that overlaps its destination in part";
        }
      }
    }
    for (const auto& block : blocks) written.insert(block.first);
    blocks.clear();
  };
  Walk by_blocks = *this;
  by_blocks.cut_every(kBlockBits / std::max(to.type.bits, from.type.bits));
  std::int64_t repeat = 0;
  by_blocks.for_each_run([&](const Run& run) {
    if (std::exchange(repeat, run.repeat) != run.repeat) end_repeat();
    blocks.emplace_back(piece(to, run).address / kBlockBytes,
                        piece(from, run).address / kBlockBytes);
    return fault == nullptr;
  });
  end_repeat();
  if (fault != nullptr) {
    instruction_.core.error(Rule::Overlap, "{} {}", instruction_.name, fault).about(to.view.buffer);
  } else if (allowed.size() < kMostArrangements) {
    allowed.insert(arrangement);
  }
}

}  // namespace tilewright::npu
