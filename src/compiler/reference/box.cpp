#include "compiler/reference/box.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/check.h"
#include "base/interrupt.h"

namespace tilewright::reference {
namespace {

constexpr std::int64_t kPointsBetweenInterrupts = 256;

std::pair<std::uintptr_t, std::uintptr_t> range_of(const TensorRef& tensor) {
  auto first = reinterpret_cast<std::uintptr_t>(tensor.data);
  std::uintptr_t end = first + bytes_of(tensor.dtype);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 0) return {0, 0};
    const std::int64_t reach =
        (tensor.shape[axis] - 1) * tensor.strides[axis] * bytes_of(tensor.dtype);
    (reach < 0 ? first : end) += reach;
  }
  return {first, end};
}

}  // namespace

std::int64_t volume(const Point& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

Point shifted(Point point, const Point& offsets) {
  std::ranges::transform(point, offsets, point.begin(), std::plus());
  return point;
}

void for_each_point(const Point& extents, const std::function<void(const Point&)>& visit) {
  Point point(extents.size());
  for (std::int64_t left = volume(extents); left > 0; --left) {
    if (left % kPointsBetweenInterrupts == 0) check_for_interrupt();
    visit(point);
    for (int axis = count(point) - 1; axis >= 0 && ++point[axis] == extents[axis]; --axis)
      point[axis] = 0;
  }
}

char* Memory::address_of(const Point& point) const {
  std::int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (point[axis] < 0 || point[axis] >= tensor.shape[axis]) return nullptr;
    offset += point[axis] * tensor.strides[axis];
  }
  return static_cast<char*>(tensor.data) + offset * bytes_of(tensor.dtype);
}

Snapshot::Snapshot(Memory memory) : memory_(std::move(memory)), range_(range_of(memory_.tensor)) {}

Scalar Snapshot::at(const Point& point) const {
  const char* element = memory_.address_of(point);
  const auto address = reinterpret_cast<std::uintptr_t>(element);
  if (const auto chunk = kept_.find(address / kChunkBytes); chunk != kept_.end())
    element = chunk->second.data() + address % kChunkBytes;
  return Scalar::load(memory_.tensor.dtype, element);
}

void Snapshot::keep(const char* element) {
  const auto address = reinterpret_cast<std::uintptr_t>(element);
  const std::uintptr_t start = address - address % kChunkBytes;
  const std::uintptr_t first = std::max(start, range_.first);
  const std::uintptr_t end = std::min(start + kChunkBytes, range_.second);
  if (first >= end) return;
  const auto [chunk, is_new] = kept_.try_emplace(address / kChunkBytes);
  if (!is_new) return;
  const char* const source = element + static_cast<std::ptrdiff_t>(first - address);
  std::memcpy(chunk->second.data() + (first - start), source, end - first);
}

bool Snapshot::overlaps(const Memory& other) const {
  const auto [first, end] = range_of(other.tensor);
  return first < range_.second && range_.first < end;
}

bool Box::contains(const Point& point) const {
  return std::ranges::equal(point, extents,
                            [](auto index, auto extent) { return index >= 0 && index < extent; });
}

Scalar Box::at(const Point& point) const {
  check(contains(point), "a read lies outside a valid box");
  if (snapshot) return snapshot->at(point);
  std::int64_t flat = 0;
  for (size_t axis = 0; axis < extents.size(); ++axis) flat = flat * extents[axis] + point[axis];
  return elements[flat];
}

}  // namespace tilewright::reference
