#pragma once

#include <list>
#include <span>

#include "register/op_def_registry.h"

namespace tilewright::ops {

/// The values of an operator's attributes, in the memory layout that its callbacks read.
class PackedAttributes {
 public:
  /// An attribute that is not given takes its default. Throws Failure if a required one is missing,
  /// or if a value has the wrong type.
  PackedAttributes(std::span<const ::ops::OpAttrDef> declared, std::span<const Attribute> given);

  [[nodiscard]] const gert::RuntimeAttrs& view() const { return view_; }

 private:
  /// Returns null if the value cannot be converted to `kind`.
  const void* pack(AttributeKind kind, const Attribute& value);
  template <class T>
  const void* keep(std::span<const T> values);
  template <class T, class Given>
  gert::ContinuousVector keep_list(const std::vector<Given>& values);

  std::list<std::vector<std::uint64_t>> memory_;
  gert::RuntimeAttrs view_;
};

/// "an integer", and so on.
const char* describe(AttributeKind kind);

}  // namespace tilewright::ops
