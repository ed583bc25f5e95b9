#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

/// Numbers the distinct calls that a core makes, so that a record can name one in two bytes.
class CallTable {
 public:
  /// Index 0 is `launch`. If the table ever fills up, every new call gets that index too.
  explicit CallTable(const Call& launch) : calls_{launch} {}

  std::uint16_t index_for(const Call& call) {
    std::uint16_t& index = recent_[call.site.line % recent_.size()];
    if (key_of(calls_[index]) == key_of(call)) return index;
    if (calls_.size() > UINT16_MAX) return 0;
    const auto [known, is_new] = indices_.try_emplace(key_of(call), calls_.size());
    if (is_new) calls_.push_back(call);
    return index = known->second;
  }
  [[nodiscard]] const std::vector<Call>& all() const { return calls_; }

  using Key = std::tuple<int, const char*, const char*>;
  static Key key_of(const Call& call) { return {call.site.line, call.name, call.site.file}; }

 private:
  std::vector<Call> calls_;
  std::map<Key, std::uint16_t> indices_;
  /// Guesses a call's index from its line, which spares most searches of `indices_`.
  std::array<std::uint16_t, 1024> recent_{};
};

}  // namespace tilewright::npu
