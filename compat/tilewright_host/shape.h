#pragma once

#include <algorithm>
#include <initializer_list>

#include "graph/types.h"

namespace gert {

/// The shape type of all host code. SetDim may set an axis beyond the current rank, ahead of
/// SetDimNum.
class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = INT64_MIN;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents) : Shape(extents.begin(), extents.size()) {}
  explicit Shape(const int64_t* extents, size_t rank) : rank_(std::min(rank, kMaxDimNum)) {
    std::copy_n(extents, rank_, extents_);
  }

  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) {
    rank_ = std::min(rank, kMaxDimNum);
    tw_is_set = true;
  }
  int64_t GetDim(size_t axis) const {
    return axis < kMaxDimNum ? extents_[axis] : kInvalidDimValue;
  }
  void SetDim(size_t axis, int64_t extent) { (*this)[axis] = extent; }
  Shape& AppendDim(int64_t extent) {
    SetDim(rank_, extent);
    SetDimNum(rank_ + 1);
    return *this;
  }
  bool IsScalar() const { return rank_ == 0; }
  void SetScalar() { SetDimNum(0); }

  int64_t GetShapeSize() const {
    int64_t size = 1;
    for (const int64_t extent : *this) {
      if (__builtin_mul_overflow(size, extent, &size)) return kInvalidDimValue;
    }
    return size;
  }

  const int64_t& operator[](size_t axis) const { return extents_[std::min(axis, kMaxDimNum)]; }
  int64_t& operator[](size_t axis) { return extents_[std::min(axis, kMaxDimNum)]; }
  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

  const int64_t* begin() const { return extents_; }
  const int64_t* end() const { return extents_ + rank_; }

  bool tw_is_set = true;  ///< False for an output whose shape inference has not set it.

 private:
  size_t rank_ = 0;
  // The extra element absorbs accesses to axes that are out of range.
  int64_t extents_[kMaxDimNum + 1] = {};
};

class StorageShape {
 public:
  StorageShape() = default;
  StorageShape(const Shape& origin, const Shape& storage) : origin_(origin), storage_(storage) {}

  const Shape& GetOriginShape() const { return origin_; }
  const Shape& GetStorageShape() const { return storage_; }
  const Shape& GetShape() const { return storage_; }
  Shape& MutableOriginShape() { return origin_; }
  Shape& MutableStorageShape() { return storage_; }
  bool operator==(const StorageShape& other) const {
    return origin_ == other.origin_ && storage_ == other.storage_;
  }
  bool operator!=(const StorageShape& other) const { return !(*this == other); }

 private:
  Shape origin_;
  Shape storage_;
};

}  // namespace gert
