#include "chip/timeline/rates.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "base/check.h"
#include "runtime/settings.h"

namespace tilewright::npu {
namespace {

std::vector<Rate> rates_of(const tiling::Chip& chip) {
  const bool is_950 = chip.is_register_based();
  constexpr bool kGuess = true;
  constexpr bool kPublished = false;
  return {
      {"clock_ghz", is_950 ? 1.65 : 1.85, kPublished, "The clock"},
      {"global_gb_per_s", is_950 ? 1600 : 0.8 * 1800, kPublished,
       "What the whole chip reaches in global memory, reads plus writes"},
      {"l2_gb_per_s", 5000, kPublished, "The same for bytes that are touched again"},
      {"l2_mib", is_950 ? 128.0 : 192.0, kPublished, "Larger allocations are never found in L2"},
      {"core_read", 110, is_950, "Bytes a cycle that one core can load"},
      {"core_write", 64, is_950, "Bytes a cycle that one vector core can store"},
      {"cube_write", 86, is_950, "Bytes a cycle that one cube core can store"},
      {"vector", 256, kPublished, "Bytes a cycle of most vector calls"},
      {"half_vector", 128, is_950, "Bytes a cycle of MulAddDst and GatherMask"},
      {"slow_vector", 32, is_950, "Elements a cycle of Exp, Ln, Sqrt and Div"},
      {"reduction", 256.0 / 7, is_950, "Bytes a cycle of a reduction"},
      {"gather", 5, is_950, "Elements a cycle of Gather"},
      {"sort", 2, is_950, "Elements a cycle of Sort32 and MrgSort"},
      {"load_left", 256, kPublished, "Bytes a cycle into L0A"},
      {"load_right", is_950 ? 256.0 : 128.0, kPublished, "Bytes a cycle into L0B"},
      {"load_table", 32, kPublished, "Bytes a cycle into the tables of biases and scales"},
      {"fix", 128, kPublished, "Bytes a cycle out of FIX"},
      {"multiply_halves", 4096, kPublished, "Multiply-adds a cycle in FP16 and BF16"},
      {"multiply_floats", is_950 ? 256.0 : 1024.0, kPublished, "The same in FP32"},
      {"multiply_short_floats", 2048, kPublished, "The same in HF32"},
      {"multiply_bytes", 8192, kPublished, "The same in INT8"},
      {"multiply_nibbles", 16384, kPublished, "The same in INT4"},
      {"cube_latency", 25, kPublished, "Cycles until a result of MTE1, M or FIX can be used"},
      {"composed", 16, kGuess, "Bytes a cycle of a high-level function, such as Sin"},
      {"global_latency", 300, kGuess, "Cycles until a copy's bytes have arrived"},
      {"start_latency", 16, kGuess,
       "Cycles for which a copy or a vector call holds its pipe as it starts"},
      {"scalar_latency", 8, kGuess, "Cycles for a scalar access. Other scalar code counts as free"},
      {"signal_latency", 500, kGuess, "Cycles for a flag or a barrier to reach another core"},
  };
}

}  // namespace

Rates::Rates(const tiling::Chip& chip, const Overrides& overrides) : rates_(rates_of(chip)) {
  std::istringstream list(runtime::setting("TILEWRIGHT_RATES"));
  for (std::string item; std::getline(list >> std::ws, item, ',');) {
    std::istringstream words(item);
    std::string name;
    double value = 0;
    if (!(std::getline(words, name, '=') >> value) || !(words >> std::ws).eof())
      throw UserError(text("TILEWRIGHT_RATES has '{}', which is not NAME=NUMBER", item));
    set(name, value);
  }
  for (const auto& [name, value] : overrides) set(name, value);
}

void Rates::set(std::string_view name, double value) {
  const auto rate = std::ranges::find(rates_, name, &Rate::name);
  if (rate == rates_.end()) {
    throw UserError(text("there is no rate '{}'; the rates are {}", name,
                         join(rates_, ", ", [](const Rate& one) { return to_text(one.name); })));
  }
  const bool may_be_zero = name.ends_with("_latency") || name == "l2_mib";
  if (!(value >= (may_be_zero ? 0 : 1e-6) && value <= 1e12))
    throw UserError(text("the rate '{}' cannot be {}", name, value));
  rate->value = value;
  rate->is_overridden = true;
}

double Rates::operator[](std::string_view name) const {
  const auto rate = std::ranges::find(rates_, name, &Rate::name);
  check(rate != rates_.end(), "there is no rate {}", name);
  return rate->value;
}

}  // namespace tilewright::npu
