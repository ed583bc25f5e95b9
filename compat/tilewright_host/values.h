// The values that an operator's callbacks see: tensors, attributes and the tiling buffer.
#pragma once

#include <array>

#include "tilewright_host/shape.h"

namespace gert {

struct CompileTimeTensorDesc {
  ge::DataType GetDataType() const { return tw_dtype; }
  ge::Format GetStorageFormat() const { return tw_format; }
  ge::Format GetOriginFormat() const { return tw_format; }
  const CompileTimeTensorDesc& GetFormat() const { return *this; }

  ge::DataType tw_dtype = ge::DT_UNDEFINED;
  ge::Format tw_format = ge::FORMAT_ND;
};

struct Tensor : CompileTimeTensorDesc {
  template <typename T>
  const T* GetData() const {
    return static_cast<const T*>(tw_data);
  }
  const void* GetAddr() const { return tw_data; }
  const StorageShape& GetShape() const { return tw_shape; }
  const Shape& GetStorageShape() const { return tw_shape.GetStorageShape(); }
  const Shape& GetOriginShape() const { return tw_shape.GetOriginShape(); }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), tw_dtype); }

  StorageShape tw_shape = {};
  void* tw_data = nullptr;
};

struct ContinuousVector {
  size_t GetSize() const { return tw_size; }
  const void* GetData() const { return tw_data; }

  size_t tw_size = 0;
  const void* tw_data = nullptr;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
  const T* GetData() const { return static_cast<const T*>(tw_data); }
};

struct ContinuousVectorVector : TypedContinuousVector<ContinuousVector> {
  const ContinuousVector* Get(size_t index) const {
    return index < tw_size ? GetData() + index : nullptr;
  }
};

struct RuntimeAttrs {
  size_t GetAttrNum() const { return tw_values.size(); }
  template <typename T>
  const T* GetAttrPointer(size_t index) const {
    return index < tw_values.size() ? static_cast<const T*>(tw_values[index]) : nullptr;
  }
  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  auto GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  auto GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }
  auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }

  std::vector<const void*> tw_values;
};

class TilingData {
 public:
  explicit TilingData(size_t capacity = 0) : bytes_(capacity) {}
  void* GetData() { return bytes_.data(); }
  const void* GetData() const { return bytes_.data(); }
  size_t GetCapacity() const { return bytes_.size(); }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }

 private:
  std::vector<char> bytes_;
  size_t size_ = 0;
};

}  // namespace gert
