// The innermost tile for Intel's AMX. It has eight matrix registers, each of 16 rows of 64 bytes.
// Four hold a 32 by 32 square of sums, two hold rows of a strip, and two hold words of a panel.
#pragma once

#include "register_tile.h"

namespace tilewright::prelude::products {

inline constexpr int kMatrixRows = 16;
inline constexpr int kMatrixRowBytes = 64;

/// AMX's instructions. Their template arguments are register numbers. `T` is i8 or bf16.
template <class T>
struct MatrixUnit {
#ifdef __x86_64__
  static void configure() {
    struct alignas(64) Configuration {
      u8 palette = 1;
      u8 reserved[15] = {};
      u16 row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      u8 rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kAllOfFullSize;
    asm volatile("ldtilecfg %0" : : "m"(kAllOfFullSize));
  }
  static void release() { asm volatile("tilerelease"); }
  template <int To>
  TW_INLINE static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "n"(To));
  }
  template <int To>
  TW_INLINE static void load(const void* from, i64 pitch_bytes) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(from), "r"(pitch_bytes), "n"(To)
                 : "memory");
  }
  template <int From>
  TW_INLINE static void store(void* to, i64 pitch_bytes) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)"
                 :
                 : "r"(to), "r"(pitch_bytes), "n"(From)
                 : "memory");
  }
  template <int Sums, int Left, int Right>
  TW_INLINE static void add_product() {
    if constexpr (kSame<T, i8>) {
      asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(Left), "n"(Right));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "n"(Sums), "n"(Left), "n"(Right));
    }
  }
#endif
};

/// What RegisterTile is for vector instructions. `Unit` is MatrixUnit, or a plain model of it for
/// tests on a processor without AMX.
template <class T, class Unit = MatrixUnit<T>>
struct AmxTile : Instruction<T, T> {
  static constexpr const char* kName = "AMX";
  static constexpr int kStripRows = 2 * kMatrixRows;
  static constexpr int kRowStep = kMatrixRows;
  static constexpr int kPanelColumns = 32;
  static constexpr int kDepthPadding = kMatrixRowBytes / kBytes<T>;
  static void begin() { Unit::configure(); }
  static void end() { Unit::release(); }

  static void multiply(const StripProduct<AmxTile, T>& job) {
    for (i64 column = 0; column < job.columns; column += kPanelColumns)
      job.rows > kMatrixRows ? multiply_panel<true>(job, column)
                             : multiply_panel<false>(job, column);
  }

 private:
  template <bool BothHalves>
  TW_INLINE static void multiply_panel(const StripProduct<AmxTile, T>& job, i64 column) {
    const i64 sums_pitch = job.pitch * 4;
    const auto place = [&](int matrix) __attribute__((always_inline)) {
      return job.sums + matrix / 2 * kMatrixRows * job.pitch + column + matrix % 2 * 16;
    };
    const auto for_each_matrix = [&](const auto& work) __attribute__((always_inline)) {
      work(Sequence<0, 1>{});
      if constexpr (BothHalves) work(Sequence<2, 3>{});
    };
    for_each_matrix([&]<int... M>(Sequence<M...>) {
      ((job.is_first ? Unit::template zero<M>() : Unit::template load<M>(place(M), sums_pitch)),
       ...);
    });
    const T* const panel = job.panels + column * job.column_stride;
    const i64 strip_pitch = job.strip_pitch * kBytes<T>;
    u64 ahead = job.ahead + column * job.ahead_stride;
    for (i64 word = 0; word < job.words; word += kMatrixRows) {
      const T* const left = job.strip + word * AmxTile::kGroup;
      const T* const right = panel + word * job.step;
      Unit::template load<4>(left, strip_pitch);
      Unit::template load<6>(right, job.step * kBytes<T>);
      Unit::template add_product<0, 4, 6>();
      Unit::template load<7>(right + kDepthPadding, job.step * kBytes<T>);
      Unit::template add_product<1, 4, 7>();
      if constexpr (BothHalves) {
        Unit::template load<5>(left + kMatrixRows * job.strip_pitch, strip_pitch);
        Unit::template add_product<2, 5, 6>();
        Unit::template add_product<3, 5, 7>();
      }
      for (int pair = 0; pair < kMatrixRows / 2; ++pair, ahead += job.ahead_step)
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(*-int-to-ptr)
    }
    for_each_matrix(
        [&]<int... M>(Sequence<M...>) { (Unit::template store<M>(place(M), sums_pitch), ...); });
  }
};

}  // namespace tilewright::prelude::products
