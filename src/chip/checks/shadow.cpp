#include "chip/checks/shadow.h"

#include <cstring>

namespace tilewright::npu {
namespace {

/// Four marks, which are compared and stored as one.
using Word = std::uint64_t;
constexpr std::int64_t kMarksInWord = sizeof(Word) / sizeof(Mark);
/// From this many marks on, the C library's memcmp and memcpy are quicker than a loop over words.
constexpr std::int64_t kManyMarks = 128;

Word word_of(Mark mark) { return std::bit_cast<Word>(std::array{mark, mark, mark, mark}); }

/// The first stain that ends after `byte`.
auto stain_from(const Stains& stains, std::int64_t byte) {
  return std::ranges::upper_bound(stains, byte, {},
                                  [](const Stain& one) { return one.bytes.last; });
}

/// Calls `see(elements)` for the elements of a piece that have a bit of the stain.
template <class See>
void for_each_spoiled(const Piece& piece, const Stain& stain, const See& see) {
  const auto see_bits = [&](std::int64_t first, std::int64_t last) {
    if (last <= piece.skip) return;
    see(Range{std::max<std::int64_t>(first - piece.skip, 0) / piece.width,
              divide_up(last - piece.skip, piece.width)});
  };
  if (piece.width >= 8 || stain.mark.bits == 0xff)
    return see_bits(8 * stain.bytes.first, 8 * stain.bytes.last);
  for (std::int64_t bit = 8 * stain.bytes.first; bit < 8 * stain.bytes.last; ++bit) {
    if ((stain.mark.bits >> bit % 8 & 1) != 0) see_bits(bit, bit + 1);
  }
}

}  // namespace

bool Shadow::is_clean(Range range) const {
  // A clean mark is all zeros, and memcmp is the quickest scan that the C library has.
  const Mark* first = marks_ + range.first;
  return is_empty(range) ||
         (first->bits == 0 &&
          std::memcmp(first, first + 1, (range.last - range.first - 1) * sizeof(Mark)) == 0);
}

std::int64_t Shadow::end_of_run(std::int64_t first, std::int64_t limit) const {
  const Word same = word_of(marks_[first]);
  std::int64_t at = first;
  while (at + kMarksInWord <= limit && std::memcmp(marks_ + at, &same, sizeof same) == 0) {
    at += kMarksInWord;
    if (at != first + kBlockBytes) continue;
    while (at + kManyMarks <= limit &&
           std::memcmp(marks_ + at - kMarksInWord, marks_ + at, kManyMarks * sizeof(Mark)) == 0)
      at += kManyMarks;
  }
  while (at < limit && marks_[at] == marks_[first]) ++at;
  return at;
}

void Shadow::fill(Range range, Mark mark) {
  const std::int64_t count = range.last - range.first;
  if (count <= 0) return;
  Mark* const first = marks_ + range.first;
  if (mark.bits == 0) {
    std::memset(static_cast<void*>(first), 0, count * sizeof(Mark));
    return;
  }
  const Word word = word_of(mark);
  std::int64_t done = 0;
  for (; done + kMarksInWord <= std::min(count, kManyMarks); done += kMarksInWord)
    std::memcpy(static_cast<void*>(first + done), &word, sizeof word);
  for (; done < std::min(count, kManyMarks); ++done) first[done] = mark;
  for (; done < count; done *= 2) std::copy_n(first, std::min(done, count - done), first + done);
}

void Shadow::add_bits(std::int64_t address, unsigned bits, Origin origin) {
  if ((bits & 0xffU) != 0)
    marks_[address] = {static_cast<std::uint8_t>(marks_[address].bits | bits), origin};
}

void Shadow::mark_elements(const Piece& piece, Range elements, Origin origin) {
  const std::int64_t start = 8 * piece.address + piece.skip;
  const std::int64_t first = start + elements.first * piece.width;
  const std::int64_t last = std::min(start + elements.last * piece.width, 8 * piece.range().last);
  if (first >= last) return;
  mark_garbage({divide_up(first, 8), last / 8}, origin);
  if (first % 8 != 0) add_bits(first / 8, low_bits(last - first) << first % 8, origin);
  if (last % 8 != 0 && last / 8 * 8 >= first) add_bits(last / 8, low_bits(last % 8), origin);
}

void Shadow::apply_bitwise(const Flow& flow, size_t source, std::span<const Stains> sources,
                           const char* memory) {
  const bool can_hide = flow.kind != Flow::Kind::Bitwise && flow.from().size() == 2;
  const std::int64_t to = flow.to.address;
  for (const auto& [bytes, mark] : sources[source]) {
    if (!can_hide && mark.bits == 0xff) {
      fill({to + bytes.first, to + bytes.last}, mark);
      continue;
    }
    const Stains& others = sources[can_hide ? 1 - source : source];
    auto other = stain_from(others, bytes.first);
    for (std::int64_t byte = bytes.first; byte < bytes.last; ++byte) {
      // A valid 0 in the other source of an And hides a bit, and so does a valid 1 for an Or.
      unsigned hidden = 0;
      if (can_hide) {
        if (other != others.end() && other->bytes.last <= byte) ++other;
        const unsigned value = memory[flow.from()[1 - source].address + byte] & 0xffU;
        hidden = flow.kind == Flow::Kind::And ? ~value : value;
        if (other != others.end() && other->bytes.first <= byte) hidden &= ~other->mark.bits;
      }
      add_bits(to + byte, mark.bits & ~hidden, mark.origin);
    }
  }
}

void Shadow::apply_gathered(const Flow& flow, const Stains& stains) {
  const std::int64_t bytes = flow.to.width / 8;
  for (std::int64_t k = 0; k < std::ssize(flow.offsets); ++k) {
    const Range element{flow.offsets[k], flow.offsets[k] + bytes};
    const std::int64_t shift = flow.to.address + k * bytes - element.first;
    for (auto stain = stain_from(stains, element.first);
         stain != stains.end() && stain->bytes.first < element.last; ++stain) {
      const Range part = common(stain->bytes, element);
      fill({part.first + shift, part.last + shift}, stain->mark);
    }
  }
}

void Shadow::mark_if_chosen(const Flow& flow, size_t source, Range elements, Origin origin,
                            const char* memory) {
  const Piece& bits = flow.from()[0];
  const auto is_chosen = [&](std::int64_t element) {
    const std::uint64_t bit = bits.skip + element;
    return ((memory[bits.address + bit / 8] >> bit % 8 & 1) != 0) ==
           (source == 1 && !flow.is_first_choice_scalar);
  };
  for (std::int64_t first = elements.first, last = 0; first < elements.last; first = last + 1) {
    for (last = first; last < elements.last && is_chosen(last);) ++last;
    if (first < last) mark_elements(flow.to, {first, last}, origin);
  }
}

void Shadow::apply(const Flow& flow, std::span<const Stains> sources, const char* memory) {
  using enum Flow::Kind;
  if (!flow.accumulates) fill(flow.to.range(), {});
  for (size_t i = 0; i < flow.from().size(); ++i) {
    if (sources[i].empty()) continue;
    if (flow.kind == Bitwise || flow.kind == And || flow.kind == Or) {
      apply_bitwise(flow, i, sources, memory);
    } else if (flow.kind == Gathered) {
      apply_gathered(flow, sources[i]);
    } else {
      for (const Stain& stain : sources[i]) {
        for_each_spoiled(flow.from()[i], stain, [&](Range elements) {
          if (flow.kind == Chosen && i > 0)
            return mark_if_chosen(flow, i, elements, stain.mark.origin, memory);
          mark_elements(flow.to, elements, stain.mark.origin);
        });
      }
    }
  }
}

std::int64_t start_of_padding(const Piece& stored, const Stains& stains) {
  std::int64_t start = stored.bytes;
  bool has_valid_bits = false;
  for (auto stain = stains.rbegin(); stain != stains.rend() && !has_valid_bits; ++stain) {
    if (stain->bytes.last != start) break;
    has_valid_bits = stain->mark.bits != 0xff;
    start = has_valid_bits ? start - 1 : stain->bytes.first;
  }
  const std::int64_t whole_bytes = stored.bytes - start - int{has_valid_bits};
  const bool fills_block = stored.range().last % kBlockBytes == 0 && whole_bytes < kBlockBytes;
  return (start > 0 || has_valid_bits) && (whole_bytes == 0 || fills_block) ? start : stored.bytes;
}

}  // namespace tilewright::npu
