// One core running one block.
#pragma once

#include <set>

#include "base/check.h"
#include "chip/checks/access_log.h"
#include "chip/checks/garbage.h"
#include "chip/checks/hazards.h"
#include "chip/cube/state.h"
#include "chip/instructions/lanes.h"
#include "chip/machine/device.h"
#include "chip/machine/fiber.h"
#include "chip/registers/vector_function.h"

namespace tilewright::npu {

class ThreadBlock;

inline void merge_into(EpochClock& known, const EpochClock& other) {
  known.resize(std::max(known.size(), other.size()));
  for (size_t i = 0; i < other.size(); ++i) known[i] = std::max(known[i], other[i]);
}

/// The results of a core, which are kept after its block has ended.
struct Outcome {
  Findings findings;
  Usage usage;
  std::deque<GlobalAccess> accesses;
  std::deque<Scatter> scatters;  ///< Those that the accesses point to.
  std::vector<std::shared_ptr<const EpochClock>> epochs;
  Journal journal;
  Trace trace;
  std::vector<Call> calls;  ///< Those that the trace names.
  std::optional<Service> service;
};

/// Why a core has given up its thread.
struct Pause {
  enum class Reason : std::uint8_t { Ended, Stopped, Barrier, Signal, Flag, Polling };
  using SignalName = std::tuple<const char*, int, int>;

  Reason reason = Reason::Ended;
  int cores = 0;  ///< How many cores the barrier waits for.
  SignalName signal = {};
  int counter = 0;  ///< The one that a cross-core flag must raise.
};

/// A CrossCoreSetFlag.
struct SentFlag {
  int mode;
  int id;
  Site site;
  EpochClock known;
};

/// The modes that a kernel sets on its core, and that apply to later instructions.
struct Settings {
  struct Atomic {
    Op op;
    Type type;
    Call call;
  };

  std::optional<Atomic> atomic;
  std::optional<std::uint64_t> pad_value;
  std::optional<float> dequantisation_scale;
  std::uint64_t control = initial_control();
  std::array<std::uint64_t, 2> mask{~std::uint64_t{0}, ~std::uint64_t{0}};
  std::optional<Site> counter_mode;  ///< Where counter mode was turned on, if it is on.
  std::optional<Site> custom_mask;
  std::array<std::uint16_t, 4> merged{};
  std::optional<Reduced> reduced_sum;
  std::optional<Reduced> reduced_extreme;
  bool has_compare_bits = false;
  /// The 950's loop mode, which repeats each copy, and where it was set. Entry 0 is for stores to
  /// global memory, and entry 1 for loads.
  std::array<std::optional<std::pair<CopyLoops, Site>>, 2> copy_loops;
  /// The special register AR, which counts the bytes that have been stored after Squeeze calls. It
  /// is empty until ClearSpr.
  std::optional<std::int64_t> appended_bytes;

  [[nodiscard]] bool has_bit(int bit) const { return (control >> bit & 1U) != 0; }
  void reset_mask() {
    mask.fill(~std::uint64_t{0});
    counter_mode = custom_mask = std::nullopt;
  }
};

/// An element that the kernel holds a C++ reference to, from `tensor(i)`. The model cannot see
/// accesses through the reference, so it later compares the bytes with `before` to detect a write.
struct Reference {
  Call call;
  Piece local;
  GlobalPiece global;
  char* data;
  std::string before;
};

struct Checker {
  Checker(Core& core, Mark* marks, const Call& launch)
      : calls(launch), hazards(core, calls), garbage(core, marks), access_log(core) {}
  CallTable calls;
  Trace trace;
  Hazards hazards;
  Garbage garbage;
  AccessLog access_log;
  /// The arrangements of two overlapping operands that have been found to be allowed.
  std::set<std::array<std::int64_t, 14>> allowed_overlaps;
};

/// Adds notes to a finding. Does nothing if the finding repeats an earlier one, or if its rule is
/// turned off.
class Notes {
 public:
  Notes(const Core& core, Finding* finding) : core_(core), finding_(finding) {}
  Notes& at(Site site, const char* message);
  /// Adds a note that describes the buffer and says where it was declared.
  Notes& about(int buffer);
  Notes& about_allocation(int allocation);

 private:
  const Core& core_;
  Finding* finding_;
};

/// The stack, local memory and shadow memory of a running core. Later cores reuse them.
struct CoreResources {
  Fiber fiber;
  /// Aligned to 4 GiB, because kernels use the low 32 bits of a pointer into local memory as the
  /// address on the device.
  Mapping memory{kLocalCapacity, std::size_t{1} << 32U};
  Mapping marks{kLocalCapacity * sizeof(Mark)};
  std::shared_ptr<ThreadBlock> thread_block;  ///< Made when it is first needed.
};

struct Core {
  Core(Device& shared, int block);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  /// The core that this thread is running, or null.
  static Core* running();
  /// The running core, after recording `call` as its latest call. Like `current`, throws UserError
  /// outside a launch.
  static Core& begin_call(const Call& call);
  /// The same, for a call that may also be made inside a vector function or a thread.
  static Core& begin_scalar_call(const Call& call);
  /// The same, for a caller that has the core at hand.
  Core& begin(const Call& next) {
    if (!references.empty()) settle_references();
    // Copied field by field, for speed. The caller has just stored the fields one at a time, and a
    // wider load could not be forwarded from those stores.
    call.name = next.name;
    call.site.file = next.site.file;
    call.site.line = next.site.line;
    has_called_.store(true, std::memory_order_relaxed);
    if (device.is_overdue) stop_overdue();
    return *this;
  }
  static Core& current();

  /// Runs the block until it ends or has to wait.
  void run();
  /// Runs some of the kernel's code, and stops the core if that throws.
  void run_guarded(const std::function<void()>& code);
  void wait(const Pause& why);
  [[noreturn]] void stop();
  Outcome take_outcome();

  [[nodiscard]] int epoch() const { return count(epochs) - 1; }
  /// The clock that another core would merge into its own if it synchronised with this core now.
  [[nodiscard]] EpochClock epoch_clock() const;
  /// Tells other cores that the instructions of `finished` are done. Call it as an epoch ends.
  void publish(const Clock& finished);
  /// Whether the buffer is in a memory of this kind of core. Both kinds use a TSCM buffer, which is
  /// in L1.
  [[nodiscard]] bool has(const Buffer& buffer) const {
    return is_cube == (buffer.memory != Memory::Unified) || buffer.position == Position::Tscm;
  }
  /// If `type` calls for other cores than were started, stops this core and has the launch begin
  /// again. That is impossible after a store to global memory, which is reported.
  void restart_as(const StatedType& type);
  /// Notes that the kernel has work for the other kind of core, and returns whether the launch has
  /// both kinds. If it does not, and the kernel states no type, the launch begins again with a
  /// deduced type. `needs_own_kind_too` makes that a mixed type, and not one of cube cores alone.
  bool need_other_kind(bool needs_own_kind_too);
  /// Notes that the current call is for the other kind of core, and does nothing here.
  void skip_foreign_call();
  /// Zeroes local memory up to `end` and marks it as unwritten, unless that is already done.
  void initialise_memory(std::int64_t end);
  /// The address that a raw pointer stands for, if it is into local memory.
  [[nodiscard]] std::optional<std::int64_t> local_address(const void* pointer) const {
    // Kernels may keep only the low half of a pointer, which is the address, so try both forms. The
    // range is wider than the memory, so that an overrun at either end is still recognised.
    const auto value = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(pointer));
    for (const std::int64_t address : {static_cast<const char*>(pointer) - memory, value}) {
      if (address > -kLocalCapacity && address < 2 * kLocalCapacity) return address;
    }
    return std::nullopt;
  }
  /// The buffer that a raw pointer to these bytes most likely came from.
  int buffer_for(Range range);
  /// Records each outstanding Reference as a read or a write, and forgets it.
  void settle_references();

  /// Call it after skipping an instruction, whose unwritten result would only cause more findings.
  void forgive_garbage() {
    if (checker) checker->garbage.give_up();
  }

  template <class Message>
  Notes report(Rule rule, Level level, const Message& message) {
    if (!device.options.reports(rule, level) || findings.repeat(rule, level, call.site)) {
      return {*this, nullptr};
    }
    findings.add(make_finding(rule, level, message()));
    return {*this, findings.find(rule, call.site)};
  }
  template <class... Args>
  Notes error(Rule rule, std::string_view pattern, const Args&... args) {
    return report(rule, Level::Error, [&] { return text(pattern, args...); });
  }
  template <class... Args>
  Notes warn(Rule rule, std::string_view pattern, const Args&... args) {
    return report(rule, Level::Warning, [&] { return text(pattern, args...); });
  }
  [[nodiscard]] Finding make_finding(Rule rule, Level level, std::string message) const;
  [[nodiscard]] Note buffer_note(int buffer) const;
  [[nodiscard]] Rule overrun_rule() const {
    return pipe == Pipe::Mte1 || pipe == Pipe::M ? Rule::WholeFractals : Rule::InsideBuffer;
  }
  [[nodiscard]] Finding overrun_finding(const Piece& piece, const char* verb, Level level) const;

  Device& device;
  const int index;
  const bool is_cube;
  std::optional<StatedType> stated_type;
  std::unique_ptr<CoreResources> resources;
  char* const memory;
  std::int64_t initialised_bytes = 0;

  Call call;            ///< The latest call of the kernel API, which findings point to.
  Pipe pipe = Pipe::S;  ///< That of the latest instruction.
  Layout layout;
  Clocks clocks;
  Events events;
  Settings settings;
  CubeState cube;
  Deliveries deliveries{*this};
  VectorFunction vector_function{*this};
  /// The SIMT threads that the core is running, or null.
  ThreadBlock* threads = nullptr;
  /// The first call that started SIMT threads, if there has been one.
  std::optional<Call> first_threads;
  /// Whether the kernel's code tells the model of its accesses through raw pointers.
  bool is_watched = false;
  std::vector<Reference> references;

  Pause pause;
  /// The core's clock during each of its epochs.
  std::vector<std::shared_ptr<const EpochClock>> epochs;
  std::vector<std::pair<Pause::SignalName, EpochClock>> signals;  ///< Sent since the last pause.
  std::vector<SentFlag> flags;                                    ///< Likewise.
  std::int64_t furthest_read = 0;
  /// Reads of global memory since the core last wrote there or read past `furthest_read`. A high
  /// count suggests that it is polling.
  std::int64_t idle_reads = 0;
  bool met_through_memory = false;

  std::optional<Site> key_test;
  bool key_matched = false;
  bool has_reported_division = false;

  Findings findings;
  Usage usage;
  std::optional<Checker> checker;

 private:
  void run_block();
  void check_exit();
  void watch(const void* instruction);
  [[noreturn]] void stop_overdue();

  /// Whether the kernel has called the API since the last timer tick.
  std::atomic<bool> has_called_ = false;
};

/// Reports tensors that were never freed, and forgets the buffers.
void retire_buffers(Core& core);

/// Like `place_buffer`, but for spare memory such as PopStackBuffer gives. It is not reported if it
/// overlaps a buffer of the TPipe.
LocalView borrow_memory(Position position, std::int64_t address, std::int64_t bytes, Site site);
/// Reports the cube's unfinished business as a kernel ends: answers that nothing waited for, HF32
/// still on, and sums that no Fixpipe has emptied.
void retire_cube_work(Core& core);

/// The loops for this machine's instruction set.
const Loops& loops();

}  // namespace tilewright::npu
