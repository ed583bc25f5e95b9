#include "runtime/ranks/group.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <span>
#include <system_error>

#include "base/check.h"
#include "base/interrupt.h"

namespace tilewright::runtime {
namespace {

// Each lock is a lock on one byte of the file. The system lifts such a lock when its process ends,
// however that happens, so a rank that dies blocks nobody. A rank holds the lock at `kAlive` plus
// its number for as long as it lives.
constexpr int kBoardLock = 0;
constexpr int kAlive = 1;
constexpr int kTensorLocks = kAlive + RankGroup::kMostRanks;

/// Where the tensors start in the file. It is a multiple of every page size.
constexpr std::int64_t kBoardBytes = 1 << 20;

[[noreturn]] void refuse_system_call(std::string_view what) {
  throw Error(text("distributed: cannot {}: {}", what, std::generic_category().message(errno)));
}

struct flock request_for(short type, int byte) {
  struct flock request{};
  request.l_type = type;
  request.l_start = byte;
  request.l_len = 1;
  return request;
}

void set_lock(int descriptor, short type, int byte) {
  struct flock request = request_for(type, byte);
  while (fcntl(descriptor, F_SETLKW, &request) != 0 && errno == EINTR) continue;
}

void* map_part(int descriptor, std::int64_t offset, std::int64_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
  if (start == MAP_FAILED) refuse_system_call(text("map {} bytes of shared memory", bytes));
  return start;
}

template <size_t size>
void write_text(std::array<char, size>& to, std::string_view content) {
  to[content.copy(to.data(), size - 1)] = 0;
}

}  // namespace

/// What one rank says about itself on the board.
struct RankGroup::Member {
  std::int64_t call;   ///< The latest that it has begun, from 1.
  std::int64_t ended;  ///< The latest that it has left.
  bool is_waiting;
  std::uint32_t seen;  ///< The count of changes when it last found that it must wait.
  std::array<char, 500> place;
};

struct RankGroup::Board {
  std::uint32_t changes;
  std::int64_t failed_call;
  std::array<char, 8000> failure;
  // The latest meeting: its call, how many have ended, and who has come to this one and why.
  std::int64_t meeting_call;
  std::int64_t meetings;
  int arrivals;
  int first_rank;
  std::array<char, 500> purpose;
  std::array<Member, kMostRanks> members;
};

/// Holds the board's lock for as long as it exists, so that no other rank touches the board.
class RankGroup::Turn {
 public:
  explicit Turn(const RankGroup& group) : descriptor_(group.descriptor_) {
    set_lock(descriptor_, F_WRLCK, kBoardLock);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { set_lock(descriptor_, F_UNLCK, kBoardLock); }

 private:
  int descriptor_;
};

int RankGroup::new_file() {
  static_assert(sizeof(Board) <= kBoardBytes);
  const int descriptor = memfd_create("tilewright ranks", MFD_CLOEXEC);
  if (descriptor < 0 || ftruncate(descriptor, kBoardBytes) != 0)
    refuse_system_call("make shared memory");
  return descriptor;
}

RankGroup::RankGroup(int descriptor, int rank, int size, double patience)
    : descriptor_(descriptor), rank_(rank), size_(size), patience_(patience) {
  if (size > kMostRanks)
    throw UserError(text("distributed: a group has at most {} ranks, not {}", kMostRanks, size));
  board_ = static_cast<Board*>(map_part(descriptor, 0, kBoardBytes));
  set_lock(descriptor_, F_WRLCK, kAlive + rank_);
}

RankGroup::~RankGroup() {
  if (memory_ != nullptr) munmap(memory_, memory_bytes_);
  munmap(board_, kBoardBytes);
  close(descriptor_);
}

bool RankGroup::is_alive(int rank) const {
  struct flock request = request_for(F_WRLCK, kAlive + rank);
  return rank == rank_ || fcntl(descriptor_, F_GETLK, &request) != 0 || request.l_type != F_UNLCK;
}

void RankGroup::announce_change() const {
  ++board_->changes;
  syscall(SYS_futex, &board_->changes, FUTEX_WAKE, std::numeric_limits<int>::max());
}

void RankGroup::fail(const std::string& message) const {
  // Ranks that are still in an earlier call have no part in this.
  if (const std::int64_t call = board_->members[rank_].call; board_->failed_call < call) {
    board_->failed_call = call;
    write_text(board_->failure, message);
    announce_change();
  }
  throw UserError(message);
}

/// Looks for a deadlock: a rank has died, or every rank has either left the call or found nothing
/// to end its wait since the last change. Returns the message, or "" if some rank can still go on.
std::string RankGroup::why_no_wait_can_end() const {
  const std::int64_t call = board_->members[rank_].call;
  std::string places;
  bool can_go_on = false;
  for (int rank = 0; rank < size_; ++rank) {
    const Member& member = board_->members[rank];
    if (member.ended >= call) {
      places += text("\n  rank {} has finished its kernel", rank);
    } else if (!is_alive(rank)) {
      return text("the process of rank {} has ended, so this wait cannot", rank);
    } else if (member.call == call && member.is_waiting && member.seen == board_->changes) {
      places += text("\n  rank {} waits at {}", rank, member.place.data());
    } else {
      can_go_on = true;
    }
  }
  return can_go_on ? "" : "this wait can never end:" + places;
}

void RankGroup::wait(const std::string& place, const std::function<bool()>& is_over) {
  const auto start = std::chrono::steady_clock::now();
  Member& self = board_->members[rank_];
  while (true) {
    {
      const Turn turn(*this);
      self.is_waiting = false;
      if (is_over()) return;
      if (board_->failed_call == self.call) throw UserError(board_->failure.data());
      self.is_waiting = true;
      self.seen = board_->changes;
      write_text(self.place, place);
      if (const std::string why = why_no_wait_can_end(); !why.empty())
        fail(text("{}: {}", place, why));
      const auto members = std::span(board_->members).first(size_);
      const auto late = std::ranges::min_element(members, {}, &Member::call);
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
      if (late->call < self.call && waited.count() > patience_) {
        fail(text("{}: rank {} has not called the kernel within the group's timeout of {} seconds",
                  place, late - members.begin(), patience_));
      }
    }
    // Nothing announces a rank's death or Ctrl-C, so wake now and then to look.
    const timespec nap{.tv_sec = 0, .tv_nsec = 50'000'000};
    syscall(SYS_futex, &board_->changes, FUTEX_WAIT, self.seen, &nap);
    check_for_interrupt();
  }
}

void RankGroup::change(const std::function<void()>& how) {
  const Turn turn(*this);
  how();
  announce_change();
}

void RankGroup::begin_call(const std::string& place) {
  in_call_.lock();
  Member& self = board_->members[rank_];
  change([&] { ++self.call; });
  wait(place, [&] {
    return std::ranges::all_of(std::span(board_->members).first(size_),
                               [&](const Member& member) { return member.ended >= self.call - 1; });
  });
}

void RankGroup::end_call(const std::string& failure) noexcept {
  Member& self = board_->members[rank_];
  {
    const Turn turn(*this);
    self.ended = self.call;
    self.is_waiting = false;
    if (!failure.empty() && board_->failed_call < self.call) {
      board_->failed_call = self.call;
      write_text(board_->failure, failure);
    }
    announce_change();
  }
  in_call_.unlock();
}

void RankGroup::meet(const std::string& place, const std::string& purpose) {
  Board& board = *board_;
  std::int64_t meeting = 0;
  change([&] {
    const std::int64_t call = board.members[rank_].call;
    if (board.failed_call == call) throw UserError(board.failure.data());
    if (board.meeting_call != call) board.arrivals = 0;
    board.meeting_call = call;
    meeting = board.meetings;
    if (board.arrivals == 0) {
      board.first_rank = rank_;
      write_text(board.purpose, purpose);
    } else if (purpose != board.purpose.data()) {
      fail(text("{}: rank {} is here for {}, but rank {} is at {} for {}", place, rank_, purpose,
                board.first_rank, board.members[board.first_rank].place.data(),
                board.purpose.data()));
    }
    write_text(board.members[rank_].place, place);
    if (++board.arrivals == size_) {
      board.arrivals = 0;
      ++board.meetings;
    }
  });
  wait(place, [&] { return board.meetings != meeting; });
}

char* RankGroup::memory(std::int64_t bytes) {
  if (bytes <= memory_bytes_) return memory_;
  {
    const Turn turn(*this);
    struct stat status{};
    const std::int64_t length = kBoardBytes + bytes;
    if (fstat(descriptor_, &status) != 0 ||
        (status.st_size < length && ftruncate(descriptor_, length) != 0))
      refuse_system_call(text("make {} bytes of shared memory", bytes));
  }
  char* const larger = static_cast<char*>(map_part(descriptor_, kBoardBytes, bytes));
  if (memory_ != nullptr) munmap(memory_, memory_bytes_);
  memory_bytes_ = bytes;
  return memory_ = larger;
}

void RankGroup::lock_tensors(int owner) const {
  set_lock(descriptor_, F_WRLCK, kTensorLocks + owner);
}

void RankGroup::unlock_tensors(int owner) const {
  set_lock(descriptor_, F_UNLCK, kTensorLocks + owner);
}

}  // namespace tilewright::runtime
