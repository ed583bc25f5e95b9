#pragma once

#include <cstdint>

struct RowSumTilingData {
  uint64_t rows;
  uint32_t length;
};
