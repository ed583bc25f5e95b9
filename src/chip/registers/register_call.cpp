#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

/// Stretches a set to twice its length. A mask covers one register, so for a pair of registers each
/// of its bits stands for two bytes.
ByteSet doubled(const ByteSet& bytes) {
  ByteSet result;
  bytes.for_each_run([&](Range run) { result.add({2 * run.first, 2 * run.last}); });
  return result;
}

/// Most copies are of a whole register, and the compiler inlines a memcpy of constant size.
void copy_bytes(char* to, const char* from, std::int64_t count) {
  count == kVectorBytes ? std::memcpy(to, from, kVectorBytes) : std::memcpy(to, from, count);
}

bool enables_all(const MaskRegister& mask, int step, int byte) {
  std::uint64_t lacking = 0;
  for (int i = 0; i < 4; ++i) lacking |= ~mask.bits[i] | mask.validity.garbage[i];
  return (lacking >> byte & first_bytes_of_lanes(step)) == 0;
}

void put_register(VectorRegister& to, const Vector& value) {
  std::memcpy(to.bytes, value.bytes.data(), kVectorBytes);
  value.garbage.bytes.copy_to(to.validity.garbage);
  to.validity.origin = value.garbage.origin;
  to.newest_load = value.newest_load;
}

}  // namespace

RegisterCall::RegisterCall(const Call& call)
    : core(Core::begin_scalar_call(call)), name(call.name) {
  VectorFunction& function = core.vector_function;
  if (!function.is_running()) function.begin_unmarked();
  function.place_at(call.site);
  ++function.steps;
  if (core.checker) core.usage.count_call(name, Pipe::V);
}

bool RegisterCall::accepts(Type type, Types supported) const {
  if ((only(type) & supported) != 0 && type.bits <= 64) return true;
  core.report(Rule::RegisterCall, Level::Error, [&] {
    return text("{} does not take registers of {}, only {}", name, type, names_of(supported));
  });
  core.forgive_garbage();
  return false;
}

void RegisterCall::forbid_merging(Masking masking) const {
  if (masking.merges) core.error(Rule::RegisterCall, "{} does not take MERGING", name);
}

void RegisterCall::forbid_same(const void* first, const void* second) const {
  if (first == second)
    core.error(Rule::DistinctTargets, "{}'s two destinations are one register", name);
}

Spoilage RegisterCall::garbage_in(const Validity& validity, const char* what) const {
  const auto& words = validity.garbage;
  if (!has_garbage(validity) || !core.checker) return {};
  if (validity.origin != 0) return {ByteSet(words), validity.origin};
  return {ByteSet(words), core.checker->garbage.origin_for(Rule::LanesSet, [&] {
            return core.make_finding(Rule::LanesSet, Level::Error,
                                     text("{} reads {} that nothing has set", name, what));
          })};
}

Vector RegisterCall::read(const Lanes& from, int size) const {
  const auto read_one = [this](const VectorRegister& one) {
    Vector value(kVectorBytes);
    std::memcpy(value.bytes.data(), one.bytes, kVectorBytes);
    if (has_garbage(one.validity)) value.garbage = garbage_in(one.validity, "a register");
    value.newest_load = one.newest_load;
    return value;
  };
  if (from.data == nullptr) {
    std::uint64_t word = from.scalar;
    for (int bits = 8 * from.type.bytes(); bits < 64; bits *= 2) word |= word << bits;
    Vector value(size);
    for (int i = 0; i < size / 8; ++i) value.set_lane(i, 8, word);
    return value;
  }
  if (!from.is_pair) return read_one(*from.data);
  return interleaved(joined(read_one(from.data[0]), read_one(from.data[1])), from.type.bytes() / 2,
                     false);
}

Active RegisterCall::active(const MaskRegister* mask, int lanes, int width, int byte) const {
  const int step = kVectorBytes >> std::countr_zero<unsigned>(lanes);
  if (mask == nullptr || (width == step && enables_all(*mask, step, byte)))
    return {ByteSet::first(lanes * width), true, {}};
  const ByteSet all = ByteSet::first(lanes * width);
  Active result{ByteSet(mask->bits).lanes_with(byte, step), false,
                garbage_in(mask->validity, "a mask")};
  if (result.unknown.origin != 0)
    result.unknown.bytes = result.unknown.bytes.lanes_with(byte, step);
  if (width != step) {
    result.bytes = doubled(result.bytes);
    result.unknown.bytes = doubled(result.unknown.bytes);
  }
  result.unknown.keep_only(all);
  result.is_all = result.unknown.origin == 0 && !(result.bytes ^ all).any();
  return result;
}

Active RegisterCall::active(const MaskRegister* mask, const Lanes& lanes) const {
  const int count = lanes_in(lanes);
  if (mask != nullptr && mask->made_for * count > kVectorBytes) {
    core.warn(Rule::MaskWidth, "{} has {} lanes, and its mask was made for {}", name, count,
              kVectorBytes / mask->made_for);
  }
  return active(mask, count, lanes.type.bytes());
}

void RegisterCall::write(const Lanes& to, const Vector& value) const {
  if (!to.is_pair) return put_register(*to.data, value);
  const Vector halves = interleaved(value, to.type.bytes() / 2, true);
  for (const int half : {0, 1}) put_register(to.data[half], half_of(halves, half));
}

void RegisterCall::write(const Lanes& to, Vector& value, const Active& active, bool merges) const {
  if (active.is_all) return write(to, value);
  const ByteSet inactive = ByteSet({0, value.size}) - active.bytes;
  const Vector others = read(merges ? to : Lanes{nullptr, to.type}, value.size);
  inactive.for_each_run([&](Range run) {
    std::memcpy(&value.bytes[run.first], &others.bytes[run.first], run.last - run.first);
  });
  value.depend_on(others);
  value.garbage.keep_only(active.bytes);
  value.garbage.add(active.unknown.bytes, active.unknown.origin);
  value.garbage.add(others.garbage.bytes & inactive, others.garbage.origin);
  write(to, value);
}

void RegisterCall::demand_clean(const Spoilage& garbage, const ByteSet& bytes,
                                const char* use) const {
  if (garbage.origin != 0 && (garbage.bytes & bytes).any())
    core.checker->garbage.raise(garbage.origin, core.call.site, use);
}

std::optional<std::int64_t> RegisterCall::address_of(const void* pointer, int alignment) const {
  const auto address = core.local_address(pointer);
  if (!address) {
    core.error(Rule::RightFunction, "{} is given a pointer that is not to local memory", name);
    core.forgive_garbage();
  } else if ((*address & (alignment - 1)) != 0) {
    const int buffer = core.buffer_for({*address, *address + 1});
    core.error(Rule::RegisterAlignment,
               "{} starts at byte {} of its buffer, off a {}-byte boundary", name,
               *address - core.layout.buffers[buffer].range.first, alignment)
        .about(buffer);
  }
  return address;
}

bool RegisterCall::is_in_memory(Rule rule, const char* verb, Range range) const {
  const std::int64_t size = core.device.options.chip.local_bytes;
  const bool is_inside = range.first >= 0 && range.last <= size;
  if (!is_inside)
    core.error(rule, "{} {} {} of local memory, which has {}", name, verb, describe(range, 0),
               size);
  // The model's own memory is larger, so most such accesses can still be made.
  if (range.first < 0 || range.last > kLocalCapacity - kInternalBufferBytes) {
    core.forgive_garbage();
    return false;
  }
  if (range.last > core.initialised_bytes) core.initialise_memory(range.last);
  return true;
}

void RegisterCall::require_inside(const Piece& piece, const char* verb) const {
  const Range own = core.layout.buffers[piece.buffer].range;
  if (piece.address >= own.first && piece.range().last <= own.last) return;
  core.report(Rule::ActiveLanesInside, Level::Error,
              [&] {
                return text("{} {} {} of a buffer of {} bytes", name, verb,
                            describe(piece.range(), own.first), own.last - own.first);
              })
      .about(piece.buffer);
}

void RegisterCall::load(Vector& into, Range bytes, std::int64_t address, std::int64_t base,
                        const void* through, bool all_used) const {
  const Range range{address, address + bytes.last - bytes.first};
  if (!is_in_memory(all_used ? Rule::ActiveLanesInside : Rule::SpanInside, "reads", range)) {
    std::memset(&into.bytes[bytes.first], 0, bytes.last - bytes.first);
    return;
  }
  copy_bytes(&into.bytes[bytes.first], core.memory + address, bytes.last - bytes.first);
  const Piece piece{address, bytes.last - bytes.first,
                    core.buffer_for({base, base == address ? range.last : base + 1})};
  if (all_used) require_inside(piece, "reads");
  const auto spoil = [&](Range part, Origin origin) {
    const std::int64_t shift = bytes.first - address;
    into.garbage.add(ByteSet({part.first + shift, part.last + shift}), origin);
  };
  // A load that lacks its LocalMemBar matters only in the lanes that are used. So its bytes become
  // garbage, and are reported only if they reach an output.
  const auto see_early = [&](Range part, const Finding& finding) {
    spoil(part, core.checker->garbage.origin_like(finding));
  };
  const Range inside = common(range, core.layout.buffers[piece.buffer].range);
  into.newest_load = core.vector_function.access(
      {inside.first, std::max<std::int64_t>(inside.last - inside.first, 0), piece.buffer},
      AccessOrder::Kind::VectorLoad, through, 0, std::cref(see_early));
  if (!core.checker) return;
  for (const auto& [part, mark] : core.checker->garbage.stains_of(piece))
    spoil({address + part.first, address + part.last}, mark.origin);
}

void RegisterCall::store(std::int64_t address, std::int64_t base, const Vector& from, Range bytes,
                         const void* through) const {
  const Range range{address + bytes.first, address + bytes.last};
  if (is_empty(range) || !is_in_memory(Rule::ActiveLanesInside, "writes", range)) return;
  const Piece piece{range.first, range.last - range.first,
                    core.buffer_for({base, base == address ? range.last : base + 1})};
  require_inside(piece, "writes");
  copy_bytes(core.memory + range.first, &from.bytes[bytes.first], piece.bytes);
  core.vector_function.access(piece, AccessOrder::Kind::VectorStore, through, from.newest_load);
  if (!core.checker) return;
  core.checker->garbage.mark_valid(range);
  if (from.garbage.origin == 0) return;
  (from.garbage.bytes & ByteSet(bytes)).for_each_run([&](Range run) {
    core.checker->garbage.mark_garbage({address + run.first, address + run.last},
                                       from.garbage.origin);
  });
}

void RegisterCall::store(std::int64_t address, const Vector& from, const Active& active,
                         const void* through) const {
  if (active.is_all && from.size == kVectorBytes && active.bytes.has(kVectorBytes - 1))
    return store(address, address, from, {0, kVectorBytes}, through);
  demand_clean(active.unknown, active.unknown.bytes, "it decides here which lanes are stored");
  active.bytes.for_each_run([&](Range run) { store(address, address, from, run, through); });
}

}  // namespace tilewright::npu
