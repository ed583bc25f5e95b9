// Registers an operator's callbacks.
#pragma once

// Operator sources rely on this header to include these.
#include <cfloat>
#include <cinttypes>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>

#include "securec.h"
#include "tilewright_host/contexts.h"
#include "tilewright_host/unique_name.h"

namespace tilewright::ops {

struct Callbacks {
  using Tiling = ge::graphStatus (*)(gert::TilingContext*);
  using Parse = ge::graphStatus (*)(gert::TilingParseContext*);
  using InferShape = ge::graphStatus (*)(gert::InferShapeContext*);
  using InferDataType = ge::graphStatus (*)(gert::InferDataTypeContext*);

  Tiling tiling = nullptr;
  size_t tiling_bytes = 0;
  Parse parse = nullptr;
  std::shared_ptr<void> (*make_compile_info)() = nullptr;
  InferShape infer_shape = nullptr;
  InferDataType infer_dtype = nullptr;
  /// The inputs whose data callbacks may read.
  std::set<int32_t> readable;
};

/// The callbacks of an operator type. Registrations in different files all add to the same object.
Callbacks& callbacks_of(const char* type);

}  // namespace tilewright::ops

namespace gert {

class OpImplRegisterV2 {
 public:
  using Callbacks = tilewright::ops::Callbacks;

  explicit OpImplRegisterV2(const char* type) : callbacks_(&tilewright::ops::callbacks_of(type)) {}

  OpImplRegisterV2& Tiling(Callbacks::Tiling function, size_t maxTilingBytes = 2048) {
    callbacks_->tiling = function;
    callbacks_->tiling_bytes = maxTilingBytes;
    return *this;
  }
  template <typename Info>
  OpImplRegisterV2& TilingParse(Callbacks::Parse function) {
    callbacks_->parse = function;
    callbacks_->make_compile_info = [] { return std::shared_ptr<void>(new Info()); };
    return *this;
  }
  OpImplRegisterV2& InferShape(Callbacks::InferShape function) {
    callbacks_->infer_shape = function;
    return *this;
  }
  OpImplRegisterV2& InferDataType(Callbacks::InferDataType function) {
    callbacks_->infer_dtype = function;
    return *this;
  }
  OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t> inputs) {
    callbacks_->readable.insert(inputs);
    return *this;
  }
  OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t> inputs) {
    return InputsDataDependency(inputs);
  }
  // These do nothing, since only the vendor's graph mode uses them.
  OpImplRegisterV2& InferShapeRange(ge::graphStatus (* /*function*/)(InferShapeRangeContext*)) {
    return *this;
  }
  OpImplRegisterV2& OutputShapeDependOnCompute(std::initializer_list<int32_t> /*outputs*/) {
    return *this;
  }

 private:
  Callbacks* callbacks_;
};

template <typename T>
using Range = InferShapeRangeContext::Range<T>;

}  // namespace gert

#define IMPL_OP(Op)                                                       \
  [[maybe_unused]] static const ::gert::OpImplRegisterV2 TW_UNIQUE_NAME = \
      ::gert::OpImplRegisterV2(#Op)
#define IMPL_OP_OPTILING IMPL_OP
#define IMPL_OP_INFERSHAPE IMPL_OP
