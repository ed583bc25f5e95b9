// Sorting works on 8-byte records: a score at byte 0, and an index at byte 4.
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/scalar.h"
#include "chip/instructions/layout.h"

namespace tilewright::npu {
namespace {

constexpr std::int64_t kRecordBytes = 8;
constexpr std::int64_t kIndexOffset = 4;
constexpr std::int64_t kRunLength = 32;

/// The sort key of a score. NaN ranks above every number.
std::pair<bool, double> rank_of(Type type, const char* score) {
  const double value = Scalar::load(type.dtype, score).real();
  return std::isnan(value) ? std::pair(true, 0.0) : std::pair(false, value);
}

Piece records_of(const LocalView& list, std::int64_t first, std::int64_t count) {
  Piece piece = piece_of(list, first * kRecordBytes, count * kRecordBytes);
  piece.width = 8 * kRecordBytes;
  return piece;
}

}  // namespace

void sort_runs(const Call& call, const Operand& to, const Operand& scores, const Operand& indices,
               std::int64_t repeats) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, std::array{scores, indices})) return;
  instruction.require_type(scores.type, kReals);
  const std::int64_t bytes = scores.type.bytes();
  if (bytes > kIndexOffset && !instruction.can_run(nullptr, scores.type)) return;
  repeats = instruction.fit_field("repeat count", repeats, 8);
  for (std::int64_t first = 0; first < repeats * kRunLength; first += kRunLength) {
    const Piece own_scores = elements_of(scores, first, kRunLength);
    const Piece own_indices = elements_of(indices, first, kRunLength);
    const LocalView unsorted = internal_buffer();
    const Piece records = records_of(unsorted, 0, kRunLength);
    if (!instruction.record_flow({Flow::Kind::Lanewise, records, {own_scores, own_indices}}))
      return;
    char* const data = instruction.at(records);
    std::memset(data, 0, records.bytes);
    std::vector<std::int32_t> order;
    for (std::int64_t i = 0; i < kRunLength; ++i) {
      std::memcpy(data + i * kRecordBytes, instruction.at(own_scores) + i * bytes, bytes);
      std::memcpy(data + i * kRecordBytes + kIndexOffset, instruction.at(own_indices) + i * 4, 4);
      order.push_back(static_cast<std::int32_t>(i * kRecordBytes));
    }
    std::ranges::stable_sort(order, std::greater(), [&](std::int32_t offset) {
      return rank_of(scores.type, data + offset);
    });
    if (!permute(instruction, records_of(to.view, first, kRunLength), unsorted, std::move(order)))
      return;
  }
}

void merge_sorted(const Call& call, const Operand& to, const MergeLists& from) {
  Instruction instruction(call, Pipe::V);
  Core& core = instruction.core;
  if (from.valid_bits != 3 && from.valid_bits != 7 && from.valid_bits != 15) {
    core.error(Rule::FieldRange, "{}'s validBit is {}, and not 3, 7 or 15", call.name,
               from.valid_bits);
    return;
  }
  const int lists = std::popcount(static_cast<unsigned>(from.valid_bits));
  std::array<std::int64_t, 4> lengths{};
  for (int i = 0; i < lists; ++i) {
    lengths[i] = instruction.fit_field("list length", from.lengths[i], 12);
    if (lengths[i] > 0 && !instruction.check_operand(from.lists[i], "source", kRecordBytes)) return;
  }
  if (!instruction.check_operand(to, {})) return;
  instruction.require_type(to.type, kReals);
  const std::int64_t total = std::reduce(lengths.begin(), lengths.end());
  const std::int64_t repeats = instruction.fit_field("repeat count", from.repeats, 8);

  for (std::int64_t first = 0; first < repeats * total; first += total) {
    const LocalView joined = internal_buffer();
    std::array<std::int64_t, 4> starts{};
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), std::int64_t{0});
    for (int i = 0; i < lists; ++i) {
      const Piece list = records_of(from.lists[i], first, lengths[i]);
      const Piece copy = records_of(joined, starts[i], lengths[i]);
      instruction.forbid_overlap(records_of(to.view, first, total), list);
      if (!instruction.record_flow({Flow::Kind::Bitwise, copy, {list}})) return;
      std::memcpy(instruction.at(copy), instruction.at(list), list.bytes);
    }
    std::array<std::uint16_t, 4>& taken = core.settings.merged;
    taken = {};
    const auto head = [&](int list) { return (starts[list] + taken[list]) * kRecordBytes; };
    const auto rank = [&](int list) {
      return rank_of(to.type, core.memory + joined.address + head(list));
    };
    std::vector<std::int32_t> order;
    while (std::ssize(order) < total) {
      int best = -1;
      for (int i = 0; i < lists; ++i) {
        if (taken[i] < lengths[i] && (best < 0 || rank(i) > rank(best))) best = i;
      }
      order.push_back(static_cast<std::int32_t>(head(best)));
      if (++taken[best] == lengths[best] && from.stops_at_first_end) break;
    }
    const Piece result = records_of(to.view, first, std::ssize(order));
    if (!permute(instruction, result, joined, std::move(order))) return;
  }
}

std::uint16_t merged_from(int list) { return Core::current().settings.merged.at(list); }

void extract(const Call& call, const Operand& scores, const Operand& indices,
             const Operand& records, std::int64_t repeats) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(scores, {&records, 1}) || !instruction.check_operand(indices, {}))
    return;
  instruction.require_type(scores.type, kReals);
  instruction.core.settings.reset_mask();
  const std::int64_t count = kRunLength * instruction.fit_field("repeat count", repeats, 12);
  for (const auto& [to, offset] :
       {std::pair(scores, std::int64_t{0}), std::pair(indices, kIndexOffset)}) {
    std::vector<std::int32_t> offsets(count);
    for (std::int64_t i = 0; i < count; ++i)
      offsets[i] = static_cast<std::int32_t>(i * kRecordBytes + offset);
    if (!permute(instruction, elements_of(to, 0, count), records.view, std::move(offsets), true))
      return;
  }
}

}  // namespace tilewright::npu
