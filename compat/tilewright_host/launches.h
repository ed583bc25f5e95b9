// Adds the launch of an operator to an executor.
#pragma once

#include "opdev/op_executor.h"
#include "tilewright_host/attribute.h"

namespace tilewright::ops {

/// Any argument of an API function: tensors, scalars or an attribute's value.
struct Argument {
  Argument(std::nullptr_t) {}
  Argument(const aclTensor* tensor) {
    if (tensor != nullptr) tensors = {tensor};
  }
  Argument(const aclTensorList* list) {
    if (list != nullptr) tensors = {list->begin(), list->end()};
  }
  Argument(const aclScalar* scalar) {
    if (scalar != nullptr) scalars = {scalar};
  }
  Argument(const aclScalarList* list) {
    if (list != nullptr) scalars = {list->begin(), list->end()};
  }
  Argument(const char* text) {
    if (text != nullptr) value = text;
  }
  Argument(const std::string& text) : value(text) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  Argument(T number) : value(static_cast<Wide<T>>(number)) {}
  template <class T>
  Argument(const std::vector<T>& list) : value(std::vector<Wide<T>>(list.begin(), list.end())) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Argument(const Array<T>* list) {
    if (list != nullptr) value = std::vector<Wide<T>>(list->begin(), list->end());
  }

  template <class T>
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;

  std::vector<const aclTensor*> tensors;
  std::vector<const aclScalar*> scalars;
  Attribute value;
};

using Arguments = std::vector<Argument>;

struct Group {
  enum class Role : uint8_t { Inputs, Outputs, Attributes, Ignored };
  Role role = Role::Ignored;
  Arguments arguments = {};
};

template <class... Given>
Group group(Group::Role role, const Given&... given) {
  return {role, {Argument(given)...}};
}

/// The arguments that are tensors or lists of tensors. Any others are dropped.
template <class... Given>
Arguments tensors_among(const Given&... given) {
  Arguments kept;
  [[maybe_unused]] const auto keep = [&](const auto& one) {
    using T = decltype(one);
    if constexpr (std::is_convertible_v<T, const aclTensor*> ||
                  std::is_convertible_v<T, const aclTensorList*>)
      kept.emplace_back(one);
  };
  (keep(given), ...);
  return kept;
}

enum class List : uint8_t { AiCore, ControlCpu };

aclnnStatus add_launch(aclOpExecutor* executor, List list, const char* type,
                       std::initializer_list<Group> groups);
aclnnStatus infer_shape(aclOpExecutor* executor, const char* type,
                        std::initializer_list<Group> groups);

/// Starts phase one. Records the tensors that aclSetTensorAddr and the like can later give new
/// addresses, for the executor that this thread creates next.
aclnnStatus begin_phase_one(const char* function, const Arguments& inputs, const Arguments& outputs,
                            const uint64_t* workspace_size, aclOpExecutor* const* executor);

}  // namespace tilewright::ops
