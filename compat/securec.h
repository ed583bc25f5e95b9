// The bounds-checked C functions.
#pragma once

#include <string.h>

#ifndef EOK
#define EOK 0
#endif
typedef int errno_t;

static inline errno_t memset_s(void* dst, size_t dstMax, int byte, size_t count) {
  if (dst == NULL || count > dstMax) return 1;
  memset(dst, byte, count);
  return EOK;
}

static inline errno_t memcpy_s(void* dst, size_t dstMax, const void* src, size_t count) {
  if (dst == NULL || src == NULL || count > dstMax) return 1;
  memmove(dst, src, count);
  return EOK;
}
