// The contexts through which an operator's callbacks see one call.
#pragma once

#include "tilewright_host/values.h"

namespace fe {
class PlatFormInfos;
}

namespace tilewright::ops {

/// The inputs or the outputs of a call. `tensors` lists those that are present, and `parameters`
/// gives each declared parameter's range in that list: none, one or several tensors.
struct Ports {
  struct Members {
    size_t GetInstanceStart() const { return first; }
    size_t GetInstanceNum() const { return count; }
    size_t first;
    size_t count;
  };

  const Members* members_of(size_t parameter) const {
    return parameter < parameters.size() ? &parameters[parameter] : nullptr;
  }
  size_t find(size_t parameter, size_t position) const {
    const Members* const members = members_of(parameter);
    return members != nullptr && position < members->count ? members->first + position : SIZE_MAX;
  }
  const gert::Tensor* at(size_t index) const {
    // An index counts only the tensors that are present. Some operators count absent optional ones
    // too, so an index past the end is read as the index of a parameter.
    if (index >= tensors.size()) index = find(index, 0);
    return index < tensors.size() ? &tensors[index] : nullptr;
  }

  std::vector<gert::Tensor> tensors;
  std::vector<Members> parameters;
};

struct Node {
  size_t GetInputsNum() const { return inputs.tensors.size(); }
  size_t GetOutputsNum() const { return outputs.tensors.size(); }
  size_t GetIrInputsNum() const { return inputs.parameters.size(); }
  auto GetInputInstanceInfo(size_t parameter) const { return inputs.members_of(parameter); }
  auto GetOutputInstanceInfo(size_t parameter) const { return outputs.members_of(parameter); }

  const char* type = "";
  Ports inputs;
  Ports outputs;
  gert::RuntimeAttrs attributes;
  fe::PlatFormInfos* platform = nullptr;
  void* compile_info = nullptr;
};

}  // namespace tilewright::ops

// A getter by the index of a tensor, and its variants by the index of a declared input.
#define TW_INPUT_GETTERS(Result, What, value)                             \
  Result GetInput##What(size_t index) const {                             \
    const Tensor* const input = tw_node.inputs.at(index);                 \
    return value;                                                         \
  }                                                                       \
  Result GetDynamicInput##What(size_t parameter, size_t position) const { \
    return GetInput##What(tw_node.inputs.find(parameter, position));      \
  }                                                                       \
  Result GetOptionalInput##What(size_t parameter) const {                 \
    return GetDynamicInput##What(parameter, 0);                           \
  }                                                                       \
  Result GetRequiredInput##What(size_t parameter) const {                 \
    return GetDynamicInput##What(parameter, 0);                           \
  }

namespace gert {

using ComputeNodeInfo = tilewright::ops::Node;

class ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(tilewright::ops::Node& node) : tw_node(node) {}

  TW_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, input)
  TW_INPUT_GETTERS(const Tensor*, Tensor, input)
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const {
    return tw_node.outputs.at(index);
  }
  auto GetIrInputInstanceInfo(size_t parameter) const {
    return tw_node.GetInputInstanceInfo(parameter);
  }
  const char* GetNodeName() const { return tw_node.type; }
  const char* GetNodeType() const { return tw_node.type; }
  const RuntimeAttrs* GetAttrs() const { return &tw_node.attributes; }
  const ComputeNodeInfo* GetComputeNodeInfo() const { return &tw_node; }
  size_t GetComputeNodeInputNum() const { return tw_node.GetInputsNum(); }
  size_t GetComputeNodeOutputNum() const { return tw_node.GetOutputsNum(); }
  fe::PlatFormInfos* GetPlatformInfo() const { return tw_node.platform; }

  tilewright::ops::Node& tw_node;
};

class TilingParseContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  template <typename T>
  T* GetCompiledInfo() {
    return static_cast<T*>(tw_node.compile_info);
  }
};

class TilingContext : public ExtendedKernelContext {
 public:
  TilingContext(tilewright::ops::Node& node, size_t capacity)
      : ExtendedKernelContext(node), data_(capacity) {}

  TW_INPUT_GETTERS(const StorageShape*, Shape, input ? &input->tw_shape : nullptr)
  const StorageShape* GetOutputShape(size_t index) const {
    const Tensor* const output = tw_node.outputs.at(index);
    return output ? &output->tw_shape : nullptr;
  }
  template <typename T = void>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(tw_node.compile_info);
  }

  ge::graphStatus SetBlockDim(uint32_t blocks) {
    blocks_ = blocks;
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
  uint32_t GetBlockDim() const { return blocks_; }
  ge::graphStatus SetTilingKey(uint64_t key) {
    key_ = key;
    return ge::GRAPH_SUCCESS;
  }
  uint64_t GetTilingKey() const { return key_; }
  ge::graphStatus SetLocalMemorySize(uint32_t bytes) {
    local_bytes_ = bytes;
    return ge::GRAPH_SUCCESS;
  }
  uint32_t GetLocalMemorySize() const { return local_bytes_; }
  // These steer the device's scheduler, and change no value.
  ge::graphStatus SetScheduleMode(uint32_t /*mode*/) { return ge::GRAPH_SUCCESS; }
  ge::graphStatus SetNeedAtomic(bool /*needs*/) { return ge::GRAPH_SUCCESS; }

  size_t* GetWorkspaceSizes(size_t count) {
    return count <= tw_workspaces.size() ? tw_workspaces.data() : nullptr;
  }
  TilingData* GetRawTilingData() { return &data_; }
  template <typename T>
  T* GetTilingData() {
    if (sizeof(T) > data_.GetCapacity()) return nullptr;
    data_.SetDataSize(sizeof(T));
    return static_cast<T*>(data_.GetData());
  }

  std::array<size_t, 16> tw_workspaces{};

 private:
  TilingData data_;
  uint32_t blocks_ = 0;
  uint64_t key_ = 0;
  uint32_t local_bytes_ = 0;
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  TW_INPUT_GETTERS(const Shape*, Shape, input ? &input->GetOriginShape() : nullptr)
  Shape* GetOutputShape(size_t index) {
    return index < tw_node.GetOutputsNum()
               ? &tw_node.outputs.tensors[index].tw_shape.MutableOriginShape()
               : nullptr;
  }
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;

  TW_INPUT_GETTERS(ge::DataType, DataType, input ? input->tw_dtype : ge::DT_UNDEFINED)
  ge::DataType GetOutputDataType(size_t index) const {
    const Tensor* const output = tw_node.outputs.at(index);
    return output ? output->tw_dtype : ge::DT_UNDEFINED;
  }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (index >= tw_node.GetOutputsNum()) return ge::GRAPH_FAILED;
    tw_node.outputs.tensors[index].tw_dtype = type;
    return ge::GRAPH_SUCCESS;
  }
};

/// Declared only so that code compiles. The vendor's graph mode would create it, and we never do.
class InferShapeRangeContext : public ExtendedKernelContext {
 public:
  template <typename T>
  struct Range {
    T* GetMin() const { return nullptr; }
    T* GetMax() const { return nullptr; }
    void SetMin(T* /*shape*/) {}
    void SetMax(T* /*shape*/) {}
  };
  const Range<Shape>* GetInputShapeRange(size_t /*index*/) const { return nullptr; }
  Range<Shape>* GetOutputShapeRange(size_t /*index*/) { return nullptr; }
};

}  // namespace gert

#undef TW_INPUT_GETTERS
