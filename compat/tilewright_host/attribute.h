#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace tilewright::ops {

/// An attribute's value as a caller gives it, with truth values as integers.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::vector<int64_t>>>;

enum class AttributeKind : uint8_t {
  Int,
  Float,
  Bool,
  String,
  ListInt,
  ListFloat,
  ListBool,
  ListListInt
};

}  // namespace tilewright::ops
