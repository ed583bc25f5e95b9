#pragma once

#include "acl/acl_base.h"
#include "acl/acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

aclError aclInit(const char* configPath);
aclError aclFinalize(void);

#ifdef __cplusplus
}

#include "tilewright/npu/harness.h"
#endif
