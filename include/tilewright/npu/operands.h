// The types in which the headers in compat/ pass operands to the core model. Nothing in
// tilewright::npu is public API. Every kernel includes this file, so it keeps to C++17 and includes
// little.
#pragma once

#include <cstdint>

#include "tilewright/dtype.h"

namespace tilewright::npu {

/// Vector instructions and copies address local memory in blocks of this size.
inline constexpr int kBlockBytes = 32;
/// A vector instruction works in steps called repeats, each over this many bytes.
inline constexpr int kRepeatBytes = 256;

struct Site {
  const char* file = "";
  int line = 0;
};

/// The caller's file and line, when used as a default argument.
constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {file, line};
}

/// A call of the kernel API: the function's name as the kernel spelled it, and the place.
struct Call {
  const char* name = "";
  Site site;
};

/// The element types that have no DType. Each is held in an unsigned integer of its size.
enum class Encoding : std::uint8_t { Plain, E4M3, E5M2, HiFloat8, E8M0, E2M1, E1M2, Complex };

/// An element type. A 4-bit integer is Int8 with `bits` of 4. A type that can only be copied, such
/// as a struct, is UInt64 with `bits` set to its real size.
struct Type {
  DType dtype = DType::UInt8;
  std::int16_t bits = 8;
  Encoding encoding = Encoding::Plain;

  [[nodiscard]] constexpr int bytes() const { return (bits + 7) / 8; }
  [[nodiscard]] constexpr bool is_narrow_float() const {
    return encoding != Encoding::Plain && encoding != Encoding::Complex;
  }
};

/// The rounding that only casts to hifloat8_t have. The tile language has no use for it, so
/// CastMode does not name it.
inline constexpr auto kHybridRounding = static_cast<CastMode>(static_cast<int>(CastMode::Odd) + 1);

/// A vector core has S, V, Mte2 and Mte3. A cube core has all but V.
enum class Pipe : std::uint8_t { S, V, Mte2, Mte3, M, Mte1, Fix, All };

/// The pipe that raises an event's flag, and the one that waits for it.
struct Route {
  Pipe from = Pipe::S;
  Pipe to = Pipe::S;
};

/// The cores that run each block. The mixed types add a cube core to one or two vector cores.
enum class KernelType : std::uint8_t {
  VectorOnly,
  CubeOnly,
  VectorsThatMeet,  ///< As VectorOnly, but the cores may wait for each other.
  CubesThatMeet,
  MixedWithOneVector,
  MixedWithTwoVectors,
};

/// What a buffer is for, which decides its memory and its queue's events. In TPosition's order.
enum class Position : std::uint8_t {
  // clang-format off
  Global, A1, A2, B1, B2, C1, C2, CO1, CO2, VecIn, VecOut, VecCalc, Spm, Tscm, ScalesToGlobal, ScalesToLocal,
  // clang-format on
};

/// The id of a buffer or a queue that has not been set up.
inline constexpr int kUnbound = -1;
/// Like kUnbound, but returned by a call that has already been reported, so that later uses add no
/// further findings.
inline constexpr int kReported = -2;

struct LocalView {
  std::int64_t address = 0;
  std::int64_t bytes = 0;
  int buffer = kUnbound;
};

struct GlobalView {
  char* base = nullptr;       ///< As given to SetGlobalBuffer. It identifies the allocation.
  std::int64_t offset = 0;    ///< In bytes.
  std::int64_t declared = 0;  ///< Bytes from `base`, or 0 if the kernel did not say.
  bool bound = false;
};

/// The view, moved on by `elements`. The offset wraps on overflow, as the kernel's own arithmetic
/// would.
constexpr GlobalView advanced(GlobalView view, std::uint64_t elements, std::uint64_t bytes_each) {
  view.offset = static_cast<std::int64_t>(view.offset + elements * bytes_each);
  return view;
}

/// A tensor in local memory, or a scalar. Strides are in blocks, from start to start.
struct Operand {
  LocalView view;
  Type type;
  std::int64_t block_stride = 1;
  std::int64_t repeat_stride = 8;
  bool is_scalar = false;
  std::uint64_t scalar = 0;  ///< Its bytes.
};

/// The elements that a vector instruction works on.
struct Span {
  enum class Form : std::uint8_t { Count, LeadingLanes, LaneBits };
  Form form = Form::Count;
  std::uint64_t length = 0;  ///< The count, or the number of leading lanes.
  const std::uint64_t* lane_bits = nullptr;
  std::int64_t repeats = 1;
  /// If false, the instruction uses the mask that is already in the register.
  bool sets_mask = true;
};

/// What is computed for each element. With a scalar operand, Add is Adds, and so on.
enum class Op : std::uint8_t {
  // clang-format off
  Add, Sub, Mul, Div, Max, Min, AddRelu, SubRelu,
  Abs, Exp, Ln, Sqrt, Reciprocal, Rsqrt, Relu, LeakyRelu,
  Not, And, Or, ShiftLeft, ShiftRight, ShiftRightRounding,
  MulAddDst, FusedMulAdd, MulAddRelu, Copy,
  // Those that the 950 adds.
  Neg, AbsSub, ExpSub, MulHigh, Fma, Clamp, RoundAway, Hypot,
  // The high-level functions.
  Floor, Ceil, Trunc, Round, Frac, Sin, Cos, Tan, Asin, Acos, Atan, Asinh, Acosh, Atanh,
  Sinh, Cosh, Tanh, Erf, Erfc, Sigmoid, Sign, Log, Log2, Log10, Power, Fmod, Xor,
  ClampMin, ClampMax, Gelu, FasterGelu, FasterGeluV2, Swish, SwiGlu, GeGlu, ReGlu,
  // Internal: clamps a 16-bit float to the finite range and turns NaN to 0, as the saturation flag
  // does.
  Saturate,
  // clang-format on
};

/// On the 950, Exp, Div and their kin take subnormal inputs and results for 0, unless told not to.
enum class Subnormals : std::uint8_t { AsTheChipDoes, Kept };

enum class Comparison : std::uint8_t { Less, Greater, Equal, LessEqual, GreaterEqual, NotEqual };
enum class SelectMode : std::uint8_t { FirstBits, TensorScalar, TensorTensor };
enum class Reduction : std::uint8_t { Sum, Max, Min };

}  // namespace tilewright::npu
