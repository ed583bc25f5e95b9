#include "codegen/cpu_terms.h"

#include <cctype>

#include "base/check.h"
#include "codegen/source.h"

namespace tilewright::codegen {

using namespace schedule;
using ir::Op;

namespace {

std::string variable(TermId id) { return text("v{}", id); }
std::string_view spell(DType dtype) { return info(dtype).prelude_name; }

}  // namespace

CpuTerms::CpuTerms(const Plan& plan, const CpuSchedule& schedule)
    : plan_(plan), schedule_(schedule), terms_(schedule.nest.terms), is_operand_(terms_.size()) {
  for (const Term& term : terms_) {
    for (const TermId arg : term.args) is_operand_[arg] = true;
  }
}

std::string CpuTerms::type_of(TermId id) const {
  const DType dtype = terms_[id].dtype;
  return text("Vec<{}, {}>", spell(dtype == DType::Bool ? schedule_.mask : computed_as(dtype)),
              schedule_.lanes);
}

std::string CpuTerms::as_mask(const std::string& mask, int bytes) const {
  return bytes == bytes_of(schedule_.mask) ? mask
                                           : text("convert<{}>({})", spell(schedule_.mask), mask);
}

std::string CpuTerms::load_adjacent(const std::string& pointer, DType dtype) const {
  const std::string call = text("load({}, lanes)", pointer);
  return dtype == DType::Bool ? as_mask(call, 1) : call;
}

std::string CpuTerms::load(ir::BufferId buffer, const Index& address) const {
  const DType dtype = plan_.buffers.at(buffer).dtype;
  const Index stride = slope(address, schedule_.lane_axis().symbol);
  if (stride == 1) return load_adjacent(pointer_to(plan_, buffer, address), dtype);
  const std::string call =
      stride == 0 ? text("load_one<{}>({})", schedule_.lanes, pointer_to(plan_, buffer, address))
                  : text("gather({}, {}, lanes)", pointer_to(plan_, buffer, address), stride);
  return dtype == DType::Bool ? as_mask(call, 1) : call;
}

std::string CpuTerms::store(const Output& output, TermId value, const Index& stream) const {
  const std::string to = pointer_to(plan_, output.buffer, output.address);
  const Index stride = slope(output.address, schedule_.lane_axis().symbol);
  if (stride == 0) return text("store_one({}, v{});", to, value);
  if (stride != 1) return text("scatter({}, {}, v{}, lanes);", to, stride, value);
  if (stream == 0) return text("store({}, v{}, lanes);", to, value);
  return text("stream({}, v{}, lanes, {});", to, value, stream == 1 ? "true" : "is_large");
}

std::string CpuTerms::expression(TermId id) const {
  const Term& term = terms_[id];
  switch (term.op) {
    case Op::Constant: {
      const auto& value = std::get<Scalar>(term.attributes);
      return literal(term.dtype == DType::Bool
                         ? Scalar::from_integer(schedule_.mask, -value.integer())
                         : value);
    }
    case Op::Iota: return iota(id);
    case Op::Load: return load(term.buffer(), term.address);
    case Op::Cast: return cast(id);
    default: break;
  }
  const std::string result = primitive(term);
  if (info(term.op).signature == ir::Signature::Compare) {
    const DType compared = terms_[term.args[0]].dtype;
    return as_mask(result,
                   bytes_of(compared == DType::Bool ? schedule_.mask : computed_as(compared)));
  }
  const bool rounds = is_half(term.dtype) && !info(term.op).closed && is_operand_[id];
  return rounds ? text("round_to<{}>({})", spell(term.dtype), result) : result;
}

std::string CpuTerms::primitive(const Term& term) const {
  const ir::OpInfo& row = info(term.op);
  const std::string_view name = row.spelling.empty() ? row.name : row.spelling;
  if (std::isalpha(name[0]) != 0) return text("{}({})", name, join(term.args, ", ", variable));
  return row.arity == 1 ? text("{}v{}", name, term.args[0])
                        : text("v{} {} v{}", term.args[0], name, term.args[1]);
}

std::string CpuTerms::iota(TermId id) const {
  const Term& term = terms_[id];
  std::string first = text("{}({})", spell(term.dtype), term.address);
  const Index step = slope(term.address, schedule_.lane_axis().symbol);
  if (step == 0) return first;
  return text("{}::iota(){} + {}", type_of(id),
              step == 1 ? "" : text(" * {}({})", spell(term.dtype), step), first);
}

std::string CpuTerms::cast(TermId id) const {
  static constexpr std::string_view kModes[] = {"",
                                                "",
                                                ", Rounding::NearestAway",
                                                ", Rounding::Floor",
                                                ", Rounding::Ceil",
                                                ", Rounding::Trunc",
                                                ", Rounding::Odd"};
  const Term& term = terms_[id];
  const auto [mode, overflow] = std::get<ir::Cast>(term.attributes);
  const DType from = terms_[term.args[0]].dtype;
  const DType to = term.dtype;
  std::string x = variable(term.args[0]);
  if (from == DType::Bool) return text("select({}, {}(1), {}(0))", x, type_of(id), type_of(id));
  if (!is(to, kFloats)) {
    const std::string_view function = !is(from, kFloats)               ? "convert"
                                      : overflow == Overflow::Saturate ? "saturate_to"
                                                                       : "wrap_to";
    return text("{}<{}>({})", function, spell(to), x);
  }
  const bool store_rounds = mode == CastMode::None && !is_operand_[id];
  if (computed_as(from) == computed_as(to) && (!is_half(to) || store_rounds)) return x;
  return text("to_float<{}{}>({})", spell(to), kModes[static_cast<int>(mode)], x);
}

}  // namespace tilewright::codegen
