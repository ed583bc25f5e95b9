// The library hides its symbols, with three exceptions: what the headers in include/ declare, what
// the headers in compat/ declare (see aclnn/exported.h), and what is marked with these macros.
#pragma once

/// For what the Python extension calls. It is built with the library, so these may change freely.
#define TW_FOR_BINDINGS __attribute__((visibility("default")))

/// For a function that generated code, or a debugger, calls by its C name.
#define TW_CALLED_BY_NAME extern "C" __attribute__((visibility("default")))
