// Sorting works on records, each of which holds a score and its index.
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/scalar.h"
#include "chip/instructions/layout.h"
#include "chip/instructions/rows.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

/// How a chip lays records out. Offsets are in bytes.
struct Records {
  Records(const Core& core, Type type) : bytes(record_bytes(core.device.options.chip, type)) {
    if (bytes == 8) return;
    score = bytes / 2;
    index = 0;
    in_repeat = 16;
  }
  static std::int64_t record_bytes(const tiling::Chip& chip, Type type) {
    return chip.architecture == 2002 ? 8 * type.bytes() : 8;
  }

  [[nodiscard]] Piece of(const LocalView& list, std::int64_t first, std::int64_t count) const {
    Piece piece = piece_of(list, first * bytes, count * bytes);
    piece.width = 8 * bytes;
    return piece;
  }

  std::int64_t bytes;
  std::int64_t score = 0;
  std::int64_t index = 4;
  std::int64_t in_repeat = 32;
};

/// The sort key of a score. NaN ranks above every number.
std::pair<bool, double> rank_of(Type type, const char* score) {
  const double value = Scalar::load(type.dtype, score).real();
  return std::isnan(value) ? std::pair(true, 0.0) : std::pair(false, value);
}

/// Checks a MrgSort with several repeats. The device then steps through one array of sorted lists,
/// four at a time, so the four lists given must be adjacent, equally long and merged to their ends.
void check_repeated_merge(Core& core, const MergeLists& from, const Records& records) {
  bool is_one_array = from.valid_bits == 15 && !from.stops_at_first_end;
  for (int i = 1; i < 4 && is_one_array; ++i) {
    is_one_array =
        from.lengths[i] == from.lengths[0] &&
        from.lists[i].address == from.lists[0].address + i * from.lengths[0] * records.bytes;
  }
  if (is_one_array) return;
  core.error(Rule::FieldRange,
             "{}'s repeat count is {}, which needs four adjacent lists of one length, merged to "
             "their ends",
             core.call.name, from.repeats);
}

}  // namespace

void sort_runs(const Call& call, const Operand& to, const Operand& scores, const Operand& indices,
               std::int64_t repeats, bool whole, const Scratch* scratch) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Sort;
  Core& core = instruction.core;
  if (!instruction.check_operand(to, std::array{scores, indices})) return;
  instruction.require_type(scores.type, kReals);
  const std::int64_t bytes = scores.type.bytes();
  if (bytes > 4 && !instruction.can_run(nullptr, scores.type)) return;
  const Records records(core, scores.type);
  const std::int64_t total = records.in_repeat * instruction.fit_field("repeat count", repeats, 8);
  if (scratch != nullptr) {
    const bool merges = whole && total > records.in_repeat;
    if (!instruction.check_scratch(*scratch, 0)) return;
    if (merges) instruction.require_scratch(scratch->tensor, total * records.bytes);
  } else if (to.view.address % kRepeatBytes != 0 && to.view.address % kBlockBytes == 0 &&
             !core.device.options.chip.is_register_based()) {
    // Published kernels break this, so it is only a warning.
    core.warn(Rule::Alignment,
              "{}'s destination starts at byte {}, and {}-byte alignment is documented", call.name,
              to.view.address, kRepeatBytes)
        .about(to.view.buffer);
  }
  const std::int64_t length = whole ? total : records.in_repeat;
  for (std::int64_t first = 0; first < total; first += length) {
    const Piece own_scores = elements_of(scores, first, length);
    const Piece own_indices = elements_of(indices, first, length);
    const LocalView unsorted = internal_buffer();
    const Piece joined = records.of(unsorted, 0, length);
    if (!instruction.record_flow({Flow::Kind::Lanewise, joined, {own_scores, own_indices}})) return;
    char* const data = instruction.at(joined);
    std::memset(data, 0, joined.bytes);
    std::vector<std::int32_t> order;
    std::vector<std::pair<bool, double>> ranks;
    for (std::int64_t i = 0; i < length; ++i) {
      char* const record = data + i * records.bytes;
      std::memcpy(record + records.score, instruction.at(own_scores) + i * bytes, bytes);
      std::memcpy(record + records.index, instruction.at(own_indices) + i * 4, 4);
      order.push_back(static_cast<std::int32_t>(i));
      ranks.push_back(rank_of(scores.type, record + records.score));
    }
    std::ranges::stable_sort(order, std::greater(), [&](std::int32_t i) { return ranks[i]; });
    for (std::int32_t& place : order) place *= static_cast<std::int32_t>(records.bytes);
    if (!permute(instruction, records.of(to.view, first, length), unsorted, std::move(order)))
      return;
  }
}

void merge_sorted(const Call& call, const Operand& to, const MergeLists& from) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Sort;
  Core& core = instruction.core;
  const Records records(core, to.type);
  if (from.valid_bits != 3 && from.valid_bits != 7 && from.valid_bits != 15) {
    core.error(Rule::FieldRange, "{}'s validBit is {}, and not 3, 7 or 15", call.name,
               from.valid_bits);
    return;
  }
  const int lists = std::popcount(static_cast<unsigned>(from.valid_bits));
  std::array<std::int64_t, 4> lengths{};
  for (int i = 0; i < lists; ++i) {
    lengths[i] = instruction.fit_field("list length", from.lengths[i], 12);
    if (lengths[i] > 0 && !instruction.check_operand(from.lists[i], "source", 8)) return;
  }
  if (!instruction.check_operand(to, {})) return;
  instruction.require_type(to.type, kReals);
  const std::int64_t total = std::reduce(lengths.begin(), lengths.end());
  const std::int64_t repeats = instruction.fit_field("repeat count", from.repeats, 8);
  if (repeats > 1) check_repeated_merge(core, from, records);

  for (std::int64_t first = 0; first < repeats * total; first += total) {
    const LocalView joined = internal_buffer();
    std::array<std::int64_t, 4> starts{};
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), std::int64_t{0});
    for (int i = 0; i < lists; ++i) {
      const Piece list = records.of(from.lists[i], first, lengths[i]);
      const Piece copy = records.of(joined, starts[i], lengths[i]);
      instruction.forbid_overlap(records.of(to.view, first, total), list);
      if (!instruction.record_flow({Flow::Kind::Bitwise, copy, {list}})) return;
      std::memcpy(instruction.at(copy), instruction.at(list), list.bytes);
    }
    std::array<std::uint16_t, 4>& taken = core.settings.merged;
    taken = {};
    const auto head = [&](int list) { return (starts[list] + taken[list]) * records.bytes; };
    const auto rank = [&](int list) {
      return rank_of(to.type, core.memory + joined.address + head(list) + records.score);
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
    const Piece result = records.of(to.view, first, std::ssize(order));
    if (!permute(instruction, result, joined, std::move(order))) return;
  }
}

std::uint16_t merged_from(int list) { return Core::current().settings.merged.at(list); }

void extract(const Call& call, const Operand& scores, const Operand& indices, const Operand& from,
             std::int64_t repeats) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(scores, {&from, 1}) || !instruction.check_operand(indices, {}))
    return;
  instruction.require_type(scores.type, kReals);
  instruction.core.settings.reset_mask();
  const Records records(instruction.core, scores.type);
  const std::int64_t count = records.in_repeat * instruction.fit_field("repeat count", repeats, 12);
  for (const auto& [to, offset] :
       {std::pair(scores, records.score), std::pair(indices, records.index)}) {
    std::vector<std::int32_t> offsets(count);
    for (std::int64_t i = 0; i < count; ++i)
      offsets[i] = static_cast<std::int32_t>(i * records.bytes + offset);
    if (!permute(instruction, elements_of(to, 0, count), from.view, std::move(offsets), true))
      return;
  }
}

void top_k(const Call& call, const Operand& values, const Operand& indices, const Operand& from,
           const TopK& what, Scratch scratch) {
  constexpr std::int64_t kLongestRow = 4096;
  RowFunction function(call, {values, indices, from}, scratch, kRepeatBytes);
  if (!function.accepts(from.type, kReals)) return;
  for (const Operand* given : {what.given_indices, what.finished}) {
    if (given != nullptr && !function.check_operand(given->view, "source")) return;
  }
  if (what.k < 1 || what.k > what.length || what.length > what.pitch || what.pitch % 32 != 0 ||
      what.pitch > (what.is_small ? 32 : kLongestRow)) {
    function.core.error(Rule::RowShape, "{} cannot take {} of {} elements in rows of {}", call.name,
                        what.k, what.length, what.pitch);
    function.core.forgive_garbage();
    return;
  }
  const auto row_of = [&](const Operand& result, std::int64_t row) {
    const std::int64_t step = what.is_small ? 1 : kBlockBytes / result.type.bytes();
    return elements_of(result, row * round_up(what.k, step), what.k);
  };
  for (std::int64_t row = 0; row < what.rows && function.is_sound(); ++row) {
    const Row scores = function.load(from, row * what.pitch, what.length);
    std::vector<std::int32_t> order(what.length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::int32_t i) {
      return std::isnan(scores[i]) ? std::pair(true, 0.0F)
                                   : std::pair(false, what.largest ? scores[i] : -scores[i]);
    });
    order.resize(what.k);
    std::vector<float> best;
    for (const std::int32_t i : order) best.push_back(scores[i]);
    if (what.given_indices != nullptr) {
      const Piece given =
          elements_of(*what.given_indices, what.is_small ? row * what.pitch : 0, what.length);
      if (!function.read(given)) return;
      for (std::int32_t& i : order) std::memcpy(&i, function.at(given) + 4 * i, 4);
    }
    if (what.finished != nullptr && function.load(*what.finished, row, 1)[0] != 0)
      std::ranges::fill(order, what.length);
    const Piece places = row_of(indices, row);
    if (!function.record_flow({Flow::Kind::Lanewise, as_one(places), {as_one(scores.piece)}}))
      return;
    std::memcpy(function.at(places), order.data(), places.bytes);
    function.store(row_of(values, row), values.type, best, {as_one(scores.piece)});
  }
}

void sort_values(const Call& call, const Operand& to, const Operand* indices, const Operand& from,
                 const Operand* given_indices, std::int64_t count, bool descends, bool merges) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Sort;
  const Operand& places = indices != nullptr ? *indices : to;
  if (!instruction.check_operand(
          to, std::array{from, places, given_indices != nullptr ? *given_indices : from}))
    return;
  const Type type = from.type;
  instruction.require_type(type, kReals, merges ? kReals : kEveryNumber);
  if (merges && count % 32 != 0)
    instruction.core.error(Rule::RowShape, "{} merges a multiple of 32 elements, and is given {}",
                           call.name, count);
  const Piece source = elements_of(from, 0, count);
  if (count <= 0 || !instruction.read(source)) return;
  std::vector<std::pair<bool, long double>> keys;  // That type holds every 64-bit integer.
  for (std::int64_t i = 0; i < count; ++i) {
    const char* const element = instruction.at(source) + i * type.bytes();
    if (is(type.dtype, kFloats)) {
      keys.emplace_back(rank_of(type, element));
    } else {
      keys.emplace_back(false, Scalar::load(type.dtype, element).integer());
    }
  }
  std::vector<std::int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::int32_t a, std::int32_t b) {
    return descends ? keys[b] < keys[a] : keys[a] < keys[b];
  });
  const auto arrange = [&](const Operand& target, const Operand& values) {
    std::vector<std::int32_t> offsets;
    for (const std::int32_t i : order) offsets.push_back(i * values.type.bytes());
    return permute(instruction, elements_of(target, 0, count), values.view, std::move(offsets));
  };
  if (!arrange(to, from) || indices == nullptr) return;
  if (given_indices != nullptr) {
    arrange(*indices, *given_indices);
  } else if (instruction.record_flow({Flow::Kind::Lanewise,
                                      as_one(elements_of(*indices, 0, count)),
                                      {as_one(source)}})) {
    std::memcpy(instruction.at(elements_of(*indices, 0, count)), order.data(),
                count * sizeof(std::int32_t));
  }
}

}  // namespace tilewright::npu
