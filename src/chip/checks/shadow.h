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
};
using Marks = std::vector<Mark>;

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
  /// A conservative version of this flow, which can be replayed without the values or the offsets.
  /// It propagates at least as much garbage.
  [[nodiscard]] Flow widened() const;

  Kind kind;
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
  [[nodiscard]] Marks copy(Range range) const {
    return {marks_ + range.first, marks_ + range.last};
  }
  void clear(Range range);
  void mark_garbage(Range range, Origin origin);

  /// `sources` has a copy of each source's marks, or nothing for one that is clean.
  void apply(const Flow& flow, std::span<const Marks> sources, const char* memory);

 private:
  void mark_element(const Piece& piece, std::int64_t element, Origin origin);

  Mark* marks_;
};

/// A core's flows, in order. Races between cores are found only after the launch, so the flows are
/// replayed then, to learn whether the bytes of a racing load reached an output.
class Journal {
 public:
  struct Suspect {
    size_t after;  ///< The journal's size just after the load.
    Range range;
  };

  void add(const Flow& flow);
  [[nodiscard]] size_t size() const { return flows_.size(); }
  /// Whether any of the suspect bytes reach an output. Also true if the journal has overflowed,
  /// since we cannot tell then.
  [[nodiscard]] bool reaches_output(std::vector<Suspect> suspects) const;

 private:
  static constexpr size_t kMostFlows = 1 << 15;
  std::vector<Flow> flows_;
};

}  // namespace tilewright::npu
