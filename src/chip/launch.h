// Runs a kernel's blocks on the core model.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "base/visibility.h"
#include "chip/machine/memory.h"
#include "chip/options.h"
#include "chip/timeline/trace.h"

namespace tilewright::npu {

struct Launch {
  std::string kernel;
  SourceLocation where;
  std::function<void()> body;  ///< Calls the kernel's entry.
  std::int64_t blocks = 1;
  int ratio = 1;  ///< Vector cores for each block, unless the kernel states a mixed type.
  std::uint64_t tiling_key = 0;
  std::vector<Allocation> allocations = {};  ///< Disjoint, and in the order of their addresses.
  /// A workspace argument that already points past the system's area.
  void* user_workspace = nullptr;
  const void* code = nullptr;  ///< Any function in the kernel's own library.
};

struct Traffic {
  std::int64_t read = 0;
  std::int64_t written = 0;
};

/// What one core did.
struct Usage {
  struct Calls {
    const char* name;
    Pipe pipe;
    std::int64_t count;
  };

  /// Returns whether it is the first such call.
  bool count_call(const char* name, Pipe pipe) {
    for (Calls& some : calls) {
      if (some.name == name && some.pipe == pipe) return ++some.count == 1;
    }
    calls.push_back({name, pipe, 1});
    return true;
  }

  bool is_cube = false;
  std::vector<Calls> calls;  ///< Those on registers are counted only in a checked launch.
  std::array<Traffic, kPipes> bytes{};  ///< Of both memories, by pipe.
  std::int64_t full_barriers = 0;
  std::int64_t local_bytes = 0;
  std::map<int, Traffic> global;  ///< By allocation.

  [[nodiscard]] std::int64_t operations(Pipe pipe) const;
};

struct Report {
  struct LocalBuffer {
    Range range;
    std::string description;
    std::string_view position;
    SourceLocation declared;
    Memory memory;
  };
  struct GlobalUse {
    std::string name;
    std::int64_t bytes;
    Traffic traffic;
  };

  std::string kernel;
  tiling::Chip chip;
  Checking checking;
  std::vector<Finding> findings = {};
  std::vector<Usage> cores = {};
  /// The buffers of the vector core that used the most local memory, and of the first cube core.
  std::vector<LocalBuffer> buffers = {};
  std::vector<GlobalUse> global = {};  ///< For each of the launch's allocations.
  /// The caller's memory that the kernel wrote. Only `CoreKernel::launch` fills this in.
  std::vector<std::span<const char>> written = {};
  std::shared_ptr<const Traces> traces = {};  ///< Null if checking was off.

  [[nodiscard]] int count(Level level) const;
};

/// Runs a launch. Mistakes in the kernel become findings in the report, and are not thrown.
Report run(const Launch& launch, const Options& options);

/// "add: 1 error and 2 warnings".
TW_FOR_BINDINGS std::string summary_of(const Report& report);
/// The report as a self-contained HTML page.
TW_FOR_BINDINGS std::string to_html(const Report& report);

}  // namespace tilewright::npu
