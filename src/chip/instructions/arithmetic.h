// The values that the vector unit computes, on plain arrays. Tensor calls and register calls share
// these, and do their own checking.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "chip/instructions/lanes.h"
#include "chip/instructions/types.h"

namespace tilewright::npu {

struct Core;

/// An operand of a loop. With no `data`, every element is `scalar`.
struct Input {
  const char* data = nullptr;
  int bits = 8;
  std::uint64_t scalar = 0;
};

/// Runs a loop on a count that need not be a multiple of kLoopLanes, and touches no byte past the
/// last element.
void run_loop(Loop loop, char* to, int to_bits, std::span<const Input> from, std::int64_t count);

/// Computes `op` on `count` elements, saturating and flushing subnormals as the core's chip and
/// control register require. `loops()` must have a loop for this operation and type.
void apply(const Core& core, Op op, Type type, char* to, std::span<const Input> from,
           std::int64_t count, Subnormals subnormals);

/// Writes a bit for each element.
void compare_elements(const Core& core, Comparison comparison, Type type, char* bits,
                      std::span<const Input> from, std::int64_t count);

/// Applies the core's saturation flag to a result.
void saturate_if_asked(const Core& core, char* data, Type type, std::int64_t count);

/// The bits of a reduction's identity, such as 0 for a sum and the lowest value for a maximum.
std::uint64_t identity_of(Reduction reduction, Type type);

/// Fills `bytes` with copies of one element, which may itself lie among them.
inline void repeat_element(char* to, std::int64_t bytes, const void* element,
                           std::int64_t element_bytes) {
  if (bytes <= 0) return;
  std::memmove(to, element, std::min(bytes, element_bytes));
  for (std::int64_t done = element_bytes; done < bytes; done *= 2)
    std::memcpy(to + done, to, std::min(done, bytes - done));
}

// Conversions (conversions.cpp).

/// Converts dense elements. False if the model lacks one of the types.
bool convert(char* to, Type to_type, const char* from, Type from_type, std::int64_t count,
             CastMode mode = CastMode::None, Overflow overflow = Overflow::Saturate);

/// Converts as a Cast does: the core's control register says whether a value that is out of range
/// saturates. On the 950, that register may leave the choice to the call's own `saturates`.
bool cast_elements(const Core& core, char* to, Type to_type, const char* from, Type from_type,
                   std::int64_t count, CastMode mode, std::optional<bool> saturates = {});

/// Returns whether the chip has this Cast in this mode, and reports an error if it does not.
bool check_cast(Core& core, Type to, Type from, CastMode mode, bool is_on_registers);

}  // namespace tilewright::npu
