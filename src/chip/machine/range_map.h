#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "tiling/tiling.h"

namespace tilewright::npu {

using tiling::Range;

/// A value for each address, kept as disjoint ranges. Most addresses have none.
template <class Value>
class RangeMap {
 public:
  [[nodiscard]] bool empty() const { return segments_.empty(); }

  [[nodiscard]] bool has_any(Range range) const {
    const auto at = segments_.upper_bound(range.first);
    return at != segments_.end() && at->second.first < range.last;
  }

  /// Calls `see(part, value)` for each part of the range that has a value.
  template <class See>
  void visit(Range range, const See& see) const {
    auto at = segments_.upper_bound(range.first);
    for (; at != segments_.end() && at->second.first < range.last; ++at) {
      see(Range{std::max(range.first, at->second.first), std::min(range.last, at->first)},
          at->second.value);
    }
  }

  /// Calls `change(value)` for each part of the range, with a new value where there was none.
  template <class Change>
  void update(Range range, const Change& change) {
    auto at = split(range.first);
    for (std::int64_t next = range.first; next < range.last; next = at++->first) {
      if (at == segments_.end() || at->second.first > next) {
        const std::int64_t last = at == segments_.end() ? range.last : at->second.first;
        at = segments_.emplace_hint(at, std::min(last, range.last), Segment{next, {}});
      } else if (at->first > range.last) {
        at = std::prev(split(range.last));
      }
      change(at->second.value);
    }
  }

  void assign(Range range, const Value& value) {
    if (range.first >= range.last) return;
    const auto same = segments_.find(range.last);
    if (same != segments_.end() && same->second.first == range.first) {
      same->second.value = value;
      return;
    }
    erase(range);
    segments_.emplace(range.last, Segment{range.first, value});
  }

  void erase(Range range) {
    if (range.first >= range.last) return;
    split(range.first);
    const auto end = split(range.last);
    segments_.erase(segments_.upper_bound(range.first), end);
  }

 private:
  struct Segment {
    std::int64_t first;
    Value value;
  };

  /// Cuts the segment that straddles `address`, and gives the first one from there on.
  auto split(std::int64_t address) {
    const auto at = segments_.upper_bound(address);
    if (at != segments_.end() && at->second.first < address) {
      segments_.emplace_hint(at, address, at->second);
      at->second.first = address;
    }
    return at;
  }

  /// Keyed by the address just past each segment's end.
  std::map<std::int64_t, Segment> segments_;
};

}  // namespace tilewright::npu
