// Shadow memory, as in Valgrind's Memcheck: which bits of local memory hold garbage, and how
// instructions propagate it.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "chip/machine/memory.h"

namespace tilewright::npu {

/// Why some bits are garbage, as an index into a table that the owner of the Shadow keeps.
using Origin = std::uint8_t;

/// The shadow of one byte: a mask of the bits that are garbage, and their origin.
struct Mark {
  std::uint8_t bits = 0;
  Origin origin = 0;

  bool operator==(const Mark&) const = default;
};

/// Consecutive bytes with one mark, counted from the start of a piece.
struct Stain {
  Range bytes;
  Mark mark;
};
/// All the garbage in a piece, in order.
using Stains = std::vector<Stain>;

/// How the bytes that an instruction writes depend on those that it reads.
struct Flow {
  enum class Kind : std::uint8_t {
    /// Element i depends on all bits of element i of each source. Widths may differ.
    Lanewise,
    Bitwise,   ///< Each bit depends on the same bit of each source.
    And,       ///< As Bitwise, but a valid 0 in one source makes the result valid.
    Or,        ///< As Bitwise, but a valid 1 in one source makes the result valid.
    Chosen,    ///< As Lanewise, but bit i of the first source picks one of the other two.
    Gathered,  ///< Element i is a copy from byte `offsets[i]` of the source.
    Output,    ///< Nothing is written: the source leaves local memory.
  };

  Flow(Kind how, const Piece& target, std::initializer_list<Piece> from = {})
      : kind(how), to(target) {
    for (const Piece& source : from) add(source);
  }
  void add(const Piece& source) { from_[count_++] = source; }
  [[nodiscard]] std::span<const Piece> from() const { return {from_.data(), count_}; }

  Kind kind;
  bool is_first_choice_scalar = false;  ///< For Chosen. The second source is then the other choice.
  bool accumulates = false;             ///< The target's own garbage stays.
  std::optional<std::uint64_t> scalar;  ///< The bytes of the scalar operand, if there is one.
  Piece to;
  std::span<const std::int32_t> offsets;

 private:
  size_t count_ = 0;
  std::array<Piece, 3> from_;
};

class Shadow {
 public:
  /// Covers kLocalCapacity bytes.
  explicit Shadow(Mark* marks) : marks_(marks) {}

  [[nodiscard]] bool is_clean(Range range) const;
  /// Calls `see(part, mark)` for each longest part of the range that has one mark, even a clean
  /// one.
  template <class See>
  void for_each_run(Range range, const See& see) const {
    for (std::int64_t first = range.first, last = 0; first < range.last; first = last) {
      last = end_of_run(first, range.last);
      see(Range{first, last}, marks_[first]);
    }
  }
  void mark_garbage(Range range, Origin origin) { fill(range, {0xff, origin}); }

  void mark_valid(Range range) { fill(range, {}); }
  /// `sources` has the garbage that each source held beforehand.
  void apply(const Flow& flow, std::span<const Stains> sources, const char* memory);

 private:
  [[nodiscard]] std::int64_t end_of_run(std::int64_t first, std::int64_t limit) const;
  void fill(Range range, Mark mark);
  void add_bits(std::int64_t address, unsigned bits, Origin origin);
  void mark_elements(const Piece& piece, Range elements, Origin origin);
  void apply_bitwise(const Flow& flow, size_t source, std::span<const Stains> sources,
                     const char* memory);
  void apply_gathered(const Flow& flow, const Stains& stains);
  void mark_if_chosen(const Flow& flow, size_t source, Range elements, Origin origin,
                      const char* memory);

  Mark* marks_;
};

/// Where the padding at the end of a stored piece begins, or else the piece's length.
///
/// Kernels round rows up to whole blocks, or to whole bytes of bits, and their callers cut that off
/// again. So garbage counts as padding if it fills only the rest of the last block, or the last
/// byte, after some valid data.
std::int64_t start_of_padding(const Piece& stored, const Stains& stains);

}  // namespace tilewright::npu
