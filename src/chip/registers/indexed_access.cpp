// Loads and stores in which each lane, or each block, has an address of its own.
#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

constexpr int kBlocks = kVectorBytes / kBlockBytes;
constexpr const char* kTakenAsIndex = "the value is taken as an index here";

/// The byte offsets of the active lanes, by lane.
class Offsets {
 public:
  struct Entry {
    int lane;
    std::int64_t offset;
  };

  /// `width` is that of the lanes of `active`, and `bytes` that of the elements in memory.
  Offsets(const RegisterCall& call, const Lanes& indices, const Active& active, int lanes,
          int width, int bytes) {
    const Vector values = call.read(indices);
    const int own = indices.type.bytes();
    if (!call.accepts(indices.type, width == 2 ? kU16 : width == 4 ? kU32 : kU32 | kU64)) return;
    call.demand_clean(active.unknown, active.unknown.bytes,
                      "it decides here which addresses are used");
    ByteSet used;
    for (int i = 0; i < std::min(lanes, lanes_in(indices)); ++i) {
      if (!active.bytes.has(i * width)) continue;
      used.add({i * own, (i + 1) * own});
      entries.push_back(
          {i, static_cast<std::int64_t>(std::min<std::uint64_t>(values.lane(i, own), UINT32_MAX)) *
                  bytes});
    }
    call.demand_clean(values.garbage, used, kTakenAsIndex);
    newest_load = values.newest_load;
  }

  std::vector<Entry> entries;
  std::uint64_t newest_load = 0;
};

void forbid_same_targets(const RegisterCall& call, std::vector<Offsets::Entry> entries,
                         const Vector& value, int width, int bytes) {
  std::ranges::stable_sort(entries, {}, &Offsets::Entry::offset);
  for (size_t i = 1; i < entries.size(); ++i) {
    const auto [a, b] = std::tie(entries[i - 1], entries[i]);
    if (a.offset != b.offset) continue;
    const bool are_equal =
        std::memcmp(&value.bytes[a.lane * width], &value.bytes[b.lane * width], bytes) == 0;
    call.core.report(Rule::DistinctTargets, are_equal ? Level::Warning : Level::Error, [&] {
      return text("{}'s lanes {} and {} both go to element {}{}", call.name, a.lane, b.lane,
                  a.offset / bytes, are_equal ? ", with the same value" : "");
    });
  }
}

}  // namespace

void load_blocks(const Call& call, const Lanes& to, const void* from, std::int64_t stride,
                 const Lanes* offsets, const MaskRegister& mask) {
  const RegisterCall own(call);
  const auto base = own.address_of(from, kBlockBytes);
  if (!base || (offsets != nullptr && !own.accepts(offsets->type, kU32))) return;
  const Vector listed = own.read(offsets != nullptr ? *offsets : Lanes{nullptr, {}});
  const Active active = own.active(&mask, kVectorBytes / to.type.bytes(), to.type.bytes());
  const ByteSet blocks = active.bytes.whole_lanes(kBlockBytes);
  Vector value(size_of(to));
  value.clear();
  for (int k = 0; k < kBlocks; ++k) {
    if (!blocks.has(k * kBlockBytes)) continue;
    const auto offset = offsets != nullptr ? static_cast<std::int64_t>(listed.lane(k, 4))
                                           : k * stride * kBlockBytes;
    own.demand_clean(listed.garbage, ByteSet({4 * k, 4 * k + 4}), kTakenAsIndex);
    if (offset % kBlockBytes != 0)
      own.core.error(Rule::RegisterAlignment,
                     "{}'s offset number {} is {}, which is not whole blocks", call.name, k,
                     offset);
    own.load(value, {k * kBlockBytes, (k + 1) * kBlockBytes}, *base + offset, *base, to.data, true);
  }
  value.garbage.add(active.unknown.bytes.whole_lanes(kBlockBytes), active.unknown.origin);
  own.write(to, value);
}

void store_blocks(const Call& call, void* to, const Lanes& from, std::int64_t stride,
                  const MaskRegister& mask) {
  const RegisterCall own(call);
  const auto base = own.address_of(to, kBlockBytes);
  if (!base) return;
  const Vector value = own.read(from);
  const Active active = own.active(&mask, from);
  own.demand_clean(active.unknown, active.unknown.bytes, "it decides here which lanes are stored");
  for (int k = 0; k < kBlocks; ++k) {
    (active.bytes & ByteSet({k * kBlockBytes, (k + 1) * kBlockBytes})).for_each_run([&](Range run) {
      own.store(*base + k * (stride - 1) * kBlockBytes, *base, value, run, from.data);
    });
  }
}

void gather_lanes(const Call& call, const Lanes& to, const void* from, Type stored,
                  const Lanes& indices, const MaskRegister& mask) {
  const RegisterCall own(call);
  const auto base = own.address_of(from, kBlockBytes);
  if (!base) return;
  const int width = to.type.bytes();
  if (width != std::max(stored.bytes(), 2)) {
    own.core.error(Rule::RegisterCall, "{} cannot load {} into lanes of {}", call.name, stored,
                   to.type);
    return;
  }
  Vector value(size_of(to));
  value.clear();
  for (const auto [lane, offset] :
       Offsets(own, indices, own.active(&mask, to), lanes_in(to), width, stored.bytes()).entries)
    own.load(value, {lane * width, lane * width + stored.bytes()}, *base + offset, *base, to.data,
             true);
  own.write(to, value);
}

void scatter_lanes(const Call& call, void* to, const Lanes& from, const Lanes& indices,
                   const MaskRegister& mask) {
  const RegisterCall own(call);
  const auto base = own.address_of(to, kBlockBytes);
  if (!base) return;
  // Of 8-bit lanes, only every second one has an index.
  const int bytes = from.type.bytes();
  const int width = std::max(bytes, 2);
  const int lanes = size_of(from) / width;
  Vector value = own.read(from);
  const Offsets offsets(own, indices, own.active(&mask, lanes, width), lanes, width, bytes);
  value.newest_load = std::max(value.newest_load, offsets.newest_load);
  if (own.core.checker) forbid_same_targets(own, offsets.entries, value, width, bytes);
  for (const auto [lane, offset] : offsets.entries)
    own.store(*base + offset - lane * width, *base, value, {lane * width, lane * width + bytes},
              from.data);
}

}  // namespace tilewright::npu
