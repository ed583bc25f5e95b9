// The part of the runtime that only a saved kernel has. It is not in the library, but in an archive
// that is linked into each saved file, with src/runtime.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "prelude/saved/tables.h"

namespace tilewright::saved {

/// The arguments of a call, checked against the tables. Each check throws UserError.
class Call {
 public:
  /// Works out the shapes of the results, and ignores those that `tensors` gives them.
  explicit Call(std::span<const tilewright_tensor> tensors);

  /// Gives each result its dtype and shape.
  void describe_results(std::span<tilewright_tensor> tensors) const;
  /// Checks the results' shapes, and all the memory. Gives the program's arguments.
  [[nodiscard]] std::vector<void*> pointers(std::span<const tilewright_tensor> tensors) const;

  [[nodiscard]] std::int64_t value_of(int expression) const {
    return prelude::kSaved.evaluate(expression, sizes_.data());
  }
  [[nodiscard]] const std::int64_t* sizes() const { return sizes_.data(); }

 private:
  void check_requirements() const;
  void check_temporaries() const;

  std::vector<std::int64_t> sizes_;
  std::vector<tilewright_tensor> expected_;  ///< For each parameter, without its data.
};

}  // namespace tilewright::saved
