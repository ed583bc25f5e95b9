// Logging and checks for tiling and shape inference.
#pragma once

#include "register/op_impl_registry.h"
#include "tilewright_host/logging.h"

namespace Ops::Base {

std::string ToString(ge::DataType type);
std::string ToString(ge::Format format);
std::string ToString(const gert::Shape& shape);

}  // namespace Ops::Base

// opdev/op_log.h defines the same macros with different parameters. Whichever header is included
// later wins.
#undef OP_LOGD
#undef OP_LOGI
#undef OP_LOGW
#undef OP_LOGE
#define OP_LOGD(...) TW_LOG(Debug, __VA_ARGS__)
#define OP_LOGI(...) TW_LOG(Info, __VA_ARGS__)
#define OP_LOGW(...) TW_LOG(Warning, __VA_ARGS__)
#define OP_LOGE(...) TW_LOG(Error, __VA_ARGS__)

#define OP_CHECK_IF(...) TW_ON_FAILURE(__VA_ARGS__)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                                  \
  TW_ON_FAILURE((pointer) == nullptr, TW_LOG(Error, context, "%s is null", #pointer), \
                return ::ge::GRAPH_FAILED)

#define TW_LOG_INVALID(what, who, ...) \
  TW_LOG(Error, who, "the " what " of %s is %s, and should be %s", __VA_ARGS__)
#define TW_LOG_REASON(what, who, ...) \
  TW_LOG(Error, who, "the " what " of %s cannot be %s: %s", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) TW_LOG_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(...) TW_LOG_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) TW_LOG_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) TW_LOG_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) TW_LOG_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) TW_LOG_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) TW_LOG_INVALID("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) TW_LOG_INVALID("stride", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) TW_LOG_REASON("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) TW_LOG_REASON("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) TW_LOG_REASON("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) TW_LOG_REASON("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) TW_LOG_REASON("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) TW_LOG_REASON("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) TW_LOG_REASON("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) TW_LOG_REASON("dtypes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) TW_LOG_REASON("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) TW_LOG_REASON("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) TW_LOG_REASON("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) TW_LOG_REASON("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) TW_LOG_REASON("values", __VA_ARGS__)
