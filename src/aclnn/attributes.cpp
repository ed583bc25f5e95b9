#include "aclnn/attributes.h"

#include "aclnn/status.h"
#include "base/check.h"

namespace tilewright::ops {

const char* describe(AttributeKind kind) {
  constexpr std::array kNames{"an integer",
                              "a number",
                              "a truth value",
                              "a string",
                              "a list of integers",
                              "a list of numbers",
                              "a list of truth values",
                              "a list of lists of integers"};
  return kNames.at(static_cast<size_t>(kind));
}

/// Stores a copy of the values, followed by zeros. The zeros end a string, and keep the result
/// right if a callback reads a value as a wider type.
template <class T>
const void* PackedAttributes::keep(std::span<const T> values) {
  void* const place = memory_.emplace_back(values.size_bytes() / 8 + 1).data();
  std::uninitialized_copy(values.begin(), values.end(), static_cast<T*>(place));
  return place;
}

template <class T, class Given>
gert::ContinuousVector PackedAttributes::keep_list(const std::vector<Given>& values) {
  const auto converted = std::make_unique<T[]>(values.size());
  std::ranges::transform(values, converted.get(),
                         [](Given value) { return static_cast<T>(value); });
  return {values.size(), keep<T>({converted.get(), values.size()})};
}

const void* PackedAttributes::pack(AttributeKind kind, const Attribute& value) {
  using enum AttributeKind;
  const auto one = [this]<class T>(T item) { return keep<T>({&item, 1}); };
  return std::visit(
      Overloaded{
          [](std::monostate) -> const void* { return nullptr; },
          [&](int64_t number) {
            return kind == Int     ? one(number)
                   : kind == Bool  ? one(number != 0)
                   : kind == Float ? one(static_cast<float>(number))
                                   : nullptr;
          },
          [&](double number) { return kind == Float ? one(static_cast<float>(number)) : nullptr; },
          [&](const std::string& letters) {
            return kind == String ? keep<char>(letters) : nullptr;
          },
          [&](const std::vector<int64_t>& list) {
            if (kind == ListInt || (kind == ListListInt && list.empty()))
              return one(keep_list<int64_t>(list));
            return kind == ListBool    ? one(keep_list<bool>(list))
                   : kind == ListFloat ? one(keep_list<float>(list))
                                       : nullptr;
          },
          [&](const std::vector<double>& list) {
            return kind == ListFloat ? one(keep_list<float>(list)) : nullptr;
          },
          [&](const std::vector<std::vector<int64_t>>& lists) {
            std::vector<gert::ContinuousVector> kept;
            for (const auto& list : lists) kept.push_back(keep_list<int64_t>(list));
            return kind == ListListInt ? one(keep_list<gert::ContinuousVector>(kept)) : nullptr;
          }},
      value);
}

PackedAttributes::PackedAttributes(std::span<const ::ops::OpAttrDef> declared,
                                   std::span<const Attribute> given) {
  for (size_t i = 0; i < declared.size(); ++i) {
    const ::ops::OpAttrDef& own = declared[i];
    const Attribute& value = i < given.size() && given[i].index() != 0 ? given[i] : own.tw_default;
    const void* packed = pack(own.tw_kind, value);
    // An optional attribute with no default gets zeros, which read as 0, as an empty string or as
    // an empty list.
    if (value.index() == 0 && own.tw_option != ::ops::REQUIRED)
      packed = memory_.emplace_back(2).data();
    if (packed == nullptr) {
      throw Failure(value.index() == 0 ? ACLNN_ERR_PARAM_NULLPTR : ACLNN_ERR_PARAM_INVALID,
                    "the attribute '{}' {} {}", own.tw_name,
                    value.index() == 0 ? "is missing; it is" : "must be", describe(own.tw_kind));
    }
    view_.tw_values.push_back(packed);
  }
}

}  // namespace tilewright::ops
