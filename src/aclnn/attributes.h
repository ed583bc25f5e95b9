#pragma once

#include <list>
#include <span>

#include "register/op_def_registry.h"

namespace tilewright::ops {

/// Attributes' values in the form that callbacks read.
class PackedAttributes {
 public:
  /// One that is not given takes its default. Throws Failure if it has none, or does not suit.
  PackedAttributes(std::span<const ::ops::OpAttrDef> declared, std::span<const Attribute> given);

  [[nodiscard]] const gert::RuntimeAttrs& view() const { return view_; }

 private:
  /// Null if the value does not suit.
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
