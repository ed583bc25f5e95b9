// How a template's arguments are packed into a tiling key. The host packs them at run time, and
// a kernel's build unpacks them at compile time.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace tilewright::keys {

using Word = std::uint64_t;
inline constexpr Word kInvalid = ~Word{0};
/// ASCENDC_TPL_INPUT(i) and ASCENDC_TPL_OUTPUT(i) are encoded from this number up. In a list of
/// values they tie the parameter to a tensor, and we skip them.
inline constexpr Word kTie = Word{1} << 62U;

struct Number {
  template <class T>
  constexpr Number(T given) : value(static_cast<Word>(given)) {}
  template <class T>
  constexpr operator T() const {
    return static_cast<T>(value);
  }
  Word value;
};

/// A template parameter, with the values that are declared for it or selected.
class Field {
 public:
  constexpr Field() = default;
  /// A field whose bits in the key are the value itself.
  constexpr Field(const char* name, Number bits, std::initializer_list<Number> values)
      : name_(name), bits_(bits.value) {
    for (const Number value : values) {
      if (value.value < kTie) runs_[count_++] = {value.value, value.value};
    }
  }
  /// A field whose bits in the key are the value's position among the declared values. Unless
  /// `mode` is 1 (ASCENDC_TPL_UI_LIST), the list starts with a number of ranges, and then their
  /// bounds. For example, {1, 4, 6, 9} declares 4, 5, 6 and 9, and the value 9 is encoded as 3.
  constexpr Field(const char* name, Number bits, Number mode, std::initializer_list<Number> list)
      : name_(name), bits_(bits.value), by_position_(true) {
    const Number* at = list.begin();
    for (Word ranges = mode.value == 1 ? 0 : at++->value; ranges > 0; --ranges, at += 2) {
      runs_[count_++] = {at[0].value, at[1].value};
    }
    for (; at != list.end(); ++at) runs_[count_++] = {at->value, at->value};
  }

  constexpr bool is_parameter() const { return name_ != nullptr; }
  constexpr Word bits() const { return bits_; }
  constexpr bool allows(Word value) const { return count_ == 0 || position_of(value) != kInvalid; }
  constexpr bool is_named_as(const Field& other) const {
    return other.is_parameter() && __builtin_strcmp(name_, other.name_) == 0;
  }

  constexpr Word encode(Word value) const { return by_position_ ? position_of(value) : value; }
  constexpr Word decode(Word code) const {
    if (!by_position_) return code;
    for (int i = 0; i < count_; code -= runs_[i++].size()) {
      if (code < runs_[i].size()) return runs_[i].first + code;
    }
    return kInvalid;
  }

 private:
  struct Run {
    constexpr Word size() const { return last - first + 1; }
    Word first = 0;
    Word last = 0;
  };

  constexpr Word position_of(Word value) const {
    Word before = 0;
    for (int i = 0; i < count_; before += runs_[i++].size()) {
      if (runs_[i].first <= value && value <= runs_[i].last) return before + value - runs_[i].first;
    }
    return kInvalid;
  }

  const char* name_ = nullptr;
  Word bits_ = 0;
  bool by_position_ = false;
  int count_ = 0;
  Run runs_[128] = {};
};

/// The fields of a key, from bit 0 up.
class Declaration {
 public:
  constexpr Declaration(std::initializer_list<Field> fields) {
    for (const Field& field : fields) {
      if (field.is_parameter()) fields_[count_++] = field;
    }
  }

  constexpr int count() const { return count_; }

  constexpr Word encode(std::initializer_list<Number> values) const {
    Word key = 0;
    for (int i = 0; i < count_ && values.begin() + i != values.end(); ++i) {
      const Word code = fields_[i].encode(values.begin()[i].value);
      if (code == kInvalid || start_of(i + 1) > 64) return kInvalid;
      key |= code << start_of(i);
    }
    return key;
  }

  constexpr Number argument(Word key, int i) const {
    return fields_[i].decode(key >> start_of(i) & kInvalid >> (64 - fields_[i].bits()));
  }

  /// Whether the key is among the instantiations that one ASCENDC_TPL_ARGS_SEL selects.
  constexpr bool is_in(Word key, std::initializer_list<Field> group) const {
    if (start_of(count_) < 64 && key >> start_of(count_) != 0) return false;
    for (int i = 0; i < count_; ++i) {
      const Word value = argument(key, i).value;
      for (const Field& selection : group) {
        if (value == kInvalid || (fields_[i].is_named_as(selection) && !selection.allows(value)))
          return false;
      }
    }
    return true;
  }

 private:
  constexpr Word start_of(int field) const {
    Word bits = 0;
    for (int i = 0; i < field; ++i) bits += fields_[i].bits();
    return bits;
  }

  int count_ = 0;
  Field fields_[32] = {};
};

constexpr bool any(std::initializer_list<bool> conditions) {
  for (const bool holds : conditions) {
    if (holds) return true;
  }
  return false;
}

}  // namespace tilewright::keys
