#include "chip/instructions/rows.h"

namespace tilewright::npu {

float value_of(const Operand& scalar) {
  float value = 0;
  cast_scalar(&value, kFloatType, scalar, CastMode::None);
  return value;
}

RowFunction::RowFunction(const Call& call, Operands tensors, Scratch scratch,
                         std::int64_t least_scratch)
    : Instruction(call, Pipe::V) {
  work.kind = Work::Kind::Composed;
  for (const Operand& one : tensors)
    is_sound_ = is_sound_ && (one.is_scalar || check_operand(one.view, "operand"));
  is_sound_ = is_sound_ && check_scratch(scratch, least_scratch, Rule::RowScratch);
  core.settings.reset_mask();
  if (!is_sound_ || scratch.tensor == nullptr || least_scratch == 0 ||
      core.device.options.chip.is_register_based())
    return;
  scratch_ = piece_of(*scratch.tensor, 0, std::min(least_scratch, scratch.tensor->bytes));
  clobber(*scratch.tensor, scratch_.bytes);
}

bool RowFunction::accepts(Type type, Types supported, Types on_950) {
  if (!is_sound_) return false;
  require_type(type, supported, on_950);
  // A float cannot hold every value of the wider integers.
  const bool is_exact = type.bits <= 16 || type.dtype == DType::Float32;
  return is_sound_ = is_exact || can_run(nullptr, type);
}

void RowFunction::require_whole_blocks(Type type, std::int64_t rows, std::int64_t pitch) {
  if (rows <= 1 || pitch * type.bytes() % kBlockBytes == 0) return;
  if (core.device.options.chip.is_register_based()) return;
  core.error(Rule::RowShape, "{}'s rows lie {} bytes apart, which is not whole blocks", name,
             pitch * type.bytes());
}

void RowFunction::keep_clear_of_scratch(const Piece& operand) {
  if (is_empty(common(operand.range(), scratch_.range()))) return;
  core.error(Rule::RowScratch, "{}'s temporary tensor overlaps an operand", name)
      .about(operand.buffer);
  core.forgive_garbage();
}

Row RowFunction::load(const Operand& tensor, std::int64_t first, std::int64_t count) {
  Row row{std::vector<float>(std::min(count, kLocalCapacity)), elements_of(tensor, first, count)};
  keep_clear_of_scratch(row.piece);
  is_sound_ = is_sound_ && read(row.piece);
  if (is_sound_)
    convert(reinterpret_cast<char*>(row.data()), kFloatType, at(row.piece), tensor.type, count);
  return row;
}

void RowFunction::store(const Piece& to, Type type, std::span<const float> values,
                        std::initializer_list<Piece> sources) {
  keep_clear_of_scratch(to);
  // A source may be the target too, so garbage from all of them is gathered on the side first.
  Piece gathered = to;
  gathered.address = internal_buffer().address;
  gathered.buffer = kInternalBuffer;
  const bool fits = to.bytes <= kInternalBufferBytes - kBlockBytes;
  const Piece target = fits ? gathered : to;
  is_sound_ = is_sound_ && record_flow({Flow::Kind::Lanewise, target});
  for (const Piece& source : sources) {
    const bool is_one = source.width == 8 * source.bytes;
    Flow flow(Flow::Kind::Lanewise, is_one ? as_one(target) : target, {source});
    flow.accumulates = true;
    is_sound_ = is_sound_ && record_flow(flow);
  }
  is_sound_ = is_sound_ && (!fits || record_flow({Flow::Kind::Bitwise, to, {gathered}}));
  if (!is_sound_) return;
  convert(at(to), type, reinterpret_cast<const char*>(values.data()), kFloatType,
          std::ssize(values));
  saturate_if_asked(core, at(to), type, std::ssize(values));
}

}  // namespace tilewright::npu
