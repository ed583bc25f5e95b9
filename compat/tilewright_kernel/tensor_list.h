// A list of tensors that is passed as one argument. It is an array of 64-bit words: first the byte
// offset of a table of data pointers, then a header and the extents for each tensor, and then that
// table. The low half of a header is the tensor's rank.
#pragma once

#include "tilewright_kernel/tensors.h"

namespace AscendC {

template <typename T>
class TensorDesc {
 public:
  /// The kernel's room for the extents, which GetDesc fills.
  void SetShapeAddr(uint64_t* shape) { copy_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_; }
  GlobalTensor<T> GetDataObj() const {
    uint64_t count = 1;
    for (uint64_t axis = 0; axis < rank_; ++axis) count *= shape_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, count);
    return tensor;
  }

 private:
  friend class ListTensorDesc;
  uint64_t* copy_ = nullptr;
  const uint64_t* shape_ = nullptr;
  uint64_t rank_ = 0;
  uint64_t index_ = 0;
  T* data_ = nullptr;
};

class ListTensorDesc {
 public:
  ListTensorDesc() = default;
  ListTensorDesc(const void* data, uint32_t /*length*/ = 0, uint32_t /*shapeSize*/ = 0) {
    Init(data);
  }
  void Init(const void* data, uint32_t /*length*/ = 0, uint32_t /*shapeSize*/ = 0) {
    words_ = static_cast<const uint64_t*>(data);
  }

  /// Counts the headers. Their high halves cannot be relied on, since some callers put a count
  /// there and others an index.
  uint32_t GetSize() const {
    uint32_t count = 0;
    for (const uint64_t* header = words_ + 1; header < table(); header = after(header)) ++count;
    return count;
  }

  template <typename T>
  T* GetDataPtr(uint32_t index, TW_SITE) const {
    if (index >= GetSize()) tw_::fail_assertion(TW_CALL, "index < GetSize()", true);
    return reinterpret_cast<T*>(table()[index]);
  }

  template <typename T>
  void GetDesc(TensorDesc<T>& desc, uint32_t index, TW_SITE) const {
    desc.data_ = GetDataPtr<T>(index, site);
    const uint64_t* header = words_ + 1;
    for (uint32_t i = 0; i < index; ++i) header = after(header);
    desc.shape_ = header + 1;
    desc.rank_ = static_cast<uint32_t>(*header);
    desc.index_ = index;
    if (desc.copy_ != nullptr) std::memcpy(desc.copy_, desc.shape_, desc.rank_ * sizeof(uint64_t));
  }

 private:
  const uint64_t* table() const { return words_ + *words_ / sizeof(uint64_t); }
  static const uint64_t* after(const uint64_t* header) {
    return header + 1 + static_cast<uint32_t>(*header);
  }

  const uint64_t* words_ = nullptr;
};

}  // namespace AscendC
