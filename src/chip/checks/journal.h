// A core's flows, in order. Races between cores are found only after the launch, so the flows are
// replayed then, to learn whether the bytes of a racing load reached an output.
#pragma once

#include <deque>

#include "chip/checks/shadow.h"

namespace tilewright::npu {

class Journal {
 public:
  /// Bytes of local memory that a racing load filled.
  struct Suspect {
    size_t after;  ///< The journal's size just after the load.
    Range range;
  };
  enum class Fate : std::uint8_t {
    Dropped,
    /// They reached only the padding of a stored row, or else the journal filled up after some
    /// outputs that they did not reach.
    PerhapsOutput,
    /// They reached an output, or else the journal is too short to say anything.
    Output,
  };

  void add(const Flow& flow) {
    if (size_ < kMostFlows) append(flow);
  }
  /// Records a load into registers, where the journal cannot follow the bytes. A race on the first
  /// byte counts as Fate::Output. The other lanes may be masked off, so a race on them counts only
  /// as Fate::PerhapsOutput.
  void add_unfollowed(const Piece& from);
  [[nodiscard]] size_t size() const { return size_; }
  /// Marks the suspects as garbage, replays the later flows, and says where that garbage went.
  [[nodiscard]] Fate fate_of(std::vector<Suspect> suspects) const;

 private:
  static constexpr size_t kMostFlows = 1 << 14;

  struct Operand {
    std::int32_t address;
    std::int32_t bytes;
    std::int32_t width : 28;
    std::int32_t skip : 4;
  };
  /// A flow without its values and offsets, widened so that it propagates at least as much garbage.
  struct Entry {
    Flow::Kind kind;
    bool accumulates;
    std::uint8_t sources;
    std::array<Operand, 4> operands;  ///< The target comes first.

    [[nodiscard]] Flow flow() const;
  };

  void append(const Flow& flow);

  std::deque<Entry> entries_;
  size_t size_ = 0;
};

}  // namespace tilewright::npu
