// A base class for tiling, with a virtual function for each step, and a registry that tries such
// classes in order of priority.
#pragma once

#include "tilewright_host/unique_name.h"
#include "util/platform_util.h"

namespace Ops::Base {

class TilingBaseClass {
 public:
  explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
  virtual ~TilingBaseClass() = default;
  virtual void Reset(gert::TilingContext* context) { context_ = context; }

  /// GRAPH_PARAM_INVALID means that another class should try.
  ge::graphStatus DoTiling() {
    if (const auto status = GetShapeAttrsInfo()) return status;
    if (const auto status = GetPlatformInfo()) return status;
    if (!IsCapable()) return ge::GRAPH_PARAM_INVALID;
    if (const auto status = DoOpTiling()) return status;
    if (const auto status = DoLibApiTiling()) return status;
    if (const auto status = GetWorkspaceSize()) return status;
    if (const auto status = PostTiling()) return status;
    return context_->SetTilingKey(GetTilingKey());
  }

 protected:
  virtual ge::graphStatus GetShapeAttrsInfo() = 0;
  virtual ge::graphStatus GetPlatformInfo() = 0;
  virtual bool IsCapable() = 0;
  virtual ge::graphStatus DoOpTiling() = 0;
  virtual ge::graphStatus DoLibApiTiling() = 0;
  virtual ge::graphStatus GetWorkspaceSize() = 0;
  virtual ge::graphStatus PostTiling() = 0;
  virtual uint64_t GetTilingKey() const = 0;
  virtual void DumpTilingInfo() {}

  gert::TilingContext* context_;
  uint32_t blockDim_ = 0;
  uint64_t workspaceSize_ = 0;
  uint64_t tilingKey_ = 0;
  struct {
    uint64_t ubSize, blockDim, numBlocks, aicNum, l1Size, l0aSize, l0bSize, l0cSize;
  } aicoreParams_{};
};

}  // namespace Ops::Base

namespace Ops::Math::OpTiling {

using Base::TilingBaseClass;

class TilingRegistry {
 public:
  static TilingRegistry& GetInstance() {
    static TilingRegistry only;
    return only;
  }

  template <typename Class>
  bool tw_add(const char* type, int32_t priority) {
    classes_[type][priority] = [](gert::TilingContext* context) {
      const std::unique_ptr<TilingBaseClass> tiling = std::make_unique<Class>(context);
      return tiling->DoTiling();
    };
    return true;
  }

  ge::graphStatus DoTilingImpl(gert::TilingContext* context) {
    for (const auto& [priority, tile] : classes_[context->GetNodeType()]) {
      if (const auto status = tile(context); status != ge::GRAPH_PARAM_INVALID) return status;
    }
    return ge::GRAPH_FAILED;
  }

 private:
  std::map<std::string, std::map<int32_t, tilewright::ops::Callbacks::Tiling>> classes_;
};

}  // namespace Ops::Math::OpTiling

#define REGISTER_OPS_TILING_TEMPLATE(Op, Class, priority) \
  [[maybe_unused]] static const bool TW_UNIQUE_NAME =     \
      ::Ops::Math::OpTiling::TilingRegistry::GetInstance().tw_add<Class>(#Op, priority)
