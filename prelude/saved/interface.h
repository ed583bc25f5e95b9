// The C interface of a saved kernel. Each saved header starts with a copy of this file.
//
// It is a stored format. A change needs a new version, and `tw.load` must go on reading the old
// one.
#ifndef TILEWRIGHT_SAVED_VERSION
#define TILEWRIGHT_SAVED_VERSION 1

// NOLINTBEGIN(modernize-*, readability-identifier-naming, *-enum-size): this is C.
#include <stdint.h>

enum tilewright_dtype {
  TILEWRIGHT_BOOL,
  TILEWRIGHT_INT8,
  TILEWRIGHT_INT16,
  TILEWRIGHT_INT32,
  TILEWRIGHT_INT64,
  TILEWRIGHT_UINT8,
  TILEWRIGHT_UINT16,
  TILEWRIGHT_UINT32,
  TILEWRIGHT_UINT64,
  TILEWRIGHT_FP16,
  TILEWRIGHT_BF16,
  TILEWRIGHT_FP32,
  TILEWRIGHT_FP64,
};

enum tilewright_status {
  TILEWRIGHT_OK,
  TILEWRIGHT_BAD_ARGUMENT,  // Nothing was written.
  TILEWRIGHT_BAD_INDEX,     // A tensor held an index that is out of range.
  TILEWRIGHT_UNSUITED_CPU,
  TILEWRIGHT_OUT_OF_MEMORY,
};

// Dense, row-major memory that the caller owns.
typedef struct tilewright_tensor {
  void* data;
  int32_t dtype;
  int32_t rank;
  int64_t shape[10];
} tilewright_tensor;

enum tilewright_role {
  TILEWRIGHT_READ,
  TILEWRIGHT_WRITTEN,
  TILEWRIGHT_RESULT,  // Written, and its shape follows from the others'.
};

typedef struct tilewright_parameter {
  const char* name;
  int32_t role;
  int32_t dtype;
  int32_t rank;
  int64_t shape[10];  // -1 where each call chooses.
} tilewright_parameter;

// For a program that loads a file which it was not built with: the symbol "tilewright_saved".
typedef struct tilewright_interface {
  int32_t version;
  int32_t parameter_count;
  const tilewright_parameter* parameters;
  const char* nesting;  // How Python groups the tensors into arguments and results, as JSON.
  int (*check_cpu)(void);
  int (*describe)(tilewright_tensor* tensors, int count);
  int (*run)(const tilewright_tensor* tensors, int count);
  const char* (*error)(void);
  void (*release)(void);
} tilewright_interface;
// NOLINTEND(modernize-*, readability-identifier-naming, *-enum-size)

#endif
