// The library calls, for when there are too few lines to give each thread one. A whole team then
// shares them. Every thread of the team must make the call, and wait for the team after it.
//
// `to`, `from` and `positions` are functions from a line's number to its Line in that operand.
#pragma once

#include "../lines.h"
#include "team.h"

namespace tilewright::prelude {
namespace detail {

/// Two arrays of `size` items. Each round of an algorithm reads one, and writes the other.
template <class T>
struct Rounds {
  T* read;
  T* written;

  TW_INLINE Rounds(void* scratch, i64 size)
      : read(static_cast<T*>(scratch)), written(read + size) {}

  TW_INLINE void finish_round(const Team& team) {
    team.wait();
    T* const latest = written;
    written = read;
    read = latest;
  }
};

/// Shares out `visit(line, place)` for each place of each line.
template <class Visit>
TW_INLINE void for_each_place(const Team& team, i64 lines, i64 places, const Visit& visit) {
  for (i64 task = team.thread(); task < lines * places; task += team.threads())
    visit(task / places, task % places);
}

/// A merge sort. It gives `length` positions for each line, of which the first `wanted` are set.
///
/// An element's place in a merged run is its place in its own run, plus the number of the other
/// run's elements that precede it. So each thread moves one element, after one binary search.
template <bool Descending, class From>
TW_INLINE const i32* merge_sort(const Team& team, void* scratch, i64 lines, const From& from,
                                i64 wanted, i64 length) {
  Rounds<i32> orders(scratch, lines * length);
  for_each_place(team, lines, length, [&](i64 line, i64 place) {
    orders.written[line * length + place] = static_cast<i32>(place);
  });
  orders.finish_round(team);
  for (i64 run = 1; run < length; run *= 2) {
    for_each_place(team, lines, length, [&](i64 line, i64 place) {
      const i64 rank = place & (run - 1);
      if (rank >= wanted) return;
      const i32* const order = orders.read + line * length;
      const auto values = from(line);
      const i64 other = (place - rank) ^ run;
      i64 low = 0;
      for (i64 high = min(min(run, wanted), length - other); low < high;) {
        const i64 middle = (low + high) / 2;
        if (precedes<Descending>(values, order[other + middle], order[place])) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      orders.written[line * length + (place & -(2 * run)) + rank + low] = order[place];
    });
    orders.finish_round(team);
  }
  return orders.read;
}

}  // namespace detail

template <bool Descending, class To, class From>
TW_INLINE void sort_lines(const Team& team, void* scratch, i64 lines, const To& to,
                          const From& from, i64 wanted, i64 length) {
  const i32* order = detail::merge_sort<Descending>(team, scratch, lines, from, wanted, length);
  detail::for_each_place(team, lines, min(wanted, length), [&](i64 line, i64 place) {
    to(line)[place] = order[line * length + place];
  });
}

/// Totals each chunk, scans those totals by doubling, and then scans each chunk from the total
/// before it. So the order of a sum follows from the length alone.
template <class Op, class T, class To, class From>
TW_INLINE void scan_lines(const Team& team, void* scratch, i64 lines, const To& to,
                          const From& from, i64 length) {
  using Total = ScanTotal<T>;
  constexpr auto kIdentity = Op::template kIdentity<Total>;
  const i64 chunks = (length + kScanChunk - 1) / kScanChunk;
  detail::Rounds<Total> totals(scratch, lines * chunks);
  detail::for_each_place(team, lines, chunks, [&](i64 line, i64 chunk) {
    const Line<T> source = from(line);
    Total total = kIdentity;
    for (i64 i = chunk * kScanChunk; i < min((chunk + 1) * kScanChunk, length); ++i)
      total = Op::combine(total, static_cast<Total>(source[i]));
    totals.written[line * chunks + chunk] = total;
  });
  totals.finish_round(team);
  for (i64 reach = 1; reach < chunks; reach *= 2) {
    detail::for_each_place(team, lines, chunks, [&](i64 line, i64 chunk) {
      const Total* const own = totals.read + line * chunks + chunk;
      totals.written[line * chunks + chunk] = chunk < reach ? *own : Op::combine(own[-reach], *own);
    });
    totals.finish_round(team);
  }
  detail::for_each_place(team, lines, chunks, [&](i64 line, i64 chunk) {
    const i64 start = chunk * kScanChunk;
    const Line<T> target = to(line);
    const Line<T> source = from(line);
    scan_line<Op, T>({&target[start], target.stride}, {&source[start], source.stride},
                     min(kScanChunk, length - start),
                     chunk == 0 ? kIdentity : totals.read[line * chunks + chunk - 1]);
  });
}

/// Sorts the positions, so that equal ones are neighbours and keep their order. The thread that
/// has the first of them applies them all, which gives the bits that one thread alone would.
///
/// Each run of `alike` lines has the same positions, which are sorted once.
template <class Op, class T, class To, class From, class Positions>
TW_INLINE void scatter_lines(const Team& team, void* scratch, i64 lines, i64 alike, const To& to,
                             const From& from, const Positions& positions, i64 length,
                             Indexing indexing) {
  const i64 distinct = div(lines, alike);
  const i32* const orders = detail::merge_sort<false>(
      team, scratch, distinct, [&](i64 one) { return positions(one * alike); }, length, length);
  // Neighbouring threads take neighbouring lines, which are usually neighbours in memory.
  detail::for_each_place(team, length, lines, [&](i64 place, i64 line) {
    const i32* const order = orders + line / alike * length;
    const auto own = positions(line);
    const auto position = own[order[place]];
    if ((place > 0 && own[order[place - 1]] == position) || !indexing.accepts(position)) return;
    T* const target = to(line).first + static_cast<i64>(position) * indexing.stride;
    const Line<T> source = from(line);
    for (; place < length && own[order[place]] == position; ++place)
      detail::update<Op, T>({target, 0}, {&source[order[place]], 0}, 1);
  });
}

}  // namespace tilewright::prelude
