// Each reduction lays its lanes out densely, with the identity in those that are disabled, and
// then folds neighbours level by level, as the hardware's tree does.
#include <cmath>
#include <cstring>

#include "base/scalar.h"
#include "chip/instructions/walk.h"

namespace tilewright::npu {
namespace {

/// The lanes of a reduction, and the levels of its tree.
class ReductionTree {
 public:
  ReductionTree(Reduction reduction, Type type)
      : loop(loops().fold_pairs(reduction, type.dtype)),
        type_(type),
        bytes_(type.bytes()),
        identity_(identity_of(reduction, type)) {}

  /// Stores `count` lanes at `index`. Lanes that were skipped before it get the identity.
  void put(std::int64_t index, const char* data, std::int64_t count) {
    pad(lanes_, index);
    lanes_.insert(lanes_.end(), data, data + count * bytes_);
  }

  /// Reduces each group of `size` lanes to one value. `size` is a power of two.
  [[nodiscard]] std::vector<char> fold(std::int64_t size) const {
    std::vector<char> level = lanes_;
    const std::int64_t groups = divide_up(std::ssize(level) / bytes_, size);
    pad(level, groups * size + 2 * kLoopLanes + 1);
    for (std::int64_t count = groups * size / 2; count >= groups && count > 0; count /= 2) {
      const LoopInput input{level.data(), 0};
      loop(level.data(), &input, round_up(count, kLoopLanes));
    }
    level.resize(groups * bytes_);
    return level;
  }

  /// The bits of the one value that all the lanes reduce to.
  [[nodiscard]] std::uint64_t fold_all() const {
    std::uint64_t value = 0;
    const auto lanes = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(size()));
    std::memcpy(&value, fold(lanes).data(), bytes_);
    return value;
  }

  /// Replaces the lanes with the result of `fold`.
  void shrink(std::int64_t size) { lanes_ = fold(size); }
  [[nodiscard]] std::int64_t size() const { return std::ssize(lanes_) / bytes_; }

  /// The sum of the lanes from first to last, rounded at each step.
  [[nodiscard]] std::uint64_t sum_in_order() const {
    const Loop add = loops().elementwise(Op::Add, type_.dtype);
    std::array<std::uint64_t, kLoopLanes> sum{};
    std::vector<char> padded = lanes_;
    pad(padded, size() + kLoopLanes);
    for (std::int64_t i = 0; i < size(); ++i) {
      const std::array inputs{LoopInput{reinterpret_cast<char*>(sum.data()), 0},
                              LoopInput{&padded[i * bytes_], 0}};
      add(reinterpret_cast<char*>(sum.data()), inputs.data(), kLoopLanes);
    }
    return sum[0];
  }

  /// The position of the first enabled lane in `runs` that holds `winner` or NaN, relative to lane
  /// `first`.
  [[nodiscard]] std::uint64_t find(const char* winner, std::span<const Run> runs,
                                   std::int64_t lanes, std::int64_t first) const {
    const Scalar wanted = Scalar::load(type_.dtype, winner);
    const bool is_float = is(type_.dtype, kFloats);
    for (const Run& run : runs) {
      const std::int64_t start = run.repeat * lanes + run.lane;
      for (std::int64_t i = start; i < start + run.count; ++i) {
        const Scalar value = Scalar::load(type_.dtype, &lanes_[i * bytes_]);
        if (is_float ? value.real() == wanted.real() || std::isnan(value.real()) : value == wanted)
          return i - first;
      }
    }
    return 0;
  }

  const Loop loop;

 private:
  void pad(std::vector<char>& lanes, std::int64_t count) const {
    std::int64_t end = std::ssize(lanes);
    lanes.resize(count * bytes_);
    for (; end < count * bytes_; end += bytes_) std::memcpy(&lanes[end], &identity_, bytes_);
  }

  Type type_;
  std::int64_t bytes_;
  std::uint64_t identity_;
  std::vector<char> lanes_;
};

/// Records that `result` depends on all of `run`. Unless `is_first`, it also keeps its dependence
/// on earlier runs.
bool add_dependence(Instruction& instruction, const Piece& result, Piece run, bool is_first) {
  run.width = 8 * run.bytes;
  Flow flow(Flow::Kind::Lanewise, result, {run});
  flow.accumulates = !is_first;
  return instruction.record_flow(flow);
}

std::int64_t scratch_elements(Reduction reduction, std::int64_t repeats, Type type,
                              bool with_index) {
  const std::int64_t block = kBlockBytes / type.bytes();
  const std::int64_t lanes = kRepeatBytes / type.bytes();
  std::int64_t elements = round_up(reduction == Reduction::Sum ? repeats : 2 * repeats, block);
  if (!with_index) return elements;
  const std::int64_t second = 2 * divide_up(2 * repeats, lanes);
  elements += round_up(second, block);
  return second > 2 ? elements + round_up(2 * divide_up(second, lanes), block) : elements;
}

}  // namespace

void reduce_all(const Call& call, Reduction reduction, const Operand& to, const Operand& source,
                const LocalView& scratch, const Span& span, bool with_index) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Reduction;
  const Type type = source.type;
  const std::int64_t bytes = type.bytes();
  const bool adds_in_order = reduction == Reduction::Sum && span.form == Span::Form::Count;
  const bool needs_scratch =
      !adds_in_order && !instruction.core.device.options.chip.is_register_based();
  if (!instruction.check_operand(to.view, "destination",
                                 type.bytes() * (reduction == Reduction::Sum ? 1 : 2)) ||
      !instruction.check_operand(source.view, "source") ||
      (needs_scratch && !instruction.check_operand(scratch, "temporary tensor"))) {
    return;
  }
  instruction.require_type(type, kReals, reduction == Reduction::Sum ? kLongs : kWideIntegers);
  ReductionTree tree(reduction, type);
  if (!instruction.can_run(tree.loop, type)) return;
  Walk walk(instruction, span, type.bits, 15);
  const Operand from = walk.add_operand(source, kWideStrides);
  const Piece result = piece_of(to.view, 0, with_index ? 2 * bytes : bytes);
  std::vector<Run> runs;
  walk.for_each_run([&](const Run& run) {
    const Piece piece = walk.piece(from, run);
    if (!add_dependence(instruction, result, piece, runs.empty())) return false;
    tree.put(walk.index_of(run), instruction.at(piece), run.count);
    runs.push_back(run);
    return true;
  });
  if (runs.empty()) return;

  std::uint64_t value = 0;
  if (adds_in_order) {
    tree.shrink(walk.lanes);
    value = tree.sum_in_order();
  } else {
    ReductionTree repeats = tree;
    repeats.shrink(walk.lanes);
    value = repeats.fold_all();
  }
  std::memcpy(instruction.at(result), &value, bytes);
  saturate_if_asked(instruction.core, instruction.at(result), type, 1);
  Settings& settings = instruction.core.settings;
  (reduction == Reduction::Sum ? settings.reduced_sum : settings.reduced_extreme) = {value, 0};
  if (with_index) {
    const std::uint64_t index = tree.find(reinterpret_cast<char*>(&value), runs, walk.lanes, 0);
    std::memcpy(instruction.at(result) + bytes, &index, bytes);
    if (bytes == 2 && index > UINT16_MAX) {
      instruction.core.warn(Rule::Domain, "{} finds index {}, which 16 bits cannot hold", call.name,
                            index);
    }
  }
  if (!needs_scratch) return;
  const std::int64_t needed = bytes * scratch_elements(reduction, walk.repeats, type, with_index);
  instruction.require_scratch(&scratch, needed);
  // The destination may lie inside the scratch tensor, so mark only the bytes around it as garbage.
  const std::int64_t before = std::clamp<std::int64_t>(result.address - scratch.address, 0, needed);
  const std::int64_t after =
      std::clamp<std::int64_t>(result.range().last - scratch.address, 0, needed);
  instruction.clobber(scratch, before);
  instruction.clobber({scratch.address + after, 0, scratch.buffer}, needed - after);
}

void reduce_groups(const Call& call, Reduction reduction, Group group, const Operand& to,
                   const Operand& source, const Span& span, Record record) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Reduction;
  // The result's type is wider than the source's where the 950 sums 16-bit integers.
  const Type type = to.type;
  const std::int64_t bytes = type.bytes();
  const std::int64_t lanes = kRepeatBytes / source.type.bytes();
  const std::int64_t size = group == Group::Pair    ? 2
                            : group == Group::Block ? kBlockBytes / source.type.bytes()
                                                    : lanes;
  const std::int64_t record_bytes = record == Record::Value   ? bytes
                                    : record == Record::Index ? 4
                                                              : 2 * bytes;
  const std::int64_t repeat_bytes = lanes / size * record_bytes;
  if (!instruction.check_operand(
          to.view, "destination",
          static_cast<int>(std::min<std::int64_t>(repeat_bytes, kBlockBytes))) ||
      !instruction.check_operand(source.view, "source")) {
    return;
  }
  instruction.require_type(source.type, kReals, group == Group::Pair ? kReals : kShorts | kInts);
  if (type.dtype != source.type.dtype && only(type) != sum_type_of(source.type)) {
    instruction.core.error(Rule::SupportedType, "{} does not reduce {} into {}", call.name,
                           source.type, type);
  }
  ReductionTree tree(reduction, type);
  if (!instruction.can_run(tree.loop, type)) return;
  Walk walk(instruction, span, source.type.bits);
  const Operand from = walk.add_operand(source, kWideStrides);
  const std::int64_t stride = instruction.fit_field("destination stride", to.repeat_stride, 16);
  const auto result_of = [&](std::int64_t number) {
    const std::int64_t each = lanes / size;
    return piece_of(to.view, number / each * stride * repeat_bytes + number % each * record_bytes,
                    record_bytes);
  };
  walk.cut_every(size);
  std::vector<Run> runs;
  std::vector<char> widened;
  const auto group_of = [&](const Run& run) { return walk.index_of(run) / size; };
  walk.for_each_run([&](const Run& run) {
    const Piece piece = walk.piece(from, run);
    const bool is_first = runs.empty() || group_of(runs.back()) != group_of(run);
    if (!add_dependence(instruction, result_of(group_of(run)), piece, is_first)) return false;
    const char* data = instruction.at(piece);
    if (type.dtype != source.type.dtype) {
      widened.resize(run.count * bytes);
      convert(widened.data(), type, std::exchange(data, widened.data()), source.type, run.count);
    }
    tree.put(walk.index_of(run), data, run.count);
    runs.push_back(run);
    return true;
  });
  std::vector<char> values = tree.fold(size);
  saturate_if_asked(instruction.core, values.data(), type, std::ssize(values) / bytes);
  // The 910B writes nothing for a group that has no enabled lane, and the 950 writes the identity.
  if (instruction.core.device.options.chip.is_register_based() && group != Group::Repeat) {
    const std::uint64_t identity = identity_of(reduction, type);
    auto run = runs.begin();
    for (std::int64_t number = 0; number < walk.repeats * lanes / size; ++number) {
      while (run != runs.end() && group_of(*run) < number) ++run;
      if (run != runs.end() && group_of(*run) == number) continue;
      if (!instruction.record_flow({Flow::Kind::Lanewise, result_of(number)})) return;
      std::memcpy(instruction.at(result_of(number)), &identity, bytes);
    }
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    const std::int64_t number = group_of(runs[i]);
    if (i > 0 && group_of(runs[i - 1]) == number) continue;
    char* const result = instruction.at(result_of(number));
    const char* const value = &values[number * bytes];
    if (record != Record::Index)
      std::memcpy(result + (record == Record::IndexValue ? bytes : 0), value, bytes);
    if (record == Record::Value) continue;
    const std::uint64_t index = tree.find(value, std::span(runs).subspan(i), lanes, number * size);
    std::memcpy(result + (record == Record::ValueIndex ? bytes : 0), &index,
                record == Record::Index ? 4 : bytes);
  }
  if (group != Group::Repeat || reduction == Reduction::Sum || runs.empty()) return;
  ReductionTree repeats(reduction, type);
  repeats.put(0, values.data(), std::ssize(values) / bytes);
  const std::uint64_t extreme = repeats.fold_all();
  instruction.core.settings.reduced_extreme = {
      extreme, tree.find(reinterpret_cast<const char*>(&extreme), runs, lanes, 0)};
}

Reduced reduction_register(const Call& call, bool of_sums) {
  const Instruction instruction(call, Pipe::S);
  Core& core = instruction.core;
  core.clocks.order({Pipe::V, Pipe::S});
  const auto& reduced = of_sums ? core.settings.reduced_sum : core.settings.reduced_extreme;
  if (!reduced) {
    core.error(Rule::ResultRegister, "{} comes before any {}", call.name,
               of_sums ? "ReduceSum" : "WholeReduceMax or WholeReduceMin");
  }
  return reduced.value_or(Reduced());
}

void sum_rows(const Call& call, const Operand& to, const Operand& from, Scratch scratch,
              std::int64_t rows, std::int64_t pitch, std::int64_t length) {
  Instruction instruction(call, Pipe::V);
  instruction.work.kind = Work::Kind::Reduction;
  if (!instruction.check_operand(to, {&from, 1})) return;
  if (!instruction.check_scratch(scratch, 0)) return;
  const std::int64_t bytes = from.type.bytes();
  instruction.require_type(from.type, kReals);
  instruction.core.settings.reset_mask();
  if (length * bytes > kRepeatBytes) instruction.require_scratch(scratch.tensor, kBlockBytes);
  if (pitch * bytes % kBlockBytes != 0 && rows > 1) {
    instruction.core.error(Rule::Alignment,
                           "{}'s rows lie {} bytes apart, which is not whole blocks", call.name,
                           pitch * bytes);
  }
  const ReductionTree empty(Reduction::Sum, from.type);
  if (!instruction.can_run(empty.loop, from.type)) return;
  for (std::int64_t row = 0; row < rows && length > 0; ++row) {
    const Piece piece = elements_of(from, row * pitch, length);
    const Piece result = elements_of(to, row, 1);
    if (!add_dependence(instruction, result, piece, true)) return;
    ReductionTree tree = empty;
    tree.put(0, instruction.at(piece), length);
    const std::uint64_t sum = tree.fold_all();
    std::memcpy(instruction.at(result), &sum, bytes);
    saturate_if_asked(instruction.core, instruction.at(result), from.type, 1);
  }
}

}  // namespace tilewright::npu
