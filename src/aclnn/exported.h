// The headers of compat/ that declare functions of the library. The build includes this ahead of
// each file in this folder, so that those functions are exported.
//
// The headers cannot mark their own declarations as visible, because operators include them too.
// Operators are compiled with hidden symbols, so that two of them never share an inline function or
// a template whose code depends on each one's macros.
#pragma once

#pragma GCC visibility push(default)
#include "acl/acl.h"
#include "aclnn/acl_meta.h"
#include "aclnn_kernels/arithmetic.h"
#include "aclnn_kernels/contiguous.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_pow_tensor_tensor.h"
#include "graph/types.h"
#include "log/log.h"
#include "opdev/common_types.h"
#include "opdev/op_executor.h"
#include "opdev/platform.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
#include "tilewright_dag/tiling.h"
#include "tilewright_host/inference.h"
#include "tilewright_host/launches.h"
#include "tilewright_host/logging.h"
#include "tilewright_host/matmul_tiling.h"
#include "tilewright_host/opdev_utils.h"
#include "tiling/platform/platform_ascendc.h"
#pragma GCC visibility pop
