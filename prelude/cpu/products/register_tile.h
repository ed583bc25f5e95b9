// The innermost tile for vector instructions: one strip by one panel, with the sums in registers.
#pragma once

#include "instructions.h"
#include "packing.h"

namespace tilewright::prelude::products {

/// A strip, and the panels to multiply it by. `Right` is their element type. If that is narrower
/// than the instruction takes, it is widened as it is loaded, which suits a few strips.
template <class I, class Right>
struct StripProduct {
  typename I::Sum* sums{};
  i64 pitch{};
  bool is_first{};  ///< Whether the sums start from zero.
  const typename I::Operand* strip{};
  i64 strip_pitch{};
  i64 rows{};
  const Right* panels{};
  i64 column_stride{};
  i64 step{};  ///< The elements between one word of a column and the next.
  i64 columns{};
  i64 words{};
  /// While a panel is used, memory is prefetched from `ahead + column * ahead_stride` on, moving
  /// `ahead_step` bytes for every two words. That brings in the next block of a packed operand.
  u64 ahead{};
  i64 ahead_stride{};
  i64 ahead_step{};
};

/// The innermost loop. For each word of the depth, it multiplies every row of the strip by the
/// panel that starts at `column`. Each row has `Registers` registers of sums, so sum number `Each`
/// is for row `Each / Registers`.
template <int Registers, class I, class Right, int... Each>
TW_INLINE void add_outer_products(const StripProduct<I, Right>& job, i64 column,
                                  Sequence<Each...>) {
  using Word = typename I::Word;
  using Sums = Vec<typename I::Sum, kRegisterLanes<Word>>;
  constexpr int kWidth = kRegisterLanes<Word>;
  constexpr int kElements = kWidth * I::kGroup;
  const auto place = [&](int each) __attribute__((always_inline)) {
    return job.sums + each / Registers * job.pitch + column + each % Registers * kWidth;
  };
  typename Sums::Register sums[] = {(job.is_first ? Sums(0) : Sums::load(place(Each))).r[0]...};
  const Word* left = reinterpret_cast<const Word*>(job.strip);
  const i64 left_pitch = job.strip_pitch / I::kGroup;
  const Right* right = job.panels + column * job.column_stride;
  const i64 step = job.step;
  const auto add_word = [&]() __attribute__((always_inline)) {
    Register<Word> panel[Registers];
#pragma GCC unroll 4
    for (int i = 0; i < Registers; ++i) {
      panel[i] = Register<Word>(
          load_as<typename I::Operand>(right + i * kElements, 1, Lanes<kElements>{}).r[0]);
    }
    ((sums[Each] = I::add(sums[Each], Vec<Word, kWidth>(left[Each / Registers * left_pitch]).r[0],
                          panel[Each % Registers])),
     ...);
    ++left;
    right += step;
  };
  u64 ahead = job.ahead + column * job.ahead_stride;
  const i64 ahead_step = job.ahead_step;
  for (i64 pairs = job.words / 2; pairs > 0; --pairs, ahead += ahead_step) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
    add_word();
    add_word();
  }
  if (job.words % 2 != 0) add_word();
  (Sums{{}, sums[Each]}.store(place(Each)), ...);
}

/// Multiplies the strip by one panel. If that is the last and is not full, it uses fewer registers.
template <int Rows, int Registers, class I, class Right>
TW_INLINE void multiply_panel(const StripProduct<I, Right>& job, i64 column) {
  if constexpr (Registers > 1) {
    if (job.columns - column <= (Registers - 1) * kRegisterLanes<typename I::Sum>)
      return multiply_panel<Rows, Registers - 1>(job, column);
  }
  add_outer_products<Registers>(job, column, UpTo<Rows * Registers>{});
}

template <int Rows, class I, class Right>
[[gnu::noinline]] void multiply_panels(const StripProduct<I, Right>& job) {
  for (i64 column = 0; column < job.columns; column += I::kPanelColumns)
    multiply_panel<Rows, I::kPanelRegisters>(job, column);
}

/// Adds to the vector instruction `I` what BlockedProduct needs of an innermost tile.
template <class I>
struct RegisterTile : I {
  /// A strip is multiplied as if its rows were a multiple of this.
  static constexpr int kRowStep = 2;
  static void begin() {}
  static void end() {}

  template <class Right>
  static void multiply(const StripProduct<RegisterTile, Right>& job) {
    if (job.rows <= 2) return multiply_panels<2>(job);
    if (job.rows <= 4) return multiply_panels<4>(job);
    multiply_panels<6>(job);
  }
};

}  // namespace tilewright::prelude::products
