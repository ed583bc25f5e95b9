// A log of one core's accesses to global memory, which is compared with the other cores' logs after
// the launch. Scalar accesses go through the core's data cache, so they can take effect at any time
// between the fill of a cache line and its flush.
#pragma once

#include <climits>
#include <map>

#include "chip/machine/memory.h"

namespace tilewright::npu {

struct Core;

/// Times are epochs: the parts of a core's run between its synchronisations with other cores. The
/// instruction ran in `epoch`, and may have reached memory at any time from `since` to `until`.
struct GlobalAccess {
  enum class Kind : std::uint8_t {
    Read,
    Write,
    AtomicWrite,
    DirtyLine,  ///< A cache line with a scalar write in it, all of which is written back.
  };
  static constexpr int kNeverFlushed = INT_MAX;
  /// As `local_address`, for bytes that the journal does not follow.
  static constexpr int kNotFollowed = -1;

  Range range;
  Call call;
  Kind kind = Kind::Read;
  bool is_scalar = false;
  int core = 0;
  int epoch = 0;
  int since = 0;
  int until = 0;
  std::int64_t number = 0;      ///< A copy's number on its pipe.
  size_t digest = 0;            ///< A hash of the bytes that a Write stored.
  int journal = 0;              ///< For a copy that reads: the journal's size after the copy.
  int local_address = 0;        ///< For a copy that reads: where the bytes went.
  bool keeps_extremes = false;  ///< The core's atomic mode is a maximum or a minimum.
  Pipe pipe = Pipe::S;
  /// For an access to several rows of a matrix, their number and stride. `range` is the first row.
  Repetition rows = {};
  /// For an access by SIMT threads, all the ranges that they used. `range` is the first of them.
  const Scatter* parts = nullptr;
  /// Whether this record stands for a copy of the bytes that a cache held, from `since` until they
  /// were read again. A write by another core in that time makes the copy stale.
  bool is_cached_copy = false;
};

/// The 950's caches of global memory, besides the scalar unit's: one for the loads of SIMT threads,
/// and one for multi-dimensional copies. Neither holds back stores, so only reads can go wrong.
enum class Cache : std::uint8_t { OfThreads, OfCopies };

size_t digest_of(const char* data, std::int64_t bytes);

class AccessLog {
 public:
  explicit AccessLog(Core& core) : core_(core) {}

  void copy_in(const GlobalPiece& from, std::int64_t local_address, size_t journal);
  void read_rows(const GlobalPiece& first, Repetition rows);
  void copy_out(const GlobalPiece& to, const char* data, bool atomic);
  void scalar_read(const GlobalPiece& from);
  void scalar_write(const GlobalPiece& to, const char* data);
  void flush(Range range);
  /// Logs accesses by SIMT threads. Returns the log's own copy of `parts`, whose address never
  /// changes.
  const Scatter& scatter(GlobalAccess::Kind kind, Scatter parts, bool is_cached);
  /// Notes that a read, which has been logged already, went through `cache` and may stay there.
  void read_through(Cache cache, Range range);
  /// Removes a range from `cache`. A range that ends at INT64_MAX stands for the whole cache.
  void drop(Cache cache, Range range);
  /// Call this as an epoch ends. `finished` says which instructions are known to be done by then.
  /// Every other copy is marked as possibly reaching memory in the next epoch.
  void delay_unfinished(const Clock& finished);
  void finish();

  std::deque<GlobalAccess> accesses;
  std::deque<Scatter> scatters;

 private:
  static constexpr int kLineBytes = 64;

  /// Some bytes of a line, and the latest call that touched them.
  struct Use {
    std::uint64_t bytes = 0;
    Call call;
    int epoch = 0;
  };
  struct Line {
    int filled = 0;
    Use read;
    Use written;
    /// Bytes that this core's copies have changed in memory since the line was filled.
    Use stale;
    std::array<char, kLineBytes> data;
  };

  /// The bytes that a cache may hold, each with the epoch in which it was first read. They can be
  /// stale only after the core has synchronised with others, which many kernels never do. So the
  /// reads of the epoch `listed_in` are just listed, and go into the slower map `since` on demand.
  struct Holdings {
    RangeMap<std::optional<int>> since;
    std::vector<const Scatter*> listed;
    Scatter listed_ranges;
    int listed_in = 0;
  };

  /// Returns a cache's holdings. The listed reads are first moved into the map, if they are from an
  /// earlier epoch or if `must` is set.
  Holdings& holdings_of(Cache cache, bool must);
  /// Logs an `is_cached_copy` record for each part of `range` that was cached in an earlier epoch.
  void note_reread(Holdings& holdings, Range range);
  /// Calls `see(address, line, bytes)` for the cached lines in a range, with a bit for each byte.
  template <class See>
  void for_each_line(Range range, const See& see);
  void require_flushed(Range range);
  void note_overwritten(Range range);
  void fill(Range range);
  void retire_reads(std::int64_t address, Line& line);
  void retire(std::int64_t address, Line& line, int until);
  [[nodiscard]] GlobalAccess now(GlobalAccess::Kind kind, Range range) const;

  Core& core_;
  std::map<std::int64_t, Line> lines_;
  std::array<Holdings, 2> caches_;
  size_t first_unfinished_ = 0;
};

}  // namespace tilewright::npu
