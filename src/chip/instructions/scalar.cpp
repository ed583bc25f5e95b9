// The scalar unit's reads and writes of single elements.
#include <cstring>

#include "base/visibility.h"
#include "chip/instructions/instruction.h"

namespace tilewright::npu {
namespace {

/// How many references stay outstanding, at least. One statement is unlikely to use more.
constexpr size_t kMostReferences = 32;

std::uint64_t bits_of(const void* value, std::int64_t bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value, std::min<size_t>(bytes, sizeof bits));
  return bits;
}

void note_read(Checker* checker, const GlobalPiece& from) {
  if (checker == nullptr) return;
  checker->hazards.read(from);
  checker->access_log.scalar_read(from);
}

void note_write(Checker* checker, const GlobalPiece& to, const char* value) {
  if (checker == nullptr) return;
  checker->hazards.write(to, nullptr, false);
  checker->garbage.set_scalar(to, bits_of(value, to.bytes()));
  checker->access_log.scalar_write(to, value);
}

bool note_write(Instruction& instruction, const Piece& to, const void* value) {
  Flow flow(Flow::Kind::Lanewise, to);
  flow.scalar = bits_of(value, to.bytes);
  return instruction.record_flow(flow);
}

/// A harmless place for a reference to point to, when the real element is out of bounds or
/// read-only.
void* dummy_element(Core& core, int bytes) {
  return std::memset(core.memory + internal_buffer().address, 0, bytes);
}

/// Hides the core's outstanding references during a call, so that the call does not settle them. In
/// `std::swap(a(0), a(1))`, one reference is written after the call that takes the other.
class KeptReferences {
 public:
  KeptReferences() : core_(Core::current()), kept_(std::exchange(core_.references, {})) {
    if (kept_.size() < 2 * kMostReferences) return;
    core_.references.assign(kept_.begin(), kept_.begin() + kMostReferences);
    kept_.erase(kept_.begin(), kept_.begin() + kMostReferences);
  }
  KeptReferences(const KeptReferences&) = delete;
  KeptReferences& operator=(const KeptReferences&) = delete;
  ~KeptReferences() { core_.references = std::move(kept_); }

  [[nodiscard]] bool include(const char* data) const {
    return std::ranges::count(kept_, data, &Reference::data) != 0;
  }
  char* add(const Piece& local, const GlobalPiece& global, char* data, int bytes) {
    if (core_.checker) kept_.push_back({core_.call, local, global, data, std::string(data, bytes)});
    return data;
  }

 private:
  Core& core_;
  std::vector<Reference> kept_;
};

}  // namespace

void get_value(const LocalView& tensor, std::int64_t index, void* value, int bytes, Site site) {
  const KeptReferences kept;
  Instruction instruction({"GetValue", site}, Pipe::S);
  const Piece piece = piece_of(tensor, index * bytes, bytes);
  std::memset(value, 0, bytes);
  if (!instruction.check_operand(tensor, "tensor", 1) || !instruction.read(piece)) return;
  std::memcpy(value, instruction.at(piece), bytes);
  if (instruction.checker != nullptr && !kept.include(instruction.at(piece))) {
    instruction.checker->garbage.get_scalar(piece, bits_of(value, bytes));
  }
}

void set_value(const LocalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site) {
  Instruction instruction({"SetValue", site}, Pipe::S);
  const Piece piece = piece_of(tensor, index * bytes, bytes);
  if (!instruction.check_operand(tensor, "tensor", 1) || !note_write(instruction, piece, value))
    return;
  std::memcpy(instruction.at(piece), value, bytes);
}

void* element(const LocalView& tensor, std::int64_t index, int bytes, Site site) {
  KeptReferences kept;
  Instruction instruction({"operator()", site}, Pipe::S);
  const Piece piece = piece_of(tensor, index * bytes, bytes);
  if (!instruction.check_operand(tensor, "tensor", 1) || !instruction.read(piece))
    return dummy_element(instruction.core, bytes);
  return kept.add(piece, {}, instruction.at(piece), bytes);
}

void get_value(const GlobalView& tensor, std::int64_t index, void* value, int bytes, Site site) {
  const KeptReferences kept;
  Instruction instruction({"GetValue", site}, Pipe::S);
  const GlobalPiece from =
      instruction.access_global(advanced(tensor, index, bytes), 0, bytes, false);
  std::memset(value, 0, bytes);
  std::copy_n(from.data, from.bytes(), static_cast<char*>(value) + from.skipped);
  if (from.bytes() != bytes) {
    const GlobalPiece after =
        instruction.access_rounding(advanced(tensor, index, bytes), 0, bytes, false);
    std::copy_n(after.data, after.bytes(), static_cast<char*>(value) + after.skipped);
  }
  note_read(instruction.checker, from);
  if (instruction.checker != nullptr)
    instruction.checker->garbage.get_scalar(from, bits_of(value, bytes));
}

void set_value(const GlobalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site) {
  Instruction instruction({"SetValue", site}, Pipe::S);
  const GlobalPiece to = instruction.access_global(advanced(tensor, index, bytes), 0, bytes, true);
  const char* const data = static_cast<const char*>(value) + to.skipped;
  note_write(instruction.checker, to, data);
  std::copy_n(data, to.bytes(), to.data);
  if (to.bytes() == bytes) return;
  const GlobalPiece after =
      instruction.access_rounding(advanced(tensor, index, bytes), 0, bytes, true);
  std::copy_n(static_cast<const char*>(value) + after.skipped, after.bytes(), after.data);
}

void* element(const GlobalView& tensor, std::int64_t index, int bytes, Site site) {
  KeptReferences kept;
  Instruction instruction({"operator()", site}, Pipe::S);
  Core& core = instruction.core;
  const GlobalPiece piece =
      instruction.access_global(advanced(tensor, index, bytes), 0, bytes, false);
  if (piece.bytes() != bytes) {
    const GlobalPiece after =
        instruction.access_rounding(advanced(tensor, index, bytes), 0, bytes, true);
    return after.bytes() == bytes ? after.data : dummy_element(core, bytes);
  }
  if (!core.device.launch.allocations[allocation_at(piece.range.first)].writable) {
    return std::memcpy(dummy_element(core, bytes), piece.data, bytes);
  }
  return kept.add({}, piece, piece.data, bytes);
}

void Core::settle_references() {
  for (const Reference& reference : std::exchange(references, {})) {
    const bool is_changed =
        reference.before != std::string_view(reference.data, reference.before.size());
    call = reference.call;
    checker->hazards.begin(Pipe::S, clocks.issue(Pipe::S));
    if (reference.local.bytes > 0) {
      if (is_changed) checker->hazards.write(reference.local);
      // The kernel may have written the value that was already there, so the element counts as
      // valid either way.
      checker->garbage.flow({Flow::Kind::Lanewise, reference.local});
    } else if (is_changed) {
      note_write(&*checker, reference.global, reference.data);
    } else {
      note_read(&*checker, reference.global);
    }
  }
}

char* expose(const LocalView& tensor, Site site) {
  Core& core = Core::begin_scalar_call({"GetPhyAddr", site});
  if (tensor.buffer < 0) return nullptr;
  Buffer& buffer = core.layout.buffers.at(tensor.buffer);
  if (buffer.memory == Memory::Unified) {
    std::erase(core.layout.pointed_to, tensor.buffer);
    core.layout.pointed_to.push_back(tensor.buffer);
  }
  buffer.exposed = !core.is_watched;
  // In a vector function the pointer is for registers, whose accesses the model sees.
  if (core.checker && buffer.exposed && !core.vector_function.is_running()) {
    core.checker->hazards.begin(Pipe::S, core.clocks.issue(Pipe::S));
    core.checker->hazards.expose(
        {buffer.range.first, buffer.range.last - buffer.range.first, tensor.buffer});
  }
  return core.memory + tensor.address;
}

LocalView view_at(std::uint64_t pointer) {
  const Core& core = Core::current();
  // Kernels may keep only the low half, which is the address, as the memory is aligned to 4 GiB.
  const std::int64_t address = static_cast<std::uint32_t>(pointer);
  for (int i = count(core.layout.buffers) - 1; i >= 0; --i) {
    const Range range = core.layout.buffers[i].range;
    if (range.first <= address && address < range.last) return {address, range.last - address, i};
  }
  return {};
}

void flush_cache(const GlobalView* tensor, Site site) {
  Core& core = Core::begin_call({"DataCacheCleanAndInvalid", site});
  if (!core.checker) return;
  if (tensor == nullptr) return core.checker->access_log.flush({0, INT64_MAX});
  if (const auto allocation = core.device.allocation_for(tensor->base)) {
    const std::int64_t offset = tensor->base - core.device.launch.allocations[*allocation].data;
    const std::int64_t address = address_in(*allocation, offset + tensor->offset);
    core.checker->access_log.flush({address, address + 1});
  }
}

}  // namespace tilewright::npu

/// For a debugger, which can then show a tensor's values.
TW_CALLED_BY_NAME void* tilewright_local(std::int64_t address) {
  return tilewright::npu::Core::current().memory + address;
}
