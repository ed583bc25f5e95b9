#pragma once

#include <cstdint>

struct ScaleAddTilingData {
  uint64_t length;
  uint64_t blockLength;  // Of every block but the last.
  uint32_t tileLength;
  float scale;
};
