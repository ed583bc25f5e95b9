// Checks of an API function's arguments. Each logs the cause, and then runs its last argument.
#pragma once

#include "opdev/make_op_executor.h"

// TW_REQUIRE ends in a block and not in do-while, since some callers leave out the semicolon.
#define TW_REQUIRE(holds, exit, ...)      \
  if (!(holds)) {                         \
    TW_LOG(Error, __func__, __VA_ARGS__); \
    exit;                                 \
  }
#define TW_TEXT(...) ::op::ToString(__VA_ARGS__).GetString()

#define OP_CHECK_NULL(pointer, exit) TW_REQUIRE((pointer) != nullptr, exit, "%s is null", #pointer)
#define OP_CHECK_COMM_INPUT(workspaceSize, executor)                                              \
  TW_REQUIRE((workspaceSize) != nullptr && (executor) != nullptr, return ACLNN_ERR_PARAM_NULLPTR, \
             "workspaceSize or executor is null")

#define OP_CHECK_MAX_DIM(tensor, rank, exit)                                          \
  TW_REQUIRE((tensor)->GetViewShape().GetDimNum() <= static_cast<size_t>(rank), exit, \
             "%s has rank %zu, and the limit is %zu", #tensor,                        \
             (tensor)->GetViewShape().GetDimNum(), rank)
#define OP_CHECK_MIN_DIM(tensor, rank, exit)                                          \
  TW_REQUIRE((tensor)->GetViewShape().GetDimNum() >= static_cast<size_t>(rank), exit, \
             "%s has rank %zu, and needs %zu or more", #tensor,                       \
             (tensor)->GetViewShape().GetDimNum(), rank)
#define OP_CHECK_WRONG_DIMENSION(tensor, rank, exit)                                          \
  TW_REQUIRE((tensor)->GetViewShape().GetDimNum() == static_cast<size_t>(rank), exit,         \
             "%s has rank %zu, and needs %zu", #tensor, (tensor)->GetViewShape().GetDimNum(), \
             rank)
#define OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(tensor, shape, exit)                     \
  TW_REQUIRE((tensor)->GetViewShape() == (shape), exit, "%s has the shape %s, and needs %s", \
             #tensor, TW_TEXT((tensor)->GetViewShape()), TW_TEXT(shape))
#define OP_CHECK_SHAPE_NOT_EQUAL(a, b, exit) \
  OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(a, (b)->GetViewShape(), exit)
#define OP_CHECK_BROADCAST_AND_INFER_SHAPE(a, b, shape, exit)                                   \
  TW_REQUIRE(::op::BroadcastInferShape((a)->GetViewShape(), (b)->GetViewShape(), shape), exit,  \
             "the shapes %s of %s and %s of %s do not broadcast", TW_TEXT((a)->GetViewShape()), \
             #a, TW_TEXT((b)->GetViewShape()), #b)
#define OP_CHECK_BROADCAST(a, b, exit)                        \
  do {                                                        \
    ::op::Shape tw_shape;                                     \
    OP_CHECK_BROADCAST_AND_INFER_SHAPE(a, b, tw_shape, exit); \
  } while (false)

#define OP_CHECK_DTYPE_NOT_SUPPORT(tensor, dtypes, exit)                                   \
  TW_REQUIRE(::op::CheckType((tensor)->GetDataType(), dtypes), exit,                       \
             "%s is %s, which is not among %s", #tensor, TW_TEXT((tensor)->GetDataType()), \
             TW_TEXT(dtypes))
#define OP_CHECK_DTYPE_NOT_MATCH(tensor, dtype, exit)                                           \
  TW_REQUIRE((tensor)->GetDataType() == (dtype), exit, "%s is %s, and needs to be %s", #tensor, \
             TW_TEXT((tensor)->GetDataType()), TW_TEXT(dtype))
#define OP_CHECK_DTYPE_NOT_SAME(a, b, exit) OP_CHECK_DTYPE_NOT_MATCH(a, (b)->GetDataType(), exit)
#define OP_CHECK_RESULT_DTYPE_CAST_FAILED(from, to, exit)                                         \
  TW_REQUIRE(::op::CanCast(from, to), exit, "a result of %s cannot be cast to %s", TW_TEXT(from), \
             TW_TEXT(to))

#define OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE(failed, exit, ...) \
  TW_REQUIRE(!(failed), exit, __VA_ARGS__)
#define OP_CHECK_INFERSHAPE(failed, exit, ...) TW_REQUIRE(!(failed), exit, __VA_ARGS__)
