// Keeps the device's assert, which takes a message, in a kernel that includes <cassert> later.
#include_next <assert.h>

#ifdef TILEWRIGHT_ASSERT
#undef assert
#define assert(...) TILEWRIGHT_ASSERT("assert", true, __VA_ARGS__)
#endif
