// The profiler's calls, which succeed and record nothing.
#pragma once

#include "acl/acl_base.h"

struct aclprofConfig {};
struct aclprofAicoreEvents;

enum aclprofAicoreMetrics {
  ACL_AICORE_ARITHMETIC_UTILIZATION,
  ACL_AICORE_PIPE_UTILIZATION,
  ACL_AICORE_MEMORY_BANDWIDTH,
  ACL_AICORE_NONE = 0xFF,
};
enum : uint64_t {
  ACL_PROF_ACL_API = 1,
  ACL_PROF_TASK_TIME = 2,
  ACL_PROF_AICORE_METRICS = 4,
  ACL_PROF_AICPU = 8
};

inline aclprofConfig* aclprofCreateConfig(uint32_t* /*devices*/, uint32_t /*count*/,
                                          aclprofAicoreMetrics /*metrics*/,
                                          const aclprofAicoreEvents* /*events*/,
                                          uint64_t /*kinds*/) {
  static aclprofConfig only;
  return &only;
}
inline aclError aclprofInit(const char* /*path*/, size_t /*length*/) { return ACL_SUCCESS; }
inline aclError aclprofStart(const aclprofConfig* /*config*/) { return ACL_SUCCESS; }
inline aclError aclprofStop(const aclprofConfig* /*config*/) { return ACL_SUCCESS; }
inline aclError aclprofDestroyConfig(const aclprofConfig* /*config*/) { return ACL_SUCCESS; }
inline aclError aclprofFinalize() { return ACL_SUCCESS; }
