#include "chip/threads/thread_accesses.h"

#include <dlfcn.h>

#include <cstring>

#include "chip/instructions/instruction.h"

namespace tilewright::npu {
namespace {

constexpr size_t kFewestSlots = 1024;
/// The marker that `poison` returns. As a float it is a NaN, whose payload the host's arithmetic
/// carries along.
constexpr std::uint64_t kPoison = 0x7fcd7fcd7fcd7fcd;

constexpr size_t index_of(ThreadAccess kind) { return static_cast<size_t>(kind); }
constexpr bool is_load(ThreadAccess kind) { return kind <= ThreadAccess::UncachedLoad; }
constexpr std::uint64_t bits_in(Range bytes) {
  return low_bits(bytes.last - bytes.first) << bytes.first;
}

bool is_compare_and_swap(const Call& call) {
  const std::string_view name = call.name;
  return name == "asc_atomic_cas" || name == "AtomicCas";
}

bool holds_poison(const char* data, std::int64_t bytes, Type type) {
  const int width = std::min(type.bytes(), 4);
  for (std::int64_t at = 0; at + width <= bytes; at += width) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, data + at, width);
    if (((bits ^ kPoison) & low_bits(8 * width - 1)) == 0) return true;
  }
  return false;
}

}  // namespace

void ThreadAccesses::begin(Core& core) {
  core_ = &core;
  lines_.clear();
  slots_.assign(kFewestSlots, kNone);
  users_.clear();
  values_.clear();
  stores_.clear();
  recent_allocations_ = {};
  traffic_.assign(core.device.launch.allocations.size(), {});
  listings_.resize(traffic_.size());
  for (Listing& listing : listings_) {
    listing.entries.clear();
    listing.before_barrier = 0;
    listing.is_open = true;
  }
  local_bytes_ = 0;
  poisoned_.reset();
}

[[gnu::always_inline]] inline std::optional<std::int64_t> ThreadAccesses::locate(
    const char* pointer, std::int64_t bytes, ThreadAccess kind, bool is_kernels) {
  Core& core = *core_;
  if (const std::int64_t local = pointer - core.memory;
      local > -kLocalCapacity && local < 2 * kLocalCapacity) {
    const std::int64_t size = core.device.options.chip.local_bytes;
    if (local < 0 || local + bytes > size) {
      core.error(Rule::InsideLocalMemory, "{} uses {} of local memory, which has {}",
                 core.call.name, describe({local, local + bytes}, 0), size);
      core.stop();
    }
    if (kind == ThreadAccess::Atomic && bytes == 8)
      core.error(Rule::ThreadAtomic, "{} takes 64 bits only in global memory", core.call.name);
    if (local + bytes > core.initialised_bytes) core.initialise_memory(local + bytes);
    local_bytes_ += bytes;
    return local - kLocalCapacity;
  }
  const std::vector<Allocation>& allocations = core.device.launch.allocations;
  const auto holds = [&](int allocation) {
    if (allocation >= count(allocations)) return false;
    const Allocation& memory = allocations[allocation];
    return pointer >= memory.data && pointer + bytes <= memory.data + memory.bytes &&
           (memory.writable || is_load(kind));
  };
  const auto* found = std::ranges::find_if(recent_allocations_, holds);
  if (found == recent_allocations_.end()) {
    const int nearest = core.device.allocation_for(pointer).value_or(0);
    if (!holds(nearest)) {
      if (is_kernels) report_stray(pointer, bytes, !is_load(kind));
      return std::nullopt;
    }
    std::shift_right(recent_allocations_.begin(), recent_allocations_.end(), 1);
    recent_allocations_[0] = nearest;
    found = recent_allocations_.data();
  }
  traffic_[*found][is_load(kind) ? 0 : 1] += bytes;
  return address_in(*found, pointer - allocations[*found].data);
}

/// Reports an access that lies in no allocation which it may use, and stops the core unless the
/// access is harmless to the host.
void ThreadAccesses::report_stray(const char* pointer, std::int64_t bytes, bool writes) {
  Core& core = *core_;
  // The kernel's constants lie in its library.
  constexpr std::uintptr_t kPageBytes = 4096;
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(pointer) / kPageBytes;
  if (Dl_info library{}; page == last_constant_page_ || dladdr(pointer, &library) != 0) {
    last_constant_page_ = page;
    return;
  }
  const auto allocation = core.device.allocation_for(pointer);
  if (!allocation) {
    core.error(Rule::ThreadAccess, "{} uses a pointer that is {}", core.call.name,
               reinterpret_cast<std::uintptr_t>(pointer) < kLocalCapacity
                   ? "null, or nearly"
                   : "not to the device's memory");
    core.stop();
  }
  const Allocation& memory = core.device.launch.allocations[*allocation];
  const Range wanted{pointer - memory.data, pointer - memory.data + bytes};
  const bool is_in_rounding =
      wanted.first >= 0 && wanted.last <= round_up(memory.bytes, kAllocatorRounding);
  // The access is the kernel's own code, so the model can only let it be made or stop the core.
  const bool may_go_on = is_in_rounding &&
                         (memory.has_slack || memory.rounding == memory.data + memory.bytes) &&
                         (!writes || memory.writable);
  if (writes && !memory.writable) {
    core.error(Rule::WriteInsideAllocation, "{} writes to {}, which is read-only", core.call.name,
               memory.name);
  } else {
    // Unlike a copy, a thread takes only the element that it wants.
    core.error(writes ? Rule::WriteInsideAllocation : Rule::ReadInsideAllocation,
               "{} {} {} of {}, which has {}", core.call.name, writes ? "writes" : "reads",
               describe(wanted, 0), memory.name, memory.bytes)
        .about_allocation(*allocation);
  }
  if (!may_go_on) core.stop();
}

std::uint32_t ThreadAccesses::line_at(std::int64_t address) {
  const auto slot_for = [this](std::int64_t wanted) -> std::uint32_t& {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    size_t slot = static_cast<std::uint64_t>(wanted / kLineBytes) * kGoldenRatio >>
                  (std::countl_zero(slots_.size()) + 1);
    while (slots_[slot] != kNone && lines_[slots_[slot]].address != wanted)
      slot = (slot + 1) & (slots_.size() - 1);
    return slots_[slot];
  };
  std::uint32_t& slot = slot_for(address);
  if (slot != kNone) return slot;
  const std::uint32_t index = slot = lines_.size();
  lines_.push_back({address});
  if (2 * lines_.size() > slots_.size()) {
    slots_.assign(8 * slots_.size(), kNone);
    for (std::uint32_t i = 0; i <= index; ++i) slot_for(lines_[i].address) = i;
  }
  return index;
}

void ThreadAccesses::add(int thread, const RawAccess& access, bool is_kernels) {
  const auto [pointer, bytes, kind] = access;
  const auto address = locate(pointer, bytes, kind, is_kernels);
  if (!address || !core_->checker) return;
  if (*address >= 0) {
    Listing& listing = listings_[allocation_at(*address)];
    if (listing.entries.empty()) listing.kind = kind;
    if (listing.is_open && kind == listing.kind && kind != ThreadAccess::Store &&
        *address % kLineBytes + bytes <= kLineBytes &&
        listing.entries.size() < Listing::kMostEntries) {
      listing.entries.push_back({*address, static_cast<std::uint16_t>(bytes),
                                 static_cast<std::uint16_t>(thread),
                                 core_->checker->calls.index_for(core_->call)});
      return;
    }
    if (listing.is_open) close(listing);
  }
  // A load must not settle the pending stores. For a copy of a struct, the compiler announces the
  // store, then the load of the source, and only then makes the copy.
  if (!is_load(kind)) settle();
  for (std::int64_t start = *address & -kLineBytes; start < *address + bytes; start += kLineBytes) {
    const Range part = common({*address, *address + bytes}, {start, start + kLineBytes});
    add_to_line(line_at(start), thread, {part.first - start, part.last - start},
                pointer + (part.first - *address), kind);
  }
}

void ThreadAccesses::close(Listing& listing) {
  const Call latest = core_->call;
  const std::uint32_t now = phase_;
  for (size_t i = 0; i < listing.entries.size(); ++i) {
    const Listing::Entry& entry = listing.entries[i];
    const std::int64_t first = entry.address % kLineBytes;
    core_->call = core_->checker->calls.all()[entry.call];
    phase_ = i < listing.before_barrier ? now - 1 : now;
    add_to_line(line_at(entry.address - first), entry.thread, {first, first + entry.bytes}, nullptr,
                listing.kind);
  }
  core_->call = latest;
  phase_ = now;
  listing.entries.clear();
  listing.is_open = false;
}

void ThreadAccesses::pass_barrier() {
  ++phase_;
  for (Listing& listing : listings_) listing.before_barrier = listing.entries.size();
}

std::optional<int> ThreadAccesses::other_user(std::uint32_t users, std::uint64_t bytes,
                                              int thread) const {
  for (; bytes != 0; bytes &= bytes - 1) {
    if (const int user = users_[users].threads[std::countr_zero(bytes)]; user != thread)
      return user;
  }
  return std::nullopt;
}

void ThreadAccesses::add_user(std::uint32_t& users, std::uint64_t earlier, Range bytes,
                              int thread) {
  if (users == kNone) {
    users = users_.size();
    users_.emplace_back();
  }
  for (std::int64_t byte = bytes.first; byte < bytes.last; ++byte) {
    std::uint16_t& user = users_[users].threads[byte];
    user = (earlier >> byte & 1U) != 0 && user != thread ? kSeveral : thread;
  }
}

void ThreadAccesses::add_to_line(std::uint32_t index, int thread, Range bytes, const char* data,
                                 ThreadAccess kind) {
  using enum ThreadAccess;
  Line& line = lines_[index];
  if (std::exchange(line.phase, phase_) != phase_)
    line.read = line.stored = line.updated = line.changed = 0;
  const std::uint64_t own = bits_in(bytes);
  const auto rival_among = [&](std::uint64_t some, ThreadAccess as) -> std::optional<Rival> {
    const auto other = other_user(as == Load ? line.readers : line.writers, some & own, thread);
    if (!other) return std::nullopt;
    return Rival{
        *other, as,
        line.calls[index_of(as == Load && line.used[index_of(Load)] == 0 ? UncachedLoad : as)]};
  };
  // Loads and atomics may share bytes with their own kind, and anything with a store that changes
  // nothing.
  std::optional<Rival> rival =
      kind == Atomic ? rival_among(line.stored, Store) : rival_among(line.updated, Atomic);
  if (!rival && kind != Store)
    rival = kind == Atomic ? rival_among(line.read, Load) : rival_among(line.changed, Store);
  if (rival) report_race(line, bytes, thread, kind, *rival);

  if (kind != Store) line.read_first |= own & ~line.used[index_of(Store)];
  if (kind == Store) {
    rival = rival_among(line.stored, Store);
    PendingStore& store = stores_.emplace_back(PendingStore{
        index, thread, bytes, data, rival ? rival : rival_among(line.read, Load), core_->call});
    std::memcpy(store.before.data(), data, bytes.last - bytes.first);
  }
  if (is_load(kind)) {
    add_user(line.readers, line.read, bytes, thread);
    line.read |= own;
  } else {
    add_user(line.writers, line.stored | line.updated, bytes, thread);
    (kind == Atomic ? line.updated : line.stored) |= own;
  }
  line.used[index_of(kind)] |= own;
  line.calls[index_of(kind)] = core_->checker->calls.index_for(core_->call);
}

void ThreadAccesses::settle_stores() {
  const Call latest = core_->call;
  for (const PendingStore& store : stores_) {
    Line& line = lines_[store.line];
    const std::int64_t bytes = store.bytes.last - store.bytes.first;
    if (line.values == kNone) {
      line.values = values_.size();
      values_.emplace_back();
    }
    std::memcpy(&values_[line.values][store.bytes.first], store.data, bytes);
    core_->call = store.call;
    if (poisoned_ && holds_poison(store.data, bytes, poisoned_->second)) {
      Finding finding = std::exchange(poisoned_, {})->first;
      finding.level = Level::Error;
      finding.notes.push_back({location_of(store.call.site), "a thread stores the result here"});
      core_->findings.add(finding);
    }
    if (std::memcmp(store.before.data(), store.data, bytes) == 0) continue;
    line.changed |= bits_in(store.bytes);
    if (store.rival)
      report_race(line, store.bytes, store.thread, ThreadAccess::Store, *store.rival);
  }
  stores_.clear();
  core_->call = latest;
}

void ThreadAccesses::report_race(const Line& line, Range bytes, int thread, ThreadAccess kind,
                                 const Rival& rival) {
  Core& core = *core_;
  // A loop around a compare-and-swap starts from a plain load, and is right whatever that gives.
  if ((is_load(kind) && is_compare_and_swap(core.checker->calls.all()[rival.call])) ||
      (is_load(rival.kind) && is_compare_and_swap(core.call)))
    return;
  if (core.findings.repeat(Rule::ThreadRace, Level::Error, core.call.site)) return;
  constexpr std::array kVerbs{"reads", "reads", "writes", "updates"};
  const std::int64_t start = line.address + (line.address < 0 ? kLocalCapacity : 0);
  const Range range{start + bytes.first, start + bytes.last};
  const int buffer = line.address < 0 ? core.buffer_for(range) : kUnbound;
  core.error(Rule::ThreadRace, "thread {} {} {}, which {} {} too, with no barrier between", thread,
             kVerbs[index_of(kind)],
             buffer == kUnbound
                 ? core.device.describe(range)
                 : describe(range, core.layout.buffers[buffer].range.first) + " of a buffer",
             rival.thread == kSeveral ? "another thread" : text("thread {}", rival.thread),
             kVerbs[index_of(rival.kind)])
      .at(core.checker->calls.all()[rival.call].site, "the other access is here")
      .about(buffer);
}

std::uint64_t ThreadAccesses::poison(Type type, const std::function<std::string()>& message) {
  core_->report(Rule::ShuffleSource, Level::Warning, message);
  if (const Finding* const warning = core_->findings.find(Rule::ShuffleSource, core_->call.site)) {
    if (!poisoned_) poisoned_ = {*warning, type};
  }
  return kPoison & low_bits(type.bits);
}

void ThreadAccesses::finish(Instruction& instruction) {
  Core& core = *core_;
  instruction.work.bytes = local_bytes_;
  Traffic& own = core.usage.bytes[npu::index_of(Pipe::V)];
  for (int allocation = 0; allocation < count(traffic_); ++allocation) {
    const auto [read, written] = traffic_[allocation];
    if (read + written == 0) continue;
    for (Traffic* traffic : {&own, &core.usage.global[allocation]}) {
      traffic->read += read;
      traffic->written += written;
    }
    instruction.work.global_bytes += read + written;
    instruction.work.allocation = allocation;
  }
  if (!core.checker) return;
  const Work work = instruction.work;
  for (const Listing& listing : listings_) {
    for (const Listing::Entry& entry : listing.entries) {
      const std::int64_t first = entry.address % kLineBytes;
      Line& line = lines_[line_at(entry.address - first)];
      line.read_first = line.used[index_of(listing.kind)] |= bits_in({first, first + entry.bytes});
      line.calls[index_of(listing.kind)] = entry.call;
    }
  }
  for (const Line& line : lines_) {
    if (line.address < 0) finish_local(instruction, line);
  }
  finish_global(instruction);
  instruction.work = work;
}

void ThreadAccesses::finish_local(Instruction& instruction, const Line& line) {
  using enum ThreadAccess;
  Garbage& garbage = instruction.checker->garbage;
  const std::int64_t start = line.address + kLocalCapacity;
  const auto for_each_piece = [&](ThreadAccess kind, std::uint64_t bytes, const auto& see) {
    if (bytes == 0) return;
    instruction.continue_as(instruction.checker->calls.all()[line.calls[index_of(kind)]]);
    // Buffers start on blocks, so a piece keeps to one.
    for (const std::uint64_t block : {low_bits(kBlockBytes), ~low_bits(kBlockBytes)}) {
      for_each_run(bytes & block, [&](int first, int last) {
        const Piece piece{start + first, last - first,
                          core_->buffer_for({start + first, start + last})};
        if (instruction.check_operand(LocalView{piece.address, 0, piece.buffer}, "buffer", 1))
          see(piece);
      });
    }
  };
  for (const ThreadAccess kind : {Load, UncachedLoad}) {
    for_each_piece(kind, line.used[index_of(kind)] & line.read_first, [&](const Piece& piece) {
      if (!instruction.read(piece)) return;
      garbage.journal.add({Flow::Kind::Output, {}, {piece}});
      for (const Stain& stain : garbage.stains_of(piece))
        garbage.suspect(stain.mark.origin, "a thread loads the value here");
    });
  }
  for_each_piece(Store, line.used[index_of(Store)], [&](const Piece& piece) {
    static_cast<void>(instruction.record_flow({Flow::Kind::Lanewise, piece}));
  });
  for_each_piece(Atomic, line.used[index_of(Atomic)], [&](const Piece& piece) {
    static_cast<void>(instruction.record_flow({Flow::Kind::Bitwise, piece, {piece}}));
  });
}

void ThreadAccesses::finish_global(Instruction& instruction) {
  Checker& checker = *instruction.checker;
  // By allocation, kind and call.
  std::map<std::tuple<int, ThreadAccess, std::uint16_t>, Scatter> groups;
  std::vector<std::optional<bool>> has_garbage(traffic_.size());
  for (const Line& line : lines_) {
    if (line.address < 0) continue;
    const int allocation = allocation_at(line.address);
    if (!has_garbage[allocation])
      has_garbage[allocation] = checker.garbage.may_have_global(
          {address_in(allocation, 0), address_in(allocation + 1, 0)});
    if (*has_garbage[allocation]) follow_garbage(instruction, line);
    for (size_t kind = 0; kind < kKinds; ++kind) {
      if (line.used[kind] == 0) continue;
      Scatter& parts = groups[{allocation, static_cast<ThreadAccess>(kind), line.calls[kind]}];
      for_each_run(line.used[kind], [&](int first, int last) {
        const size_t digest = kind == index_of(ThreadAccess::Store)
                                  ? digest_of(&values_[line.values][first], last - first)
                                  : 0;
        parts.push_back({{line.address + first, line.address + last}, digest});
      });
    }
  }
  for (auto& [group, parts] : groups) {
    const auto [allocation, kind, call] = group;
    instruction.continue_as(checker.calls.all()[call]);
    using Logged = GlobalAccess::Kind;
    const Logged logged = is_load(kind)                 ? Logged::Read
                          : kind == ThreadAccess::Store ? Logged::Write
                                                        : Logged::AtomicWrite;
    const Scatter& kept =
        checker.access_log.scatter(logged, std::move(parts), kind == ThreadAccess::Load);
    checker.hazards.scatter(kept, !is_load(kind));
  }
}

void ThreadAccesses::follow_garbage(Instruction& instruction, const Line& line) {
  using enum ThreadAccess;
  Garbage& garbage = instruction.checker->garbage;
  for (const ThreadAccess kind : {Load, UncachedLoad, Store, Atomic}) {
    const std::uint64_t bytes =
        line.used[index_of(kind)] & (is_load(kind) ? line.read_first : ~std::uint64_t{0});
    if (bytes != 0) core_->call = instruction.checker->calls.all()[line.calls[index_of(kind)]];
    for_each_run(bytes, [&](int first, int last) {
      const Range range{line.address + first, line.address + last};
      if (!is_load(kind)) return garbage.store({nullptr, range}, Stains(), 0, kind == Atomic);
      garbage.read_global(range, [&](Range, Origin origin) {
        garbage.suspect(origin, "a thread loads the value here");
      });
    });
  }
}

}  // namespace tilewright::npu
