// Restores the device's assert, which takes a message, if a kernel includes <cassert> after
// kernel_operator.h.
#include_next <assert.h>

#ifdef TILEWRIGHT_ASSERT
#undef assert
#define assert(...) TILEWRIGHT_ASSERT("assert", true, __VA_ARGS__)
#endif
