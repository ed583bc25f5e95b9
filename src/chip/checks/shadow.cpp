#include "chip/checks/shadow.h"

#include <cstring>

namespace tilewright::npu {
namespace {

/// Calls `see(element, origin)` for each element of the piece that has a bit of garbage.
template <class See>
void for_each_garbage_element(const Piece& piece, const Marks& marks, const See& see) {
  for (std::int64_t byte = 0; byte < std::ssize(marks); ++byte) {
    const Mark mark = marks[byte];
    if (mark.bits == 0) continue;
    if (piece.width >= 8) {
      const std::int64_t element = 8 * byte / piece.width;
      see(element, mark.origin);
      byte = (element + 1) * piece.width / 8 - 1;
      continue;
    }
    for (int bit = byte == 0 ? piece.skip : 0; bit < 8; ++bit) {
      if ((mark.bits >> bit & 1) != 0)
        see((8 * byte + bit - piece.skip) / piece.width, mark.origin);
    }
  }
}

/// The bits of one source's byte that cannot affect the result of an And or an Or, because the
/// other source has a valid 0 or 1 there.
unsigned hidden_bits(const Flow& flow, size_t source, size_t byte, std::span<const Marks> marks,
                     const char* memory) {
  if (flow.kind == Flow::Kind::Bitwise || flow.from().size() != 2) return 0;
  const size_t other = 1 - source;
  const unsigned value = memory[flow.from()[other].address + byte] & 0xffU;
  const unsigned spoiled = marks[other].empty() ? 0 : marks[other][byte].bits;
  return (flow.kind == Flow::Kind::And ? ~value : value) & ~spoiled;
}

}  // namespace

Flow Flow::widened() const {
  Flow wide = *this;
  if (kind == Kind::And || kind == Kind::Or) wide.kind = Kind::Bitwise;
  if (kind == Kind::Chosen || kind == Kind::Gathered) wide.kind = Kind::Lanewise;
  if (kind == Kind::Gathered) {
    wide.offsets = {};
    wide.to.width = 8 * to.bytes;
    wide.from_[0].width = 8 * from_[0].bytes;
  }
  return wide;
}

bool Shadow::is_clean(Range range) const {
  // A clean mark is all zeros, and memcmp is the quickest scan that the C library has.
  const Mark* first = marks_ + range.first;
  return is_empty(range) ||
         (first->bits == 0 &&
          std::memcmp(first, first + 1, (range.last - range.first - 1) * sizeof(Mark)) == 0);
}

void Shadow::clear(Range range) {
  if (is_empty(range)) return;
  std::memset(static_cast<void*>(marks_ + range.first), 0,
              (range.last - range.first) * sizeof(Mark));
}

void Shadow::mark_garbage(Range range, Origin origin) {
  if (!is_empty(range)) std::fill(marks_ + range.first, marks_ + range.last, Mark{0xff, origin});
}

void Shadow::mark_element(const Piece& piece, std::int64_t element, Origin origin) {
  const std::int64_t bit = 8 * piece.address + piece.skip + element * piece.width;
  if (piece.width >= 8)
    return mark_garbage(common({bit / 8, (bit + piece.width) / 8}, piece.range()), origin);
  if (bit / 8 >= piece.range().last) return;
  Mark& mark = marks_[bit / 8];
  mark = {static_cast<std::uint8_t>(mark.bits | ((1 << piece.width) - 1) << bit % 8), origin};
}

void Shadow::apply(const Flow& flow, std::span<const Marks> sources, const char* memory) {
  if (!flow.accumulates) clear(flow.to.range());
  Mark* const target = marks_ + flow.to.address;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Marks& marks = sources[i];
    if (marks.empty()) continue;
    if (flow.kind == Flow::Kind::Bitwise || flow.kind == Flow::Kind::And ||
        flow.kind == Flow::Kind::Or) {
      for (size_t byte = 0; byte < marks.size(); ++byte) {
        if (marks[byte].bits == 0) continue;
        const unsigned bits = marks[byte].bits & ~hidden_bits(flow, i, byte, sources, memory);
        if (bits == 0) continue;
        target[byte] = {static_cast<std::uint8_t>(target[byte].bits | bits), marks[byte].origin};
      }
    } else if (flow.kind == Flow::Kind::Gathered) {
      const std::int64_t bytes = flow.to.width / 8;
      for (size_t k = 0; k < flow.offsets.size(); ++k) {
        std::copy_n(&marks[flow.offsets[k]], bytes, target + k * bytes);
      }
    } else {
      for_each_garbage_element(flow.from()[i], marks, [&](std::int64_t element, Origin origin) {
        if (flow.kind == Flow::Kind::Chosen && i > 0) {
          const std::int64_t bit = flow.from()[0].skip + element;
          const bool picks_first = (memory[flow.from()[0].address + bit / 8] >> bit % 8 & 1) != 0;
          if (picks_first != (i == 1)) return;
        }
        mark_element(flow.to, element, origin);
      });
    }
  }
}

void Journal::add(const Flow& flow) {
  if (flows_.size() < kMostFlows) flows_.push_back(flow.widened());
}

bool Journal::reaches_output(std::vector<Suspect> suspects) const {
  if (flows_.size() == kMostFlows) return true;
  std::ranges::sort(suspects, {}, &Suspect::after);
  Marks marks(kLocalCapacity);
  Shadow shadow(marks.data());
  auto suspect = suspects.begin();
  for (size_t i = suspect->after; i < flows_.size(); ++i) {
    for (; suspect != suspects.end() && suspect->after == i; ++suspect) {
      shadow.mark_garbage(suspect->range, 1);
    }
    std::vector<Marks> sources;
    for (const Piece& source : flows_[i].from()) {
      const bool is_clean = shadow.is_clean(source.range());
      if (!is_clean && flows_[i].kind == Flow::Kind::Output) return true;
      sources.push_back(is_clean ? Marks() : shadow.copy(source.range()));
    }
    shadow.apply(flows_[i], sources, nullptr);
  }
  return false;
}

}  // namespace tilewright::npu
