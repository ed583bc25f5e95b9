#include "chip/instructions/instruction.h"

#include <cstring>

#include "base/dtypes.h"

namespace tilewright::npu {
namespace {

constexpr std::int64_t kIdleReadsBeforeYielding = 4096;
constexpr std::int64_t kFarAway = std::int64_t{1} << 60U;

/// Some bytes of a tensor, counted from the start of its allocation.
Range range_in(const Allocation& memory, const GlobalView& tensor, std::int64_t offset,
               std::int64_t bytes) {
  const std::int64_t first =
      (tensor.base - memory.data) + std::clamp(tensor.offset, -kFarAway, kFarAway) + offset;
  return {first, first + bytes};
}

}  // namespace

Instruction::Instruction(const Call& call, Pipe pipe)
    : core(Core::begin_call(call)),
      name(call.name),
      checker(core.checker ? &*core.checker : nullptr),
      work{pipe == Pipe::S   ? Work::Kind::Scalar
           : pipe == Pipe::V ? Work::Kind::Vector
                             : Work::Kind::Copy},
      traffic_(core.usage.bytes[index_of(pipe)]),
      pipe_(pipe) {
  if (core.usage.count_call(name, pipe)) check_chip_has(call);
  core.pipe = pipe;
  if (checker != nullptr) checker->hazards.begin(pipe, core.clocks.issue(pipe));
}

Instruction::~Instruction() {
  if (checker == nullptr) return;
  checker->garbage.end_instruction();
  if (!checker->trace.is_full())
    checker->trace.add(core.clocks, pipe_, checker->calls.index_for(core.call), core.epoch(), work);
}

void Instruction::continue_as(const Call& call) {
  core.call = call;
  name = call.name;
  checker->hazards.begin(pipe_, core.clocks.latest(pipe_));
}

std::int64_t Instruction::fit_field(const char* what, std::int64_t value, int bits) {
  const std::int64_t highest = (std::int64_t{1} << bits) - 1;
  if (value < 0 || value > highest) {
    core.error(Rule::FieldRange, "{}'s {} is {}, outside 0 to {}, and is taken as {}", name, what,
               value, highest, value & highest);
    core.forgive_garbage();
  }
  return value & highest;
}

void Instruction::require_type(Type type, Types supported, Types on_950) {
  const tiling::Chip& chip = core.device.options.chip;
  if (chip.is_register_based()) supported |= on_950;
  if ((only(type) & supported) != 0) return;
  if (chip.is_register_based() && on_950 == 0) {
    core.warn(Rule::SupportedType, "{} is not known to take {} on the 950, only {}", name, type,
              names_of(supported));
    return;
  }
  core.report(Rule::SupportedType, Level::Error, [&] {
    return text("{} does not take {} on the {}, only {}", name, type, chip.name,
                names_of(supported));
  });
}

bool Instruction::can_run(Loop loop, Type type) {
  if (loop != nullptr && type.bits == 8 * info(type.dtype).bytes) return true;
  core.error(Rule::Unmodelled, "the model cannot run {} on {}", name, type);
  core.forgive_garbage();
  return false;
}

void Instruction::require_scratch(const LocalView* given, std::int64_t bytes) {
  const std::int64_t room =
      given != nullptr
          ? core.layout.buffers[given->buffer].range.last - given->address
          : std::max<std::int64_t>(
                core.device.options.chip.local_bytes - core.layout.used_of(Memory::Unified), 0);
  if (room >= bytes) return;
  core.error(Rule::ScratchFits, "{} needs {} bytes of scratch space, and {} {}", name, bytes,
             given != nullptr ? "its temporary tensor has" : "InitBuffer has left", room)
      .about(given != nullptr ? given->buffer : kUnbound);
}

bool Instruction::check_scratch(Scratch scratch, std::int64_t least_bytes, Rule rule) {
  const LocalView* const given = scratch.tensor;
  if (given != nullptr && !check_operand(*given, "temporary tensor")) return false;
  const tiling::Chip& chip = core.device.options.chip;
  // Such a chip keeps its intermediate values in registers.
  if (chip.is_register_based()) return true;
  const std::int64_t room =
      given != nullptr
          ? given->bytes
          : std::max<std::int64_t>(chip.local_bytes - core.layout.used_of(Memory::Unified), 0);
  if (room >= least_bytes) return true;
  // The documented size gives each intermediate value a whole repeat. Shorter steps can work, and
  // kernels that fill all the memory that the host is told of have only one repeat to borrow.
  const bool may_work = given == nullptr && room >= kRepeatBytes;
  core.report(rule, may_work ? Level::Warning : Level::Error,
              [&] {
                return text("{} needs {} bytes of scratch space, and {} {}", name, least_bytes,
                            given != nullptr ? "its temporary tensor has" : "InitBuffer has left",
                            room);
              })
      .about(given != nullptr ? given->buffer : kUnbound);
  return true;
}

void Instruction::clobber(const LocalView& tensor, std::int64_t bytes) {
  Piece piece = piece_of(tensor, 0, bytes);
  piece.bytes = std::min(bytes, core.layout.buffers[tensor.buffer].range.last - tensor.address);
  if (checker == nullptr || piece.bytes <= 0 || !check_local_bounds(piece, true)) return;
  checker->hazards.write(piece);
  checker->hazards.read(piece);
  checker->garbage.mark_garbage(piece.range(), Rule::WrittenBeforeRead, [&] {
    Finding finding =
        core.make_finding(Rule::WrittenBeforeRead, Level::Error,
                          text("{} uses a tensor as scratch space, and it is read later", name));
    finding.notes.push_back(core.buffer_note(tensor.buffer));
    return finding;
  });
}

void Instruction::forbid_overlap(const Piece& a, const Piece& b, Level level) {
  const Range shared = common(a.range(), b.range());
  if (is_empty(shared)) return;
  core.report(Rule::Overlap, level,
              [&] {
                return text("{} needs its operands apart, and two of them share {} of a buffer",
                            name, describe(shared, core.layout.buffers[a.buffer].range.first));
              })
      .about(a.buffer);
}

bool Instruction::is_bound(const LocalView& tensor, const char* role) {
  if (tensor.buffer >= 0 && tensor.buffer < count(core.layout.buffers)) return true;
  if (tensor.buffer != kReported)
    core.error(Rule::Bound, "{}'s {} refers to no buffer", name, role);
  core.forgive_garbage();
  return false;
}

void Instruction::check_state(const LocalView& tensor, const char* role) {
  const Buffer& buffer = core.layout.buffers[tensor.buffer];
  if (buffer.state == Buffer::State::Allocated || core.layout.queues[buffer.queue].reclaimed)
    return;
  if (buffer.state == Buffer::State::Free) {
    core.error(Rule::UseAfterFree, "{}'s {} has been freed", name, role)
        .at(buffer.changed, "it was freed here")
        .about(tensor.buffer);
  } else {
    core.warn(Rule::UseWhileEnqueued, "{}'s {} is waiting in a queue", name, role)
        .at(buffer.changed, "it was enqueued here")
        .about(tensor.buffer);
  }
}

bool Instruction::check_operand(const LocalView& tensor, const char* role, int alignment) {
  // On a cube core, a tensor with no buffer may be one that only vector cores set up.
  const bool is_copy = pipe_ == Pipe::Mte2 || pipe_ == Pipe::Mte3;
  if (core.is_cube && (tensor.buffer < 0 || pipe_ == Pipe::V)) {
    if (pipe_ != Pipe::S) core.skip_foreign_call();
    return false;
  }
  if (!is_bound(tensor, role)) return false;
  const Buffer& buffer = core.layout.buffers[tensor.buffer];
  if (!core.has(buffer) && pipe_ != Pipe::V) {
    if (is_copy) core.skip_foreign_call();
    return false;
  }
  if (buffer.memory != Memory::Unified) {
    if (!is_copy) return check_operand(tensor, role, {Memory::Unified}, alignment);
    // The cube core that serves this one makes the copy, after the loads of earlier requests.
    if (core.clocks.is_served) core.clocks.order({Pipe::Mte1, pipe_});
    if (pipe_ == Pipe::Mte3 && core.is_cube && core.device.options.chip.is_register_based())
      core.error(Rule::RightMemory, "the 950 has no path from L1 to global memory");
    return check_operand(tensor, role, {Memory::L1}, alignment);
  }
  if (checker == nullptr) return true;
  if (tensor.address % alignment != 0) {
    core.error(Rule::Alignment, "{}'s {} starts at byte {} of its buffer, off a {}-byte boundary",
               name, role, tensor.address - buffer.range.first, alignment)
        .about(tensor.buffer);
  }
  check_state(tensor, role);
  return true;
}

bool Instruction::check_operand(const LocalView& tensor, const char* role,
                                std::initializer_list<Memory> allowed, int alignment) {
  if (!is_bound(tensor, role)) return false;
  const Memory memory = memory_of(tensor);
  if (std::ranges::count(allowed, memory) == 0) {
    core.error(Rule::RightMemory, "{}'s {} is in {}, and must be in {}", name, role,
               name_of(memory),
               join(allowed, " or ", [](Memory one) { return std::string(name_of(one)); }))
        .about(tensor.buffer);
    core.forgive_garbage();
    return false;
  }
  if (tensor.address % alignment != 0) {
    core.error(Rule::RightMemory, "{}'s {} starts at byte {} of {}, off a {}-byte boundary", name,
               role, tensor.address - start_of(memory), name_of(memory), alignment)
        .about(tensor.buffer);
  }
  if (checker != nullptr) check_state(tensor, role);
  return true;
}

bool Instruction::check_operand(const Operand& to, std::span<const Operand> from) {
  bool usable = check_operand(to.view, "destination");
  for (const Operand& source : from)
    usable &= source.is_scalar || check_operand(source.view, "source");
  return usable;
}

bool Instruction::check_local_bounds(const Piece& piece, bool writes) {
  const Range own = core.layout.buffers[piece.buffer].range;
  const Range range = piece.range();
  if (range.first >= own.first && range.last <= own.last) return true;
  const char* verb = writes ? "writes" : "reads";
  const Memory memory = core.layout.buffers[piece.buffer].memory;
  const Range whole = range_of(memory, core.device.options.chip);
  if (range.first < whole.first || range.last > std::max(whole.last, core.usage.local_bytes)) {
    core.error(Rule::InsideLocalMemory, "{} {} {} of {}, which has {}", name, verb,
               describe(range, whole.first), name_of(memory), whole.last - whole.first)
        .about(piece.buffer);
    core.forgive_garbage();
    return false;
  }
  core.initialise_memory(range.last);
  if (checker != nullptr &&
      !core.findings.repeat(core.overrun_rule(), Level::Warning, core.call.site)) {
    core.findings.add(core.overrun_finding(piece, verb, Level::Warning));
  }
  return true;
}

bool Instruction::read(const Piece& piece) {
  if (!check_local_bounds(piece, false)) return false;
  traffic_.read += piece.bytes;
  if (checker != nullptr) checker->hazards.read(piece);
  return true;
}

bool Instruction::record_flow(const Flow& flow, const char* copied_from) {
  if (flow.to.bytes <= 0) return true;
  const auto is_read = [this](const Piece& source) { return read(source); };
  if (!check_local_bounds(flow.to, true) || !std::ranges::all_of(flow.from(), is_read))
    return false;
  traffic_.written += flow.to.bytes;
  if (checker != nullptr) {
    checker->hazards.write(flow.to, copied_from);
    checker->garbage.flow(flow);
    const Piece* widest = &flow.to;
    for (const Piece& source : flow.from()) {
      if (source.bytes > widest->bytes && flow.kind != Flow::Kind::Gathered) widest = &source;
    }
    work.bytes += widest->bytes;
    work.width = widest->width;
  }
  return true;
}

GlobalPiece Instruction::access_global(const GlobalView& tensor, std::int64_t offset,
                                       std::int64_t bytes, bool writes, int rows) {
  const Rule rule = writes ? Rule::WriteInsideAllocation : Rule::ReadInsideAllocation;
  const auto allocation = core.device.allocation_for(tensor.base);
  if (!allocation) {
    if (!tensor.bound) {
      core.error(Rule::Bound, "{} uses a GlobalTensor before its SetGlobalBuffer", name);
    } else {
      core.error(rule, "{} {} through a pointer that is {}", name, writes ? "writes" : "reads",
                 tensor.base == nullptr ? "null" : "not to global memory");
    }
    core.forgive_garbage();
    return {};
  }
  const Allocation& memory = core.device.launch.allocations[*allocation];
  if (writes && !memory.writable) {
    core.error(rule, "{} writes to {}, which is read-only", name, memory.name);
    return {};
  }
  const std::int64_t base = tensor.base - memory.data;
  const Range wanted = range_in(memory, tensor, offset, bytes);
  const Range inside = common(wanted, {0, memory.bytes});
  const std::int64_t declared_end = tensor.declared == 0 ? kFarAway : base + tensor.declared;
  if (inside.first != wanted.first || inside.last != wanted.last) {
    report_out_of_bounds(*allocation, wanted, writes);
  }
  if (wanted.last > declared_end) {
    core.warn(Rule::DeclaredSize, "{} reaches byte {} of a GlobalTensor declared with {} bytes",
              name, wanted.last - base - 1, tensor.declared);
  }
  if (is_empty(inside)) return {};

  const GlobalPiece piece{
      memory.data + inside.first,
      {address_in(*allocation, inside.first), address_in(*allocation, inside.last)},
      inside.first - wanted.first,
      std::clamp(declared_end, inside.first, inside.last) - inside.first};
  for (Traffic* traffic : {&traffic_, &core.usage.global[*allocation]}) {
    (writes ? traffic->written : traffic->read) += rows * piece.bytes();
  }
  work.global_bytes += rows * piece.bytes();
  work.allocation = *allocation;
  if (writes && !is_empty(common(piece.range, core.cube.reserved))) {
    core.warn(Rule::SystemWorkspace, "{} writes {}, in the system's workspace", name,
              core.device.describe(piece.range));
  }
  note_polling(piece, writes);
  return piece;
}

GlobalPiece Instruction::access_rounding(const GlobalView& tensor, std::int64_t offset,
                                         std::int64_t bytes, bool writes) {
  const auto allocation = core.device.allocation_for(tensor.base);
  if (!allocation) return {};
  const Allocation& memory = core.device.launch.allocations[*allocation];
  Rounding& rounding = core.device.roundings[*allocation];
  const Range wanted = range_in(memory, tensor, offset, bytes);
  const Range part =
      common(wanted, {memory.bytes, writes ? round_up(memory.bytes, kAllocatorRounding)
                                           : memory.bytes + rounding.written});
  if (is_empty(part) || !memory.writable) return {};
  if (writes) {
    const std::scoped_lock lock(core.device.atomics);
    rounding.written = std::max<std::int64_t>(rounding.written, part.last - memory.bytes);
  }
  return {rounding.data + (part.first - memory.bytes),
          {address_in(*allocation, part.first), address_in(*allocation, part.last)},
          part.first - wanted.first};
}

void Instruction::report_out_of_bounds(int allocation, Range wanted, bool writes) {
  const Allocation& memory = core.device.launch.allocations[allocation];
  const bool is_padding =
      wanted.first >= 0 && wanted.last <= round_up(memory.bytes, kAllocatorRounding);
  // A read that starts inside the allocation and runs past its end is only a warning. The excess
  // counts as garbage, which becomes an error if it reaches an output.
  const bool is_over_read = !writes && wanted.first >= 0 && wanted.first < memory.bytes;
  core.report(writes ? Rule::WriteInsideAllocation : Rule::ReadInsideAllocation,
              is_padding || is_over_read ? Level::Warning : Level::Error,
              [&] {
                return text("{} {} {} of {}, which has {}", name, writes ? "writes" : "reads",
                            describe(wanted, 0), memory.name, memory.bytes);
              })
      .about_allocation(allocation);
}

void Instruction::note_polling(const GlobalPiece& piece, bool writes) {
  if (writes || piece.range.last > core.furthest_read) {
    core.furthest_read = writes ? 0 : piece.range.last;
    core.idle_reads = 0;
  } else if (++core.idle_reads % kIdleReadsBeforeYielding == 0) {
    core.wait({Pause::Reason::Polling});
  }
}

}  // namespace tilewright::npu
