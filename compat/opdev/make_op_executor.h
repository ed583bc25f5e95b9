// The macros of hand-written API code.
#pragma once

// API code relies on this header to include these, and to make the names in std visible.
#include <bitset>
#include <cfloat>
#include <cinttypes>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <tuple>

#include "opdev/op_log.h"
#include "opdev/platform.h"
#include "securec.h"
#include "tilewright_host/launches.h"
#include "tilewright_host/opdev_utils.h"

using namespace std;

namespace op::internal {

struct AicpuTaskSpace {
  explicit AicpuTaskSpace(const std::string& /*type*/, ge::UnknowShapeOpType = ge::DEPEND_IN_SHAPE,
                          bool /*isTf*/ = false) {}
};

}  // namespace op::internal

#define TW_GROUP(role, ...) \
  ::tilewright::ops::group(::tilewright::ops::Group::Role::role __VA_OPT__(, ) __VA_ARGS__)
#define OP_INPUT(...) TW_GROUP(Inputs, __VA_ARGS__)
#define OP_OUTPUT(...) TW_GROUP(Outputs, __VA_ARGS__)
#define OP_ATTR(...) TW_GROUP(Attributes, __VA_ARGS__)
#define OP_WORKSPACE(...) ::tilewright::ops::Group()
#define OP_OUTSHAPE(...) ::tilewright::ops::Group()
#define OP_OPTION(...) ::tilewright::ops::Group()
#define OP_MODE(...) ::tilewright::ops::Group()
#define OP_ATTR_NAMES(...) ::tilewright::ops::Group()

// A launch names its operator by a string, so there is nothing to declare.
#define OP_TYPE_REGISTER(Op)
#define ADD_TO_LAUNCHER_LIST_AICORE(Op, ...) \
  ::tilewright::ops::add_launch(executor, ::tilewright::ops::List::AiCore, #Op, {__VA_ARGS__})
#define ADD_TO_LAUNCHER_LIST_AICPU(Op, ...)                                          \
  (static_cast<void>(space),                                                         \
   ::tilewright::ops::add_launch(executor, ::tilewright::ops::List::ControlCpu, #Op, \
                                 {__VA_ARGS__}))
#define INFER_SHAPE(Op, ...) ::tilewright::ops::infer_shape(executor, #Op, {__VA_ARGS__})

#define DFX_IN(...) ::tilewright::ops::tensors_among(__VA_ARGS__)
#define DFX_OUT(...) ::tilewright::ops::tensors_among(__VA_ARGS__)
#define L0_DFX(Function, ...) TW_LOG(Debug, #Function, "is planned")
#define L2_DFX_PHASE_1(Function, inputs, outputs)                                                  \
  if (const auto tw_status =                                                                       \
          ::tilewright::ops::begin_phase_one(#Function, inputs, outputs, workspaceSize, executor)) \
  return tw_status
#define L2_DFX_PHASE_2(Function) TW_LOG(Debug, #Function, "runs")
