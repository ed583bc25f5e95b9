#include "targets/common/signature.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "base/dtypes.h"

namespace tilewright::targets {
namespace {

/// The first `rank` entries are the axes, from the smallest stride up. Unit axes come last.
std::array<int, kMaxRank> by_stride(const TensorRef& tensor) {
  std::array<int, kMaxRank> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) {
    const bool steps = axis < tensor.rank && tensor.shape[axis] > 1;
    return std::pair(steps ? std::abs(tensor.strides[axis]) : kUnlimited, axis);
  });
  return order;
}

/// Whether two tensors interleave without sharing a byte, as two blocks of columns of one matrix
/// do. That is so if all their steps of `limit` bytes or more are multiples of one period, and
/// within that period they cover different bytes.
bool interleave(const TensorRef& a, const TensorRef& b, std::int64_t limit) {
  std::int64_t period = 0;
  for (const TensorRef* tensor : {&a, &b}) {
    for (int axis = 0; axis < tensor->rank; ++axis) {
      const std::int64_t step = std::abs(tensor->strides[axis]) * bytes_of(tensor->dtype);
      if (tensor->shape[axis] > 1 && step >= limit) period = std::gcd(period, step);
    }
  }
  if (period == 0) return false;
  const ByteSpan one = span_of(a, limit);
  const ByteSpan other = span_of(b, limit);
  const std::int64_t distance = ((other.first - one.first) % period + period) % period;
  return one.length <= distance && distance + other.length <= period;
}

/// For tensors whose spans meet.
bool may_overlap(const TensorRef& a, const TensorRef& b) {
  if (is_empty(a) || is_empty(b)) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.strides[axis] != 0 && interleave(a, b, std::abs(a.strides[axis]) * bytes_of(a.dtype)))
      return false;
  }
  return true;
}

bool are_identical(const TensorRef& a, const TensorRef& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.rank != b.rank) return false;
  for (int axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis] || (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]))
      return false;
  }
  return true;
}

}  // namespace

bool may_overlap_itself(const TensorRef& tensor) {
  if (is_row_major(tensor)) return false;
  const auto order = by_stride(tensor);
  std::int64_t reach = 0;
  for (const int axis : std::span(order).first(tensor.rank)) {
    const std::int64_t step = std::abs(tensor.strides[axis]);
    if (tensor.shape[axis] > 1 && step <= reach) return true;
    reach += step * (tensor.shape[axis] - 1);
  }
  return false;
}

void Signature::classify(std::span<const TensorRef> arguments, const std::vector<bool>& written) {
  find_overlaps(arguments, written);
  axes_.clear();
  for (int i = 0; i < count(arguments); ++i) {
    const TensorRef& tensor = arguments[i];
    if (is_row_major(tensor)) continue;
    const auto order = by_stride(tensor);
    std::int64_t dense = 1;
    for (const int axis : std::span(order).first(tensor.rank)) {
      const std::int64_t stride = tensor.strides[axis];
      Stride kind = Stride::Free;
      if (tensor.shape[axis] > 1 && (stride == 0 || stride == dense))
        kind = stride == 0 ? Stride::Zero : Stride::Dense;
      if (kind != Stride::Zero) dense = stride * tensor.shape[axis];
      axes_.push_back({i, axis, kind});
    }
  }
}

void Signature::find_overlaps(std::span<const TensorRef> arguments,
                              const std::vector<bool>& written) {
  struct Extent {
    std::int64_t first;
    std::int64_t end;
    int argument;
  };
  thread_local std::vector<Extent> scratch;
  std::vector<Extent>& extents = scratch;
  extents.clear();
  for (int i = 0; i < count(arguments); ++i) {
    const auto [first, length] = span_of(arguments[i]);
    extents.push_back({first, first + length, i});
  }
  // In the order of their addresses, each need only be compared with those that start within it.
  std::ranges::sort(extents, {}, &Extent::first);
  overlaps_.clear();
  bool hazard = false;
  for (auto one = extents.begin(); one != extents.end(); ++one) {
    for (auto other = one + 1; other != extents.end() && other->first < one->end; ++other) {
      const auto [j, i] = std::minmax(one->argument, other->argument);
      if (!may_overlap(arguments[j], arguments[i])) continue;
      overlaps_.push_back({j, i, are_identical(arguments[j], arguments[i])});
      hazard |= written[i] || written[j];
    }
  }
  // Inputs may overlap each other without a build of their own.
  if (!hazard) overlaps_.clear();
  std::ranges::sort(overlaps_, {},
                    [](const Overlap& one) { return std::pair(one.second, one.first); });
}

ir::Layout Signature::layout(const ir::Program& program) const {
  ir::Layout layout;
  int first_symbol = 0;
  for (int i = 0; i < program.argument_count(); ++i) {
    const std::vector<Index>& shape = program.buffers[i].shape;
    auto& strides = layout.strides.emplace_back(ir::row_major_strides(shape));
    Index dense = 1;
    for (const auto& [argument, axis, kind] : axes_) {
      if (argument != i) continue;
      strides[axis] = kind == Stride::Zero ? 0
                      : kind == Stride::Dense
                          ? dense
                          : index_of({Symbol::Kind::Stride, first_symbol + axis});
      if (kind != Stride::Zero) dense = strides[axis] * shape[axis];
    }
    first_symbol += count(shape);
    layout.twins.push_back(i);
  }
  for (const auto& [first, second, identical] : overlaps_) {
    layout.overlaps.emplace(first, second);
    if (identical) layout.twins[second] = layout.twins[first];
  }
  for (ir::BufferId id = 0; id < count(program.buffers); ++id) {
    if (program.buffers[id].base) layout.bases[id] = program.root_of(id);
  }
  return layout;
}

}  // namespace tilewright::targets
