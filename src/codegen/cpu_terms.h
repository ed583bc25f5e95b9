#pragma once

#include "schedule/cpu_schedule.h"

namespace tilewright::codegen {

/// Spells the terms and stores of one nest as calls of the CPU prelude. Term `id` is the variable
/// `v<id>`, and the innermost loop along the lanes declares `lanes`.
class CpuTerms {
 public:
  CpuTerms(const schedule::Plan& plan, const schedule::CpuSchedule& schedule);

  /// The Vec that holds the term.
  [[nodiscard]] std::string type_of(schedule::TermId id) const;
  /// For any term but a reduction or a product.
  [[nodiscard]] std::string expression(schedule::TermId id) const;
  [[nodiscard]] std::string load(ir::BufferId buffer, const Index& address) const;
  [[nodiscard]] std::string load_adjacent(const std::string& pointer, DType dtype) const;
  /// A statement. `stream` says whether to bypass the caches.
  [[nodiscard]] std::string store(const schedule::Output& output, schedule::TermId value,
                                  const Index& stream = 0) const;

 private:
  [[nodiscard]] std::string primitive(const schedule::Term& term) const;
  [[nodiscard]] std::string cast(schedule::TermId id) const;
  [[nodiscard]] std::string iota(schedule::TermId id) const;
  /// Brings a mask whose lanes have `bytes` to the nest's own mask type.
  [[nodiscard]] std::string as_mask(const std::string& mask, int bytes) const;

  const schedule::Plan& plan_;
  const schedule::CpuSchedule& schedule_;
  const std::vector<schedule::Term>& terms_;
  /// Whether another term reads it. If only stores do, they do the rounding to 16 bits.
  std::vector<bool> is_operand_;
};

}  // namespace tilewright::codegen
