#include <gtest/gtest.h>

#include "compiler/ir/print.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

namespace tilewright::ir {
namespace {

/// Writes IR directly, so that it can also be wrong. The arguments are x and out, both FP32[4].
struct Sketch {
  Sketch() {
    program.name = "k";
    program.declared_shapes = {{4}, {4}};
    program.buffers = {{"x", DType::Float32, {4}}, {"out", DType::Float32, {4}}};
  }

  ValueId add(Op op, std::vector<ValueId> args, Attributes attributes = {},
              DType dtype = DType::Float32) {
    const auto value = static_cast<ValueId>(program.nodes.size());
    program.nodes.push_back(
        {op, Type::full(dtype, {4}), std::move(args), std::move(attributes), {}});
    program.body.push_back({Define{value}});
    return value;
  }
  ValueId load() { return add(Op::Load, {}, Load{0}); }
  ValueId constant(double value) {
    return add(Op::Constant, {}, Scalar::from_real(DType::Float32, value));
  }
  void store(ValueId value, const Index& offset = 0) {
    program.body.push_back({Store{1, {offset}, value, {}}});
  }

  /// The operations that are left after all the passes.
  [[nodiscard]] std::string optimised(bool overlapping = false) const {
    Layout layout{{{1}, {1}}, {0, 1}, {}};
    if (overlapping) layout.overlaps = {{0, 1}};
    const Program result = passes::optimise(program, layout, passes::kCpuSplitting);
    EXPECT_EQ(to_text(passes::optimise(result, layout, passes::kCpuSplitting)), to_text(result))
        << "a second run changes it";
    std::string names;
    walk(result.body, [&](const Statement& statement) {
      const auto* define = std::get_if<Define>(&statement.kind);
      names += (define != nullptr ? to_text(result.nodes[define->value].op) : "store") + " ";
    });
    return names;
  }

  [[nodiscard]] bool is_refused_for(std::string_view rule) const {
    try {
      verify(program, "a test");
    } catch (const InternalError& error) {
      return std::string_view(error.what()).find(rule) != std::string_view::npos;
    }
    return false;
  }

  Program program;
};

TEST(Printer, ShowsTypesOperandsAndStores) {
  Sketch s;
  s.store(s.add(Op::Mul, {s.load(), s.constant(0.1)}));
  EXPECT_EQ(to_text(s.program),
            "kernel k {\n"
            "  argument x: FP32[4]\n"
            "  argument out: FP32[4]\n"
            "  %0: FP32[4] = load x\n"
            "  %1: FP32[4] = constant 0.1\n"
            "  %2: FP32[4] = mul %0, %1\n"
            "  store %2 to out at [0]\n"
            "}\n");
}

TEST(Verifier, RefusesWhatBreaksARule) {
  Sketch arity;
  arity.add(Op::Add, {arity.load()});
  EXPECT_TRUE(arity.is_refused_for("number of operands"));

  Sketch dtype;
  dtype.add(Op::Xor, {dtype.load(), dtype.load()});
  EXPECT_TRUE(dtype.is_refused_for("does not take this dtype"));

  Sketch order;
  order.add(Op::Neg, {1});
  order.load();
  EXPECT_TRUE(order.is_refused_for("value is used outside its scope"));

  Sketch symbol;
  symbol.store(symbol.load(), index_of({Symbol::Kind::Loop, 0}));
  EXPECT_TRUE(symbol.is_refused_for("symbol is used outside its scope"));
}

TEST(OpTable, EachPrimitiveHasAMeaningForEachOfItsDTypes) {
  for (const OpInfo& row : all_ops()) {
    if (!is_primitive(row.op)) continue;
    EXPECT_EQ(row.real != nullptr, (row.dtypes & kFloats) != 0) << row.name;
    EXPECT_EQ(row.integer != nullptr, (row.dtypes & kIntegers) != 0) << row.name;
    EXPECT_EQ(find_primitive(row.name), &row);
  }
}

TEST(Passes, ConstantsFoldAndDeadValuesGo) {
  Sketch s;
  s.add(Op::Exp, {s.load()});
  s.store(s.add(Op::Sqrt, {s.constant(4)}));
  EXPECT_EQ(s.optimised(), "constant store ");
}

TEST(Passes, OnlyAnExactRoundTripIsDropped) {
  for (const DType through : {DType::Float64, DType::Float16}) {
    Sketch s;
    s.store(s.add(Op::Cast, {s.add(Op::Cast, {s.load()}, Cast{}, through)}, Cast{}));
    EXPECT_EQ(s.optimised(), through == DType::Float64 ? "load store " : "load cast cast store ");
  }
}

TEST(Passes, OnlyAnExactDivisionBecomesAProduct) {
  for (const double divisor : {8.0, 3.0, 0x1p-149}) {
    Sketch s;
    s.store(s.add(Op::Div, {s.load(), s.constant(divisor)}));
    EXPECT_EQ(s.optimised(),
              divisor == 8 ? "load constant mul store " : "load constant div store ");
  }
}

TEST(Passes, AProductFusesOnlyIntoItsOneUse) {
  Sketch once;
  const ValueId x = once.load();
  once.store(once.add(Op::Add, {once.add(Op::Mul, {x, x}), x}));
  EXPECT_EQ(once.optimised(), "load mul_add store ");

  Sketch twice;
  const auto square = [&] { return twice.add(Op::Mul, {twice.load(), twice.load()}); };
  twice.store(twice.add(Op::Sub, {square(), square()}));
  EXPECT_EQ(twice.optimised(), "load mul sub store ");
}

TEST(Passes, LoadsMergeUnlessAStoreMayComeBetween) {
  Sketch s;
  s.store(s.load());
  s.store(s.load());
  EXPECT_EQ(s.optimised(), "load store store ");
  EXPECT_EQ(s.optimised(true), "load store load store ");
}

}  // namespace
}  // namespace tilewright::ir
