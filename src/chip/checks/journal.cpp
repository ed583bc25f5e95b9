#include "chip/checks/journal.h"

namespace tilewright::npu {

void Journal::append(const Flow& flow) {
  using enum Flow::Kind;
  const auto pack = [&](const Piece& piece) {
    const std::int64_t width = flow.kind == Gathered ? 8 * piece.bytes : piece.width;
    return Operand{static_cast<std::int32_t>(piece.address), static_cast<std::int32_t>(piece.bytes),
                   static_cast<std::int32_t>(width), piece.skip};
  };
  const Flow::Kind kind = flow.kind == And || flow.kind == Or            ? Bitwise
                          : flow.kind == Chosen || flow.kind == Gathered ? Lanewise
                                                                         : flow.kind;
  Entry& entry = entries_.emplace_back(Entry{
      kind, flow.accumulates, static_cast<std::uint8_t>(flow.from().size()), {pack(flow.to)}});
  std::ranges::transform(flow.from(), entry.operands.begin() + 1, pack);
  ++size_;
}

void Journal::add_unfollowed(const Piece& from) {
  add({Flow::Kind::Output, {}, {Piece{from.address, 1}}});
  Flow rest(Flow::Kind::Output, {}, {from});
  rest.accumulates = true;  // An output has no other use for this field.
  add(rest);
}

Flow Journal::Entry::flow() const {
  const auto unpack = [](Operand one) {
    return Piece{one.address, one.bytes, kUnbound, one.skip, one.width};
  };
  Flow flow(kind, unpack(operands[0]));
  flow.accumulates = accumulates;
  for (int i = 1; i <= sources; ++i) flow.add(unpack(operands[i]));
  return flow;
}

Journal::Fate Journal::fate_of(std::vector<Suspect> suspects) const {
  std::ranges::sort(suspects, {}, &Suspect::after);
  auto suspect = suspects.begin();
  if (suspect->after == kMostFlows) return Fate::Output;
  std::int64_t used = 0;
  for (const Entry& entry : entries_) {
    for (const Operand one : entry.operands)
      used = std::max<std::int64_t>(used, one.address + one.bytes);
  }
  std::vector<Mark> marks(used);
  Shadow shadow(marks.data());
  std::array<Stains, 3> sources;
  bool has_output = false;
  bool is_in_padding = false;
  for (size_t i = suspect->after; i < size_; ++i) {
    for (; suspect != suspects.end() && suspect->after == i; ++suspect)
      shadow.mark_garbage(suspect->range, 1);
    const Flow flow = entries_[i].flow();
    for (auto stains = sources.begin(); const Piece& source : flow.from()) {
      stains->clear();
      shadow.for_each_run(source.range(), [&](Range part, Mark mark) {
        if (mark.bits != 0)
          stains->push_back({{part.first - source.address, part.last - source.address}, mark});
      });
      if (flow.kind == Flow::Kind::Output) {
        has_output = true;
        is_in_padding |= !stains->empty();
        if (!flow.accumulates && !stains->empty() &&
            stains->front().bytes.first < start_of_padding(source, *stains))
          return Fate::Output;
      }
      ++stains;
    }
    if (flow.kind != Flow::Kind::Output) shadow.apply(flow, sources, nullptr);
  }
  if (size_ == kMostFlows) return has_output ? Fate::PerhapsOutput : Fate::Output;
  return is_in_padding ? Fate::PerhapsOutput : Fate::Dropped;
}

}  // namespace tilewright::npu
