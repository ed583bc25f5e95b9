// Checks the loads, stores and atomics of one SIMT call.
//
// Nothing but a barrier orders two threads. So any two that share a byte between the same two
// barriers race, whichever of them the model ran first, and it is enough to remember for each byte
// which thread has used it since the last barrier.
#pragma once

#include <functional>

#include "chip/checks/garbage.h"

namespace tilewright::npu {

class Instruction;

enum class ThreadAccess : std::uint8_t { Load, UncachedLoad, Store, Atomic };

/// An access through a plain pointer.
struct RawAccess {
  const char* pointer;
  std::int64_t bytes;
  ThreadAccess kind;
};

class ThreadAccesses {
 public:
  void begin(Core& core);
  /// Records an access. Call this before the access is made, with the core's current call set.
  /// `is_kernels` says whether the kernel's own code makes it, as opposed to the code that launches
  /// the threads. Only the kernel is at fault for an access outside the device's memory.
  void add(int thread, const RawAccess& access, bool is_kernels);
  /// Checks the pending stores, now that their values are in memory. Call this before another
  /// thread runs.
  void settle() {
    if (!stores_.empty()) settle_stores();
  }
  void pass_barrier();
  /// Hands all the accesses to the other checks, as those of one instruction.
  void finish(Instruction& instruction);

  /// Warns that a shuffle gives a thread garbage, and returns a marker to use as its value. The
  /// model cannot track a thread's variables, so it looks for the marker in later stores, and makes
  /// the warning an error if it finds it.
  std::uint64_t poison(Type type, const std::function<std::string()>& message);

 private:
  static constexpr int kLineBytes = 64;
  static constexpr int kKinds = 4;
  static constexpr std::uint16_t kSeveral = UINT16_MAX;
  static constexpr std::uint32_t kNone = UINT32_MAX;

  /// What is known of 64 bytes of memory. Each 64-bit set has a bit for each byte. Lines of local
  /// memory are told from global ones by a negative address: kLocalCapacity is subtracted from it.
  struct Line {
    std::int64_t address;
    std::array<std::uint64_t, kKinds> used = {};  ///< By kind, in the whole call.
    std::uint64_t read_first = 0;                 ///< Before the call wrote them.
    // Since the last barrier, if `phase` is the current one.
    std::uint64_t read = 0;
    std::uint64_t stored = 0;
    std::uint64_t updated = 0;  ///< By atomics.
    std::uint64_t changed = 0;
    std::uint32_t phase = 0;
    // Indices into `users_` and `values_`.
    std::uint32_t readers = kNone;
    std::uint32_t writers = kNone;
    std::uint32_t values = kNone;
    std::array<std::uint16_t, kKinds> calls = {};  ///< The latest of each kind.
  };
  /// For each byte of a line, the thread that has used it, or kSeveral.
  struct Users {
    Users() {
    }  // NOLINT(*-member-init, *-use-equals-default): the line's sets say which have values.
    std::array<std::uint16_t, kLineBytes> threads;
  };
  /// Threads cannot race in an allocation that they only load, or only update with atomics. So
  /// while that holds, its accesses are merely listed, which is much quicker.
  struct Listing {
    struct Entry {
      std::int64_t address;
      std::uint16_t bytes;
      std::uint16_t thread;
      std::uint16_t call;
    };
    static constexpr size_t kMostEntries = 1 << 18;

    std::vector<Entry> entries;
    size_t before_barrier = 0;
    ThreadAccess kind = ThreadAccess::Load;
    bool is_open = true;
  };
  /// An earlier access by another thread, which conflicts with the current one.
  struct Rival {
    int thread;
    ThreadAccess kind;
    std::uint16_t call;
  };
  /// A store races only if it changes a value, which shows once it has been made.
  struct PendingStore {
    std::uint32_t line;
    int thread;
    Range bytes;  ///< Within the line.
    const char* data;
    std::optional<Rival> rival;
    Call call;
    std::array<char, kLineBytes> before = {};
  };

  /// The checker's address for the access, or nothing if it is not to be followed.
  std::optional<std::int64_t> locate(const char* pointer, std::int64_t bytes, ThreadAccess kind,
                                     bool is_kernels);
  void report_stray(const char* pointer, std::int64_t bytes, bool writes);
  /// Moves the listed accesses into their lines, where later ones are compared with them.
  void close(Listing& listing);
  std::uint32_t line_at(std::int64_t address);
  void add_to_line(std::uint32_t index, int thread, Range bytes, const char* data,
                   ThreadAccess kind);
  [[nodiscard]] std::optional<int> other_user(std::uint32_t users, std::uint64_t bytes,
                                              int thread) const;
  void add_user(std::uint32_t& users, std::uint64_t earlier, Range bytes, int thread);
  void report_race(const Line& line, Range bytes, int thread, ThreadAccess kind,
                   const Rival& rival);
  void settle_stores();
  void finish_local(Instruction& instruction, const Line& line);
  void finish_global(Instruction& instruction);
  void follow_garbage(Instruction& instruction, const Line& line);

  Core* core_ = nullptr;
  std::uint32_t phase_ = 0;
  std::vector<Line> lines_;
  std::vector<std::uint32_t> slots_;  ///< A hash table of indices into `lines_`.
  std::vector<Users> users_;
  std::vector<std::array<char, kLineBytes>> values_;  ///< What the stores wrote.
  std::vector<PendingStore> stores_;
  std::vector<Listing> listings_;  ///< By allocation.
  std::array<int, 4> recent_allocations_{};
  std::vector<std::array<std::int64_t, 2>> traffic_;  ///< By allocation: bytes read and written.
  std::int64_t local_bytes_ = 0;
  std::optional<std::uintptr_t> last_constant_page_;
  std::optional<std::pair<Finding, Type>> poisoned_;
};

}  // namespace tilewright::npu
