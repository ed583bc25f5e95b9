// Logging and checks for API code.
#pragma once

#include "aclnn/acl_meta.h"
#include "tilewright_host/logging.h"

// log/log.h defines the same macros with different parameters. Whichever header is included later
// wins.
#undef OP_LOGD
#undef OP_LOGI
#undef OP_LOGW
#undef OP_LOGE
#define OP_LOGD(...) TW_LOG(Debug, __func__, __VA_ARGS__)
#define OP_LOGI(...) TW_LOG(Info, __func__, __VA_ARGS__)
#define OP_LOGW(...) TW_LOG(Warning, __func__, __VA_ARGS__)
#define OP_LOGE(...) TW_LOG(Error, __VA_ARGS__)

#define OP_CHECK(holds, ...) TW_ON_FAILURE(!(holds), __VA_ARGS__)
#define CHECK_COND(holds, status, ...) \
  OP_CHECK(holds, TW_LOG(Error, __func__, __VA_ARGS__), return status)
#ifndef CHECK_RET
#define CHECK_RET(holds, ...) \
  OP_CHECK(holds, TW_LOG(Error, __func__, "%s does not hold", #holds), return __VA_ARGS__)
#endif
