#pragma once

#include <bitset>
#include <chrono>
#include <optional>

#include "base/visibility.h"
#include "chip/reports/finding.h"
#include "tilewright/npu/harness.h"
#include "tiling/chips.h"

namespace tilewright::npu {

enum class Checking : std::uint8_t {
  Off,
  On,
  Strict,  ///< For builds in which the device's compiler adds no synchronisation.
};

/// Takes "off", "on" or "strict".
TW_FOR_BINDINGS Checking parse_checking(std::string_view word);

class TW_FOR_BINDINGS Options {
 public:
  tiling::Chip chip = tiling::find_chip(tiling::kDefaultChip);
  Checking checking = Checking::On;
  /// A launch counts as hung after this much processor time in which no block ends.
  std::chrono::duration<double> patience{60};
  /// An operator's binding often allocates more than it returns, such as room for the most results
  /// that there can be.
  bool outputs_may_be_oversized = false;
  /// An operator's tiling function asked for less than the system's own area.
  bool lacks_system_workspace = false;
  ThreadSetup thread_setup;

  /// Turns on a rule that is off by default, by its number.
  void enable(std::string_view rule);
  /// Takes RULE, RULE:FILE or RULE:FILE:LINE, where FILE is the end of a path.
  void suppress(std::string_view pattern);
  /// Takes TILEWRIGHT_HANG_TIMEOUT, and adds the lists in TILEWRIGHT_ENABLE and
  /// TILEWRIGHT_SUPPRESS.
  void read_environment();

  [[nodiscard]] bool reports(Rule rule, Level level) const;
  /// Whether the finding is hidden by `suppress`, or by a comment "tilewright: allow RULE" on its
  /// line.
  [[nodiscard]] bool suppresses(const Finding& finding) const;

 private:
  struct Suppression {
    Rule rule;
    std::string file;
    std::optional<int> line;
  };

  std::bitset<128> enabled_;
  std::vector<Suppression> suppressions_;
};

}  // namespace tilewright::npu
