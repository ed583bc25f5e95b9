// The figures from which the timeline estimates durations.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tiling/chips.h"

namespace tilewright::npu {

struct Rate {
  std::string_view name;
  double value;
  bool is_guess;  ///< Otherwise the vendor has published it.
  std::string_view meaning;
  bool is_overridden = false;
};

class TW_FOR_BINDINGS Rates {
 public:
  using Overrides = std::map<std::string, double>;

  /// TILEWRIGHT_RATES, a list of NAME=VALUE, changes the chip's figures, and `overrides` does so
  /// after that. Throws UserError for an unknown name or an impossible value.
  explicit Rates(const tiling::Chip& chip, const Overrides& overrides = {});

  [[nodiscard]] double operator[](std::string_view name) const;
  [[nodiscard]] const std::vector<Rate>& all() const { return rates_; }

 private:
  void set(std::string_view name, double value);

  std::vector<Rate> rates_;
};

}  // namespace tilewright::npu
