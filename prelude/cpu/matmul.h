// One tile of a matrix product, into a buffer that the nest's epilogue then reads from cache.
//
// With many rows, a block of B is packed into L2 and every six rows of A run over it, with their
// sums in registers. With a few rows, B is read just once, where it lies.
//
// This does not depend on a kernel, so the library carries it ready built for each instruction set.
#pragma once

#include "../factor.h"
#include "../indices.h"
#include "../reduce.h"
#include "caches.h"
#include "transpose.h"

namespace tilewright::prelude {

/// Which stride of B is 1.
enum class Dense : u8 { AlongLines, AlongDepth, Neither };

/// A tile has room for whole register tiles: a multiple of 12 rows, and of four registers of
/// columns.
inline constexpr int kMostPackedColumns = 128;

namespace detail {

inline constexpr int kFewRows = 4;
inline constexpr int kPanelRows = 6;
inline constexpr int kPanelRegisters = kVectorBytes == 64 ? 4 : 2;
inline constexpr int kPackedDepth = 256;
inline constexpr int kFewRowsDepth = 4096;

template <class T>
inline constexpr int kRegisterLanes = kSame<T, f64> ? kFewestLanes / 2 : kFewestLanes;
/// Vectors of this many sums make one step along the depth.
inline constexpr int kStep = kFewestLanes;

template <class T, int N, int Tail>
TW_INLINE auto load_wide(const T* from, Lanes<N, Tail> lanes) {
  return convert<SumOf<T>>(load(from, lanes));
}

template <class V>
TW_INLINE V add_product(const V& a, const V& b, const V& sum) {
  if constexpr (Floats<V>) {
    return mul_add(a, b, sum);
  } else {
    return sum + small_product(a, b);
  }
}

/// Widens `rows` rows of A into `Rows` rows that are `pitch` apart, padded with zeros.
template <int Rows, class T>
[[gnu::noinline]] void pack_rows(SumOf<T>* to, i64 pitch, Factor<T> a, i64 rows, i64 depth) {
  using V = Vec<SumOf<T>, kStep>;
  for (i64 row = 0; row < Rows; ++row) {
    for (i64 k = 0; k < depth; k += kStep) {
      const Lanes<kStep, kAnyTail> lanes{depth - k};
      V values = 0;
      if (row < rows)
        values = a.depth_stride == 1
                     ? load_wide(a.at(row, k), lanes)
                     : convert<SumOf<T>>(gather(a.at(row, k), a.depth_stride, lanes));
      values.store(to + row * pitch + k);
    }
  }
}

template <int Pitch, class T, int... I>
TW_INLINE void pack_square(SumOf<T>* to, Factor<T> b, Sequence<I...> each) {
  constexpr int kWidth = sizeof...(I);
  Vec<SumOf<T>, kWidth> rows[] = {load_wide(b.at(I, 0), Lanes<kWidth>{})...};
  transpose<kWidth / 2>(rows, each);
  (rows[I].store(to + I * Pitch), ...);
}

/// Widens a block of B into panels of N columns, each of them dense and padded with zeros.
template <int N, Dense Layout, class T>
[[gnu::noinline]] void pack_panels(SumOf<T>* to, Factor<T> b, i64 columns, i64 depth) {
  if constexpr (Layout == Dense::AlongLines) {
    for (i64 k = 0; k < depth; ++k) {
      prefetch<kMostPackedColumns>(b.first, (k + 8) * b.depth_stride);
      for (i64 j = 0; j < columns; j += N)
        load_wide(b.at(j, k), Lanes<N, kAnyTail>{columns - j}).store(to + j * depth + k * N);
    }
  } else {
    constexpr int kWidth = kRegisterLanes<T>;
    for (i64 j = 0; j < columns; j += N, to += N * depth) {
      i64 k = 0;
      for (; Layout == Dense::AlongDepth && j + N <= columns && k + kWidth <= depth; k += kWidth) {
        for (int part = 0; part < N; part += kWidth) {
          pack_square<N, T>(to + k * N + part, {b.at(j + part, k), b.line_stride, 1},
                            UpTo<kWidth>{});
        }
      }
      for (; k < depth; ++k)
        convert<SumOf<T>>(gather(b.at(j, k), b.line_stride, Lanes<N, kAnyTail>{columns - j}))
            .store(to + k * N);
    }
  }
}

/// Adds the outer products of columns of A and rows of B to a register tile.
template <class S, class T, int N, int Tail, int... Row>
TW_INLINE void add_outer_products(S* c, i64 pitch, bool fresh, const S* a, i64 a_pitch, const T* b,
                                  i64 b_pitch, Lanes<N, Tail> lanes, i64 depth, Sequence<Row...>) {
  using V = Vec<S, N>;
  V sums[] = {(fresh ? V(0) : V::load(c + Row * pitch))...};
#pragma GCC unroll 2
  for (i64 k = 0; k < depth; ++k) {
    const V row = convert<S>(load(b + k * b_pitch, lanes));
    ((sums[Row] = add_product(V(a[Row * a_pitch + k]), row, sums[Row])), ...);
  }
  (sums[Row].store(c + Row * pitch), ...);
}

/// The last panel takes only the registers that it needs.
template <int Registers, class S>
TW_INLINE void multiply_panel(S* c, i64 pitch, bool fresh, const S* a, i64 a_pitch, const S* panel,
                              i64 b_pitch, i64 columns, i64 depth) {
  constexpr int kWidth = kRegisterLanes<S>;
  if constexpr (Registers > 1) {
    if (columns <= (Registers - 1) * kWidth)
      return multiply_panel<Registers - 1>(c, pitch, fresh, a, a_pitch, panel, b_pitch, columns,
                                           depth);
  }
  add_outer_products(c, pitch, fresh, a, a_pitch, panel, b_pitch, Lanes<Registers * kWidth>{},
                     depth, UpTo<kPanelRows>{});
}

/// The panel of B that starts at column j is at `panels.at(j, 0)`.
template <class S>
[[gnu::noinline]] void multiply_panels(S* c, i64 pitch, bool fresh, const S* a, i64 a_pitch,
                                       Factor<S> panels, i64 columns, i64 depth) {
  for (i64 j = 0; j < columns; j += kPanelRegisters * kRegisterLanes<S>) {
    multiply_panel<kPanelRegisters>(c + j, pitch, fresh, a, a_pitch, panels.at(j, 0),
                                    panels.depth_stride, columns - j, depth);
  }
}

template <Dense Layout, class T>
[[gnu::noinline]] void multiply_packed(SumOf<T>* c, i64 pitch, Factor<T> a, Factor<T> b, i64 rows,
                                       i64 columns, i64 depth) {
  using S = SumOf<T>;
  constexpr int kPanel = kPanelRegisters * kRegisterLanes<T>;
  alignas(64) S packed[kPackedDepth * kMostPackedColumns];
  alignas(64) S strip[kPanelRows * kPackedDepth];
  // A narrow B of whole, aligned registers is as good as packed.
  const bool is_packed = kSame<S, T> && Layout == Dense::AlongLines && b.depth_stride == columns &&
                         (reinterpret_cast<u64>(b.first) | columns * sizeof(T)) % kVectorBytes == 0;
  for (i64 k = 0; k == 0 || k < depth; k += kPackedDepth) {
    const i64 block = min(depth - k, kPackedDepth);
    const Factor<S> panels = is_packed
                                 ? Factor<S>{reinterpret_cast<const S*>(b.at(0, k)), 1, columns}
                                 : Factor<S>{packed, block, kPanel};
    if (!is_packed)
      pack_panels<kPanel, Layout, T>(packed, {b.at(0, k), b.line_stride, b.depth_stride}, columns,
                                     block);
    for (i64 i = 0; i < rows; i += kPanelRows) {
      const bool in_place = kSame<S, T> && a.depth_stride == 1 && i + kPanelRows <= rows;
      if (!in_place)
        pack_rows<kPanelRows, T>(strip, kPackedDepth, {a.at(i, k), a.line_stride, a.depth_stride},
                                 rows - i, block);
      multiply_panels(c + i * pitch, pitch, k == 0,
                      in_place ? reinterpret_cast<const S*>(a.at(i, k)) : strip,
                      in_place ? a.line_stride : kPackedDepth, panels, columns, block);
    }
  }
}

/// Adds the dot products of `Rows` rows of A and `Columns` columns of B. Sum I is for row
/// I / Columns. Columns past the last repeat it, into the tile's padding.
template <int Columns, class T, int... I>
TW_INLINE void add_dot_products(SumOf<T>* c, i64 pitch, bool fresh, const SumOf<T>* a, Factor<T> b,
                                i64 columns, i64 depth, Sequence<I...>) {
  using V = Vec<SumOf<T>, kStep>;
  V sums[] = {(void(I), V(0))...};
  const T* const lines[] = {b.at(min(I % Columns, columns - 1), 0)...};
  const auto step = [&](i64 k, auto lanes) __attribute__((always_inline)) {
    ((sums[I] = add_product(V::load(a + I / Columns * kFewRowsDepth + k),
                            load_wide(lines[I % Columns] + k, lanes), sums[I])),
     ...);
  };
  i64 k = 0;
  for (; k + kStep <= depth; k += kStep) step(k, Lanes<kStep>{});
  if (k < depth) step(k, Lanes<kStep, kAnyTail>{depth - k});
  const auto finish = [&](SumOf<T>& total, const V& sum) __attribute__((always_inline)) {
    total = (fresh ? 0 : total) + sum.template fold<Add>();
  };
  (finish(c[I / Columns * pitch + I % Columns], sums[I]), ...);
}

template <int Rows, Dense Layout, class T>
[[gnu::noinline]] void multiply_few_rows(SumOf<T>* c, i64 pitch, Factor<T> a, Factor<T> b, i64 rows,
                                         i64 columns, i64 depth) {
  alignas(64) SumOf<T> strip[Rows * kFewRowsDepth];
  for (i64 k = 0; k == 0 || k < depth; k += kFewRowsDepth) {
    const i64 block = min(depth - k, kFewRowsDepth);
    pack_rows<Rows, T>(strip, kFewRowsDepth, {a.at(0, k), a.line_stride, a.depth_stride}, rows,
                       block);
    if constexpr (Layout == Dense::AlongDepth) {
      constexpr int kColumns = Rows <= 2 ? 4 : kPanelRegisters;
      for (i64 j = 0; j < columns; j += kColumns) {
        add_dot_products<kColumns, T>(c + j, pitch, k == 0, strip, {b.at(j, k), b.line_stride, 1},
                                      columns - j, block, UpTo<Rows * kColumns>{});
      }
    } else {
      // A few rows of B at a time, from end to end, so that the prefetcher can follow them.
      constexpr int kLanes = (Rows <= 2 ? 4 : kPanelRegisters) * kRegisterLanes<T>;
      constexpr int kStreams = 16;
      for (i64 d = 0; d == 0 || d < block; d += kStreams) {
        for (i64 j = 0; j < columns; j += kLanes) {
          const auto add = [&](auto lanes) __attribute__((always_inline)) {
            add_outer_products(c + j, pitch, k + d == 0, strip + d, kFewRowsDepth, b.at(j, k + d),
                               b.depth_stride, lanes, min(block - d, kStreams), UpTo<Rows>{});
          };
          j + kLanes <= columns ? add(Lanes<kLanes>{}) : add(Lanes<kLanes, kAnyTail>{columns - j});
        }
      }
    }
  }
}

template <Dense Layout, class T>
void multiply_as(SumOf<T>* tile, i64 pitch, Factor<T> a, Factor<T> b, i64 rows, i64 columns,
                 i64 depth) {
  if constexpr (Layout != Dense::Neither) {
    if (rows == 1) return multiply_few_rows<1, Layout>(tile, pitch, a, b, rows, columns, depth);
    if (rows <= kFewRows)
      return multiply_few_rows<kFewRows, Layout>(tile, pitch, a, b, rows, columns, depth);
  }
  for (i64 j = 0; j < columns; j += kMostPackedColumns) {
    multiply_packed<Layout, T>(tile + j, pitch, a, {b.at(j, 0), b.line_stride, b.depth_stride},
                               rows, min(columns - j, kMostPackedColumns), depth);
  }
}

}  // namespace detail

/// Fills `rows` by `columns` of the tile.
template <class T>
void multiply_tile(SumOf<T>* tile, i64 pitch, Factor<T> a, Factor<T> b, i64 rows, i64 columns,
                   i64 depth) {
  const auto multiply = b.line_stride == 1    ? detail::multiply_as<Dense::AlongLines, T>
                        : b.depth_stride == 1 ? detail::multiply_as<Dense::AlongDepth, T>
                                              : detail::multiply_as<Dense::Neither, T>;
  multiply(tile, pitch, a, b, rows, columns, depth);
  isa::finish_vector_work();
}

}  // namespace tilewright::prelude
