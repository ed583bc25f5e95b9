// The instructions that products are made of. Each adds, to every lane of a register of sums, the
// products of `kGroup` neighbouring elements along the depth. Those elements fill one lane: a
// *word*.
//
// Each has a plain model, which is used where `InHardware` is false. That is how a machine tests
// the tiles of instructions that it lacks. The instructions are written as assembly, so that they
// need no compiler flag, and no other code can come to use them on a processor that lacks them.
#pragma once

#include "../../factor.h"
#include "../../memory.h"

namespace tilewright::prelude::products {

template <class T>
inline constexpr int kRegisterLanes = kVectorBytes / kBytes<T>;
template <class T>
using Register = Native<T, kRegisterLanes<T>>;

/// The base of each instruction below, with its types and the default shape of its tile. `T` is the
/// product's dtype, and `OperandType` is what the instruction takes, which may be wider.
template <class T, class OperandType>
struct Instruction {
  using Element = T;
  using Operand = OperandType;
  using Sum = SumOf<T>;
  static constexpr int kGroup = kBytes<Sum> / kBytes<Operand>;
  using Word = Choose<kGroup == 1, Sum, i32>;

  static constexpr int kStripRows = 6;
  /// The registers of sums for each row of a strip. A processor with 32 registers has room for 6 x
  /// 4 sums beside the operands, and one with 16 for 6 x 2.
  static constexpr int kPanelRegisters = kVectorBytes == 64 || isa::kSet == isa::Set::Neon ? 4 : 2;
  static constexpr int kPanelColumns = kPanelRegisters * kRegisterLanes<Sum>;
  static constexpr int kDepthPadding = kGroup;
  /// Whether the right operand must be unsigned. If so, packing adds 128 to each of its elements.
  static constexpr bool kOffsetsRight = false;
};

/// Element `Place` of each word, sign-extended. The elements have `Bits` bits.
template <int Bits, int Place>
TW_INLINE Register<i32> signed_part(Register<i32> words) {
  return (words << (32 - Bits * (Place + 1))) >> (32 - Bits);
}

template <class T>
struct MultiplyAdd : Instruction<T, SumOf<T>> {
  static constexpr const char* kName = isa::kFusedMultiplyAdd ? "FMA" : "multiply and add";
  using R = Register<SumOf<T>>;
  TW_INLINE static R add(R sums, R left, R right) { return isa::mul_add(left, right, sums); }
};

/// x86's pmaddwd, on INT8 that is widened to 16 bits. Its pmaddubsw would be faster, but saturates.
template <bool InHardware>
struct PairsOfShorts : Instruction<i8, i16> {
  static constexpr const char* kName = InHardware ? "pmaddwd" : "multiply and add";
  using R = Register<i32>;
  TW_INLINE static R add(R sums, R left, R right) {
    if constexpr (!InHardware) {
      return sums + signed_part<16, 0>(left) * signed_part<16, 0>(right) +
             signed_part<16, 1>(left) * signed_part<16, 1>(right);
    } else {
      // One statement, or the compiler would start many products early and run out of registers.
#if defined(TW_AVX2) || defined(TW_AVX512)
      R products;
      asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
          : "+v"(sums), "=&v"(products)
          : "v"(left), "v"(right));
#elif defined(__SSE2__) && !defined(TW_VECTOR_BYTES)
      asm("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(sums), "+&x"(left) : "x"(right));
#endif
      return sums;
    }
  }
};

/// x86's VNNI, which multiplies signed bytes by unsigned ones.
template <bool InHardware>
struct MixedBytes : Instruction<i8, i8> {
  static constexpr const char* kName = "VNNI";
  static constexpr bool kOffsetsRight = true;
  using R = Register<i32>;
  TW_INLINE static R add(R sums, R left, R right) {
    if constexpr (!InHardware) {
      return sums + signed_part<8, 0>(left) * (right & 255) +
             signed_part<8, 1>(left) * (right >> 8 & 255) +
             signed_part<8, 2>(left) * (right >> 16 & 255) +
             signed_part<8, 3>(left) * (right >> 24 & 255);
    } else {
#ifdef TW_AVX512
      asm("vpdpbusd %1, %2, %0" : "+v"(sums) : "v"(left), "v"(right));
#elif defined(TW_AVX2)
      asm("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sums) : "x"(left), "x"(right));
#endif
      return sums;
    }
  }
};

#ifdef TW_NEON
// clang 14 assembles `sdot` only if the whole file is built for it. So it is written as its
// encoding, and these symbols turn the name of a register into its number.
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".set .Lnumber_of_v\\n, \\n\n"
    ".endr");
#endif

/// Arm's dot product of signed bytes.
template <bool InHardware>
struct SignedBytes : Instruction<i8, i8> {
  static constexpr const char* kName = "sdot";
  using R = Register<i32>;
  TW_INLINE static R add(R sums, R left, R right) {
    if constexpr (!InHardware) {
      return sums + signed_part<8, 0>(left) * signed_part<8, 0>(right) +
             signed_part<8, 1>(left) * signed_part<8, 1>(right) +
             signed_part<8, 2>(left) * signed_part<8, 2>(right) +
             signed_part<8, 3>(left) * signed_part<8, 3>(right);
    } else {
#ifdef TW_NEON
      asm(".inst 0x4e809400 | .Lnumber_of_%0 | (.Lnumber_of_%1 << 5) | (.Lnumber_of_%2 << 16)"
          : "+w"(sums)
          : "w"(left), "w"(right));
#endif
      return sums;
    }
  }
};

/// AVX-512's dot product of BF16 pairs. Unlike its model, it takes subnormals to be zeros.
template <bool InHardware>
struct PairsOfBfloats : Instruction<bf16, bf16> {
  static constexpr const char* kName = "AVX-512 BF16";
  using R = Register<f32>;
  TW_INLINE static R add(R sums, Register<i32> left, Register<i32> right) {
    if constexpr (!InHardware) {
      return sums + R(left >> 16 << 16) * R(right >> 16 << 16) + R(left << 16) * R(right << 16);
    } else {
#ifdef TW_AVX512
      asm("vdpbf16ps %1, %2, %0" : "+v"(sums) : "v"(left), "v"(right));
#endif
      return sums;
    }
  }
};

}  // namespace tilewright::prelude::products
