// On the device, the bytes between an unaligned address and its block boundary pass through a small
// register, which we call the carry. The model reads and writes memory directly, and checks that
// the carry would have held the right bytes.
#include "chip/registers/masks.h"

namespace tilewright::npu {
namespace {

using Stream = VectorFunction::Stream;

std::optional<Stream> take_stream(Core& core, const UnalignedRegister& carry) {
  std::vector<Stream>& streams = core.vector_function.streams;
  const auto found = std::ranges::find(streams, &carry, &Stream::carry);
  if (found == streams.end()) return std::nullopt;
  const Stream stream = *found;
  streams.erase(found);
  return stream;
}

/// Removes the stream of stores through `carry`, and reports it if `address` is not where that
/// stream ended. A stream that ended on a block boundary left nothing in the carry, so any address
/// may follow.
void continue_stream(const RegisterCall& call, const UnalignedRegister& carry,
                     std::int64_t address) {
  const auto stream = take_stream(call.core, carry);
  if (!stream || stream->end == address || stream->end % kBlockBytes == 0) return;
  call.core
      .error(Rule::UnalignedStore,
             "{} is {} bytes away from where the last store through its UnalignReg ended",
             call.name, address - stream->end)
      .at(stream->call.site, "that store is here");
}

void append(const RegisterCall& call, std::int64_t address, std::int64_t base, const Vector& value,
            std::int64_t bytes, const UnalignedRegister* carry, const void* through) {
  call.store(address, base, value, {0, bytes}, through);
  if (carry == nullptr) return;
  const bool is_under_way =
      std::ranges::count(call.core.vector_function.streams, carry, &Stream::carry) != 0;
  continue_stream(call, *carry, address);
  if (bytes > 0 || is_under_way)
    call.core.vector_function.streams.push_back({carry, address + bytes, call.core.call});
}

}  // namespace

void prepare_unaligned_load(const Call& call, UnalignedRegister& carry, const void* from) {
  carry.block = RegisterCall(call).address_of(from, 1).value_or(0) / kBlockBytes;
}

void load_unaligned(const Call& call, const Lanes& to, UnalignedRegister* carry, const void* from) {
  const RegisterCall own(call);
  const auto address = own.address_of(from, to.type.bytes());
  if (!address) return;
  Vector value(size_of(to));
  if (carry != nullptr) {
    if (*address % kBlockBytes != 0 && carry->block != *address / kBlockBytes) {
      own.core.error(Rule::UnalignedLoad, "{} takes its first {} bytes from an UnalignReg that {}",
                     call.name, kBlockBytes - *address % kBlockBytes,
                     carry->block < 0 ? "has had no LoadUnAlignPre" : "holds another block");
    }
    carry->block = (*address + value.size) / kBlockBytes;
  }
  own.load(value, {0, value.size}, *address, *address, to.data);
  own.write(to, value);
}

void store_unaligned(const Call& call, void* to, const Lanes& from, const UnalignedRegister* carry,
                     std::int64_t count) {
  const RegisterCall own(call);
  const auto address = own.address_of(to, from.type.bytes());
  if (!address) return;
  const std::int64_t stored = std::clamp<std::int64_t>(count, 0, lanes_in(from));
  if (stored != count)
    own.core.error(Rule::UnalignedStore, "{} is asked for {} lanes, and its register has {}",
                   call.name, count, lanes_in(from));
  append(own, *address, *address, own.read(from), stored * from.type.bytes(), carry, from.data);
}

void store_mask_unaligned(const Call& call, void* to, const MaskRegister& from,
                          const UnalignedRegister& carry, int lanes) {
  const RegisterCall own(call);
  const auto address = own.address_of(to, 1);
  if (!address) return;
  const int width = kVectorBytes / lanes;
  if (width != 2 && width != 4)
    own.core.error(Rule::RegisterCall, "{} stores masks of 16- or 32-bit lanes only", call.name);
  const Vector bits = rearranged(as_vector(own, from), 1, lanes, [=](int i) { return i * width; });
  append(own, *address, *address, packed_bits(bits), lanes / 8, &carry, &from);
}

void append_squeezed(const Call& call, void* to, const Lanes& from,
                     const UnalignedRegister& carry) {
  const RegisterCall own(call);
  Core& core = own.core;
  const auto base = own.address_of(to, from.type.bytes());
  const auto squeezed = std::exchange(core.vector_function.squeezed, {});
  if (!squeezed)
    core.error(Rule::AppendCounter, "{} has no count, and follows no Squeeze with STORE_REG",
               call.name);
  if (!base || !squeezed) return;
  std::optional<std::int64_t>& counter = core.settings.appended_bytes;
  if (!counter) {
    core.error(Rule::AppendCounter, "{} takes its offset from AR, which has had no ClearSpr",
               call.name);
    counter = 0;
  }
  append(own, *base + *counter, *base, own.read(from), squeezed->bytes, &carry, from.data);
  *counter += squeezed->bytes;
}

void finish_unaligned_stores(const Call& call, const void* end, const UnalignedRegister& carry) {
  const RegisterCall own(call);
  if (const auto address = end != nullptr ? own.address_of(end, 1) : std::nullopt)
    continue_stream(own, carry, *address);
  take_stream(own.core, carry);
}

void clear_appended_bytes() { Core::current().settings.appended_bytes = 0; }

std::int64_t appended_bytes(const Call& call) {
  const Instruction instruction(call, Pipe::S);
  Core& core = instruction.core;
  core.clocks.order({Pipe::V, Pipe::S});
  if (!core.settings.appended_bytes)
    core.error(Rule::AppendCounter, "{} reads AR, which has had no ClearSpr", call.name);
  return core.settings.appended_bytes.value_or(0);
}

}  // namespace tilewright::npu
