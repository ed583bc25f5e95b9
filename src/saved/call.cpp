#include "saved/call.h"

#include <algorithm>

#include "base/check.h"
#include "base/dtypes.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::saved {
namespace {

using prelude::kSaved;

static_assert(TILEWRIGHT_INT64 == static_cast<int>(DType::Int64) &&
              TILEWRIGHT_FP16 == static_cast<int>(DType::Float16) &&
              TILEWRIGHT_FP32 == static_cast<int>(DType::Float32) &&
              TILEWRIGHT_FP64 + 1 == kDTypes.size() && kMaxRank == 10);

/// Far more than any memory, and far from where a count of bytes would wrap.
constexpr double kBeyondAnyMemory = 0x1p48;

[[noreturn]] void refuse(int parameter, const std::string& fault) {
  throw UserError(text("the argument '{}' {}", kSaved.parameters[parameter].name, fault));
}

/// As in the tile language, a tensor with no axes is the same as one of the shape [1].
std::span<const std::int64_t> axes_of(const auto& tensor) {
  static constexpr std::int64_t kOne[] = {1};
  return tensor.rank == 0 ? std::span<const std::int64_t>(kOne)
                          : std::span(tensor.shape, tensor.rank);
}

std::string spell(const auto& tensor, bool is_declared) {
  const auto size = [&](std::int64_t one) {
    return is_declared && one < 0 ? "DYNAMIC" : to_text(one);
  };
  return text("{}[{}]", static_cast<DType>(tensor.dtype),
              join(std::span(tensor.shape, tensor.rank), ", ", size));
}

double elements_of(const tilewright_tensor& tensor) {
  double elements = 1;
  for (const std::int64_t size : axes_of(tensor)) elements *= static_cast<double>(size);
  return elements;
}

void check_type(int parameter, const tilewright_tensor& tensor, const auto& wanted) {
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    refuse(parameter, text("has rank {}, and the limit is {}", tensor.rank, kMaxRank));
  if (tensor.dtype < 0 || tensor.dtype >= count(kDTypes))
    refuse(parameter, text("has the dtype {}, which is not a tilewright_dtype", tensor.dtype));
  const auto fits = [](std::int64_t size, std::int64_t own) {
    return size >= 0 && (own < 0 || own == size);
  };
  if (tensor.dtype != wanted.dtype || !std::ranges::equal(axes_of(tensor), axes_of(wanted), fits))
    refuse(parameter, text("must be {}, but it is {}", spell(wanted, true), spell(tensor, false)));
  if (elements_of(tensor) > kBeyondAnyMemory) refuse(parameter, "has too many elements to address");
}

/// Refuses a written tensor that overlaps any other, since the saved build assumes that none does.
void check_apart(std::span<const tilewright_tensor> tensors) {
  const auto start = [&](int i) { return reinterpret_cast<std::uintptr_t>(tensors[i].data); };
  std::vector<std::uintptr_t> ends;
  for (const tilewright_tensor& tensor : tensors) {
    ends.push_back(start(count(ends)) + static_cast<std::uintptr_t>(elements_of(tensor)) *
                                            bytes_of(static_cast<DType>(tensor.dtype)));
  }
  for (int i = 0; i < count(tensors); ++i) {
    for (int j = 0; kSaved.parameters[i].role != TILEWRIGHT_READ && j < count(tensors); ++j) {
      if (i != j && std::max(start(i), start(j)) < std::min(ends[i], ends[j]))
        refuse(i,
               text("is written, so it may not share memory with '{}'", kSaved.parameters[j].name));
    }
  }
}

}  // namespace

Call::Call(std::span<const tilewright_tensor> tensors) {
  // A result's shape is computed from the inputs' dynamic sizes. The results come last among the
  // arguments, so those sizes have been collected by then.
  for (const auto& argument : std::span(kSaved.arguments, kSaved.argument_count)) {
    const int number = count(expected_);
    tilewright_tensor tensor{};
    if (argument.offset < 0 && kSaved.parameters[number].role != TILEWRIGHT_RESULT) {
      check_type(number, tensors[number], kSaved.parameters[number]);
      std::ranges::copy(axes_of(tensors[number]), tensor.shape);
    } else {
      for (int axis = 0; axis < argument.rank; ++axis)
        tensor.shape[axis] = value_of(argument.sizes[axis]);
    }
    for (int axis = 0; axis < argument.rank; ++axis) {
      if (argument.is_dynamic[axis]) sizes_.push_back(tensor.shape[axis]);
    }
    if (argument.offset >= 0) continue;
    tensor.dtype = kSaved.parameters[number].dtype;
    tensor.rank = kSaved.parameters[number].rank;
    expected_.push_back(tensor);
  }
  check_requirements();
  check_temporaries();
}

void Call::check_requirements() const {
  for (const auto& requirement : std::span(kSaved.requirements, kSaved.requirement_count)) {
    if (value_of(requirement.holds) != 0) continue;
    std::vector<std::string> seen;
    for (int i = 0; i < 2 && requirement.shown[i] != nullptr; ++i)
      seen.push_back(text("{} is {}", requirement.shown[i], value_of(requirement.shown_values[i])));
    throw UserError(text("{}: in this call, {}", requirement.complaint, join(seen, " and ")));
  }
}

void Call::check_temporaries() const {
  double elements = 1;
  for (const int* axis = kSaved.shapes; *axis != -2; ++axis) {
    elements = *axis == -1 ? 1 : elements * std::max(static_cast<double>(value_of(*axis)), 1.0);
    if (elements > kBeyondAnyMemory)
      throw UserError("these sizes make a tensor with too many elements to address");
  }
}

void Call::describe_results(std::span<tilewright_tensor> tensors) const {
  for (int i = 0; i < count(tensors); ++i) {
    if (kSaved.parameters[i].role != TILEWRIGHT_RESULT) continue;
    void* const data = tensors[i].data;
    tensors[i] = expected_[i];
    tensors[i].data = data;
  }
}

std::vector<void*> Call::pointers(std::span<const tilewright_tensor> tensors) const {
  std::vector<void*> found;
  int number = 0;
  for (const auto& argument : std::span(kSaved.arguments, kSaved.argument_count)) {
    if (argument.offset >= 0) {
      found.push_back(const_cast<char*>(kSaved.constants) + argument.offset);
      continue;
    }
    const tilewright_tensor& tensor = tensors[number];
    check_type(number, tensor, expected_[number]);
    if (tensor.data == nullptr && elements_of(tensor) > 0) refuse(number, "has no memory");
    found.push_back(tensor.data);
    ++number;
  }
  check_apart(tensors);
  return found;
}

}  // namespace tilewright::saved
