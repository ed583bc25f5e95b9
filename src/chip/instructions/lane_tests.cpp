// The 950's element-wise tests, which give a number for each element, and not a bit.
#include <cmath>
#include <cstring>

#include "base/scalar.h"
#include "chip/instructions/instruction.h"
#include "tilewright/npu/only_950.h"

namespace tilewright::npu {
namespace {

bool passes(LaneTest test, double a, double b) {
  switch (test) {
    case LaneTest::IsNan: return std::isnan(a);
    case LaneTest::IsInf: return std::isinf(a);
    case LaneTest::IsFinite: return std::isfinite(a);
    case LaneTest::Not: return a == 0;
    case LaneTest::And: return a != 0 && b != 0;
    case LaneTest::Or: return a != 0 || b != 0;
    case LaneTest::Xor: return (a != 0) != (b != 0);
  }
  return false;
}

}  // namespace

Operand first_element(const Call& call, const Operand& tensor) {
  Instruction instruction(call, Pipe::V);
  Operand scalar{{}, tensor.type, 0, 0, true};
  const Piece piece = elements_of(tensor, 0, 1);
  if (!instruction.check_operand(tensor.view, "scalar", tensor.type.bytes()) ||
      !instruction.read(piece))
    return scalar;
  std::memcpy(&scalar.scalar, instruction.at(piece), piece.bytes);
  if (instruction.checker != nullptr) instruction.checker->garbage.get_scalar(piece, scalar.scalar);
  // The device reads it as a part of the call that follows.
  instruction.core.clocks.order({Pipe::V, Pipe::V});
  return scalar;
}

void test_lanes(const Call& call, LaneTest test, const Operand& to, Operands from,
                std::int64_t count) {
  Instruction instruction(call, Pipe::V);
  if (!instruction.check_operand(to, from)) return;
  const Type type = from.begin()->type;
  instruction.require_type(
      type, test < LaneTest::Not ? kReals | kBF16 : kEveryNumber | only(DType::Bool));
  Flow flow(Flow::Kind::Lanewise, elements_of(to, 0, count));
  for (const Operand& source : from) flow.add(elements_of(source, 0, count));
  if (!instruction.record_flow(flow)) return;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value_in = [&](const Piece& source) {
      return Scalar::load(type.dtype, instruction.at(source) + i * type.bytes()).real();
    };
    const bool result = passes(test, value_in(flow.from().front()), value_in(flow.from().back()));
    Scalar::from_integer(to.type.dtype, int{result})
        .store(instruction.at(flow.to) + i * to.type.bytes());
  }
}

}  // namespace tilewright::npu
