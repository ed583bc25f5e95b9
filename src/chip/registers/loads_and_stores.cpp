// Aligned loads and stores of consecutive elements.
#include "chip/registers/masks.h"

namespace tilewright::npu {
namespace {

int bytes_loaded(Spreading how, int size) {
  using enum Spreading::Form;
  switch (how.form) {
    case Plain: return size;
    case Broadcast: return how.width;
    case Doubled:
    case Widened: return kVectorBytes / 2;
    case WidenedTwice: return kVectorBytes / 4;
    case Block: return kBlockBytes;
    case ElementToBlock: return kVectorBytes / kBlockBytes * how.width;
    case Even:
    case Deinterleaved: break;
  }
  return 2 * kVectorBytes;
}

Vector spread_out(const Vector& loaded, Spreading how) {
  using enum Spreading::Form;
  const auto lanes = [&](const auto& pick) {
    return rearranged(loaded, how.width, kVectorBytes, pick);
  };
  const int in_block = kBlockBytes / how.width;
  switch (how.form) {
    case Broadcast: return lanes([](int) { return 0; });
    case Doubled: return lanes([](int i) { return i / 2; });
    case Even: return lanes([](int i) { return 2 * i; });
    case Widened: return lanes([](int i) { return i % 2 == 0 ? i / 2 : kNoLane; });
    case WidenedTwice: return lanes([](int i) { return i % 4 == 0 ? i / 4 : kNoLane; });
    case Block: return lanes([=](int i) { return i % in_block; });
    case ElementToBlock: return lanes([=](int i) { return i / in_block; });
    case Plain:
    case Deinterleaved: break;
  }
  return interleaved(loaded, how.width, true);
}

/// Shrinks a set of whole lanes by `ratio`, to match a store that narrows each lane by that much.
ByteSet thinned(const ByteSet& bytes, int ratio) {
  ByteSet result;
  bytes.for_each_run([&](Range run) { result.add({run.first / ratio, run.last / ratio}); });
  return result;
}

bool has_registers_for(const RegisterCall& call, const Lanes& lanes, const Lanes* second,
                       bool is_plain, bool takes_two) {
  if ((second != nullptr) == takes_two && (is_plain || !lanes.is_pair)) return true;
  call.core.error(Rule::RegisterCall, "{} does not take this distribution with these registers",
                  call.name);
  return false;
}

}  // namespace

void load_register(const Call& call, const Lanes& to, const Lanes* second, const void* from,
                   Spreading how) {
  using enum Spreading::Form;
  const RegisterCall own(call);
  if (!has_registers_for(own, to, second, how.form == Plain, how.form == Deinterleaved)) return;
  Vector loaded(bytes_loaded(how, size_of(to)));
  const auto address = own.address_of(from, std::min(loaded.size, kBlockBytes));
  if (!address) return;
  own.load(loaded, {0, loaded.size}, *address, *address, to.data);
  if (how.form == Plain) return own.write(to, loaded);
  const Vector spread = spread_out(loaded, how);
  if (second == nullptr) return own.write(to, spread);
  own.forbid_same(to.data, second->data);
  own.write(to, half_of(spread, 0));
  own.write(*second, half_of(spread, 1));
}

void store_register(const Call& call, void* to, const Lanes& from, const Lanes* second,
                    const MaskRegister& mask, Collecting how) {
  using enum Collecting::Form;
  const RegisterCall own(call);
  if (!has_registers_for(own, from, second, how.form == Plain, how.form == Interleaved)) return;
  const auto address = own.address_of(to, how.form == First ? how.width : kBlockBytes);
  if (!address) return;
  const Vector value = own.read(from);
  if (how.form == First) return own.store(*address, *address, value, {0, how.width}, from.data);
  if (how.form == Interleaved) {
    return own.store(*address, *address,
                     interleaved(joined(value, own.read(*second)), how.width, false),
                     {0, 2 * kVectorBytes}, from.data);
  }
  Active active = how.width == 0 || from.is_pair
                      ? own.active(&mask, from)
                      : own.active(&mask, kVectorBytes / how.width, how.width);
  if (how.form == Plain) return own.store(*address, value, active, from.data);
  const int ratio = how.form == Narrowed ? 2 : 4;
  active.bytes = thinned(active.bytes, ratio);
  own.store(
      *address,
      rearranged(value, how.width / ratio, kVectorBytes / ratio, [=](int i) { return i * ratio; }),
      active, from.data);
}

void load_mask(const Call& call, MaskRegister& to, const void* from, int bytes) {
  const RegisterCall own(call);
  const auto address = own.address_of(from, std::min(bytes, kBlockBytes));
  if (!address) return;
  Vector loaded(bytes);
  own.load(loaded, {0, bytes}, *address, *address, &to);
  to = as_mask(rearranged(unpacked_bits(loaded, 0, 8 * bytes), 1, kVectorBytes,
                          [=](int i) { return i * bytes / kBlockBytes; }),
               1);
}

void store_mask(const Call& call, void* to, const MaskRegister& from, int bytes) {
  const RegisterCall own(call);
  const auto address = own.address_of(to, bytes);
  if (!address) return;
  const Vector bits = rearranged(as_vector(own, from), 1, 8 * bytes,
                                 [=](int i) { return i * kBlockBytes / bytes; });
  own.store(*address, *address, packed_bits(bits), {0, bytes}, &from);
}

}  // namespace tilewright::npu
