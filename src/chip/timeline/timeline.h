// An estimate of when each instruction of a launch would run on the device.
#pragma once

#include "chip/launch.h"
#include "chip/timeline/rates.h"

namespace tilewright::npu {

inline constexpr std::string_view kTimelineCaveat =
    "This is an estimate from published rates and guesses. It has not been compared with a device.";

/// All times are in cycles.
struct TW_FOR_BINDINGS Timeline {
  struct Span {
    double start;
    double end;
    int call;  ///< In `Traces::calls`.
  };
  struct Lane {
    std::vector<Span> spans;
    double busy = 0;
  };
  /// The part of the critical path that one call takes, with the waits that lead up to it.
  struct Share {
    int call;
    Pipe pipe;
    double cycles;
  };

  std::string kernel;
  Rates rates;
  std::shared_ptr<const Traces> traces;
  double cycles = 0;
  std::vector<std::array<Lane, kPipes>> cores = {};
  int last_core = 0;
  std::vector<Share> critical_path = {};  ///< The largest first.
  /// The unit that takes most of the critical path: "memory", "vector", "cube", "scalar", "MTE1"
  /// or "FIX". A vector unit or a cube that is busy for 80% of the time comes first. It is
  /// "nothing" for a kernel that did nothing.
  std::string_view bound = "nothing";
  /// Some core ran more instructions than a trace holds, so the timeline ends early.
  bool is_partial = false;

  [[nodiscard]] double microseconds(double some_cycles) const {
    return some_cycles / rates["clock_ghz"] / 1000;
  }
  /// "vector core 3" or "cube core 1".
  [[nodiscard]] std::string name_of_core(int core) const;
};

/// Throws UserError if the launch ran unchecked, as nothing is recorded then.
TW_FOR_BINDINGS Timeline timeline_of(const Report& report, const Rates::Overrides& overrides = {});

/// In the JSON format that Perfetto and Chrome's trace viewer read.
TW_FOR_BINDINGS std::string to_perfetto(const Timeline& timeline);

}  // namespace tilewright::npu
