// Builds a TileProgram, one Ascend C call at a time. Numbers are FP32 or INT32, and operands with
// different axes are broadcast as needed.
#pragma once

#include "targets/ascendc/tile_ops.h"

namespace tilewright::ascendc {

class Calls {
 public:
  explicit Calls(const Geometry& geometry) : geometry_(geometry) {}

  Id add(TileOp op);
  [[nodiscard]] const TileOp& operator[](Id id) const { return program.ops[id]; }
  [[nodiscard]] bool is_float(Id id) const { return program.ops[id].dtype == DType::Float32; }
  void begin_section(bool sweeps);

  Id constant(const Scalar& value);
  Id real(double value) { return constant(Scalar::from_real(DType::Float32, value)); }
  Id integer(std::int64_t value) { return constant(Scalar::from_integer(DType::Int32, value)); }
  Id zero_like(Id x) { return is_float(x) ? real(0) : integer(0); }

  /// `x` as a tensor that varies along `axes`, which must include its own axes.
  Id broadcast(Id x, AxisSet axes);
  Id tensor(Id x) { return broadcast(x, program.ops[x].axes); }
  Id copy(Id x);
  /// Room for one element of `dtype` at each point of these axes.
  Id spare(AxisSet axes, DType dtype = DType::Int32) {
    return add({TileOp::Kind::Spare, dtype, axes});
  }
  Id view(Id x, DType dtype);
  Id cast(Id x, DType dtype, CastMode mode, const char* api = "Cast");

  /// Any call on tensors, by its name.
  Id call(const std::string& api, std::vector<Id> args, bool is_high_level = false);
  /// A commutative call that also has a form with a scalar operand, such as Add and Adds.
  Id arithmetic(const std::string& api, Id a, Id b);
  Id plus(Id a, Id b) { return arithmetic("Add", a, b); }
  Id times(Id a, Id b) { return arithmetic("Mul", a, b); }
  Id larger(Id a, Id b) { return arithmetic("Max", a, b); }
  Id smaller(Id a, Id b) { return arithmetic("Min", a, b); }
  Id negated(Id x);
  Id minus(Id a, Id b);
  Id divide(Id a, Id b) { return call("Div", {a, b}); }
  Id magnitude(Id x) { return is_float(x) ? call("Abs", {x}) : larger(x, negated(x)); }

  /// And, Or or Not, on masks or on integers.
  Id bitwise(const char* api, std::vector<Id> args);
  /// Shifts left for a positive count, and right for a negative one.
  Id shifted(Id x, int count, bool is_signed = false);

  // A truth value is either a bit mask or the FP32 number 0 or 1. `as_mask` and `as_number` convert
  // it when a call needs the other form.
  Id equal(Id a, Id b) { return compare("EQ", a, b); }
  Id less(Id a, Id b);
  Id at_most(Id a, Id b);
  Id is_not(Id truth) { return bitwise("Not", {as_mask(truth, program.ops[truth].axes)}); }
  Id both(Id a, Id b) { return logic("And", a, b); }
  Id either(Id a, Id b) { return logic("Or", a, b); }
  Id select(Id truth, Id yes, Id no);
  Id as_number(Id x);

  TileProgram program;
  int line = 0;

 private:
  [[nodiscard]] AxisSet axes_of(const std::vector<Id>& ids) const;
  /// `x` as a scalar, if it is one, or if it is a tensor of one element and `among`, the axes of
  /// the operation, is not empty.
  std::optional<Id> as_scalar(Id x, AxisSet among);
  Id compare(const char* relation, Id a, Id b);
  Id as_mask(Id truth, AxisSet axes);
  Id logic(const char* api, Id a, Id b);

  const Geometry& geometry_;
  /// The broadcasts already made in this section, for reuse.
  std::map<std::pair<Id, AxisSet>, Id> broadcasts_;
};

}  // namespace tilewright::ascendc
