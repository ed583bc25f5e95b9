// The arguments of the two-phase API, as the code behind it sees them.
#pragma once

#include <memory>

#include "aclnn/acl_meta.h"
#include "tilewright_host/shape.h"
#include "tilewright_kernel/short_float.h"

namespace op {

using Shape = gert::Shape;
using DataType = ge::DataType;
using Format = ge::Format;
template <typename T, size_t inlineCapacity = 8>
using FVector = std::vector<T>;
using Strides = FVector<int64_t>;
using ShapeVector = FVector<int64_t>;
using fp16_t = tilewright::compat::ShortFloat<10>;
using bfloat16 = tilewright::compat::ShortFloat<7>;

constexpr uint64_t MAX_DIM_NUM = Shape::kMaxDimNum;

}  // namespace op

namespace tilewright::ops {

/// The memory behind some tensors.
struct Storage {
  enum class Kind : uint8_t { Callers, Workspace, Constant };

  Kind kind;
  char* data = nullptr;  ///< For a workspace storage, this is valid only during a run.
  std::vector<char> constant = {};
};

struct View {
  /// Makes a view with dense, row-major strides.
  View(std::shared_ptr<Storage> memory, const op::Shape& extents, op::DataType type,
       op::Format layout);
  void set_shape(const op::Shape& extents);
  bool is_dense() const;

  std::shared_ptr<Storage> storage;
  op::Shape shape;
  op::Strides strides;
  int64_t offset = 0;
  op::DataType dtype;
  op::Format format;
};

template <class T>
class Array {
 public:
  Array(const T* values, size_t size) : values_(new T[size]), size_(size) {
    std::copy_n(values, size, values_.get());
  }

  uint64_t Size() const { return size_; }
  const T* GetData() const { return values_.get(); }
  T& operator[](uint64_t index) const { return values_[index]; }
  const T* begin() const { return GetData(); }
  const T* end() const { return GetData() + size_; }

 private:
  std::unique_ptr<T[]> values_;
  size_t size_;
};

template <class T>
constexpr op::DataType dtype_of() {
  constexpr op::DataType kSigned[] = {ge::DT_INT8, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64};
  constexpr op::DataType kUnsigned[] = {ge::DT_UINT8, ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64};
  if (std::is_same_v<T, bool>) return ge::DT_BOOL;
  if (std::is_same_v<T, op::fp16_t>) return ge::DT_FLOAT16;
  if (std::is_same_v<T, op::bfloat16>) return ge::DT_BF16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ge::DT_FLOAT : ge::DT_DOUBLE;
  return (std::is_signed_v<T> ? kSigned : kUnsigned)[__builtin_ctz(sizeof(T))];
}

}  // namespace tilewright::ops

struct aclTensor {
  explicit aclTensor(tilewright::ops::View view) : tw_view(std::move(view)) {}

  op::DataType GetDataType() const { return tw_view.dtype; }
  const op::Shape& GetViewShape() const { return tw_view.shape; }
  const op::Shape& GetStorageShape() const { return tw_storage_shape; }
  const op::Shape& GetOriginalShape() const { return tw_original_shape; }
  const op::Strides& GetViewStrides() const { return tw_view.strides; }
  int64_t GetViewOffset() const { return tw_view.offset; }
  op::Format GetStorageFormat() const { return tw_view.format; }
  op::Format GetViewFormat() const { return tw_view_format; }
  op::Format GetOriginalFormat() const { return tw_original_format; }
  int64_t Numel() const { return tw_view.shape.GetShapeSize(); }
  int64_t Size() const { return Numel(); }
  bool IsEmpty() const { return Numel() == 0; }
  void* GetStorageAddr() const { return tw_view.storage->data; }

  // These setters are const, because published code calls them through pointers to const.
  void SetDataType(op::DataType dtype) const { tw_view.dtype = dtype; }
  /// Also resets the strides to dense ones.
  void SetViewShape(const op::Shape& shape) const { tw_view.set_shape(shape); }
  void SetStorageShape(const op::Shape& shape) const { tw_storage_shape = shape; }
  void SetOriginalShape(const op::Shape& shape) const { tw_original_shape = shape; }
  void SetViewStrides(const op::Strides& strides) const { tw_view.strides = strides; }
  void SetViewOffset(int64_t offset) const { tw_view.offset = offset; }
  void SetStorageFormat(op::Format format) const { tw_view.format = format; }
  void SetViewFormat(op::Format format) const { tw_view_format = format; }
  void SetOriginalFormat(op::Format format) const { tw_original_format = format; }

  mutable tilewright::ops::View tw_view;
  mutable op::Shape tw_storage_shape = tw_view.shape;
  mutable op::Shape tw_original_shape = tw_view.shape;
  mutable op::Format tw_view_format = tw_view.format;
  mutable op::Format tw_original_format = tw_view.format;
};

#define TW_CONVERSION(Name, T)                        \
  T Name() const {                                    \
    T value{};                                        \
    tw_store(&value, tilewright::ops::dtype_of<T>()); \
    return value;                                     \
  }

struct aclScalar {
  aclScalar(const void* value, op::DataType dtype);

  op::DataType GetDataType() const { return tw_dtype; }
  const void* GetData() const { return tw_bytes; }
  TW_CONVERSION(ToBool, bool)
  TW_CONVERSION(ToFloat, float)
  TW_CONVERSION(ToDouble, double)
  TW_CONVERSION(ToFp16, op::fp16_t)
  TW_CONVERSION(ToBf16, op::bfloat16)
  TW_CONVERSION(ToInt8, int8_t)
  TW_CONVERSION(ToInt16, int16_t)
  TW_CONVERSION(ToInt32, int32_t)
  TW_CONVERSION(ToInt64, int64_t)
  TW_CONVERSION(ToUint8, uint8_t)
  TW_CONVERSION(ToUint16, uint16_t)
  TW_CONVERSION(ToUint32, uint32_t)
  TW_CONVERSION(ToUint64, uint64_t)

  /// Converts the value, or the real part of a complex one.
  void tw_store(void* to, op::DataType dtype) const;

  op::DataType tw_dtype;
  alignas(8) char tw_bytes[16] = {};
};

#undef TW_CONVERSION

struct aclIntArray : tilewright::ops::Array<int64_t> {
  using Array::Array;
};
struct aclFloatArray : tilewright::ops::Array<float> {
  using Array::Array;
};
struct aclBoolArray : tilewright::ops::Array<bool> {
  using Array::Array;
};
struct aclTensorList : tilewright::ops::Array<const aclTensor*> {
  using Array::Array;
};
struct aclScalarList : tilewright::ops::Array<const aclScalar*> {
  using Array::Array;
};
