// The inside of an Index. It is kept as a polynomial in normal form, so that equal expressions
// compare equal and `(i + 1) * 8 - i * 8` is the constant 8, with no general simplifier.
#pragma once

#include <compare>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/visibility.h"
#include "tilewright/index.h"

namespace tilewright {

/// These compare expressions, not their values.
TW_FOR_BINDINGS std::strong_ordering operator<=>(const Index& a, const Index& b);
inline bool operator==(const Index& a, const Index& b) { return (a <=> b) == 0; }

struct Symbol {
  /// The values are the letters that symbols print with.
  enum class Kind : char {
    Size = 'n',    ///< Of a dynamic axis of an argument.
    Stride = 's',  ///< Of an argument, where the build does not fix it.
    Pitch = 'w',   ///< A stride of a window.
    Loop = 'j',    ///< A loop's counter, from 0. Not 'i', since i8 is a type in emitted code.
    Read = 'r',    ///< An element of a tensor.
    Tiling = 't',  ///< A size that the host's tiling chooses for a launch.
    Axis = 'a',    ///< The position along an axis of a nest.
  };
  Kind kind = Kind::Size;
  int id = 0;

  auto operator<=>(const Symbol&) const = default;
};

struct Polynomial {
  /// A symbol, or an operation that polynomials are not closed under.
  struct Factor {
    enum class Kind : std::uint8_t { Symbol, Div, Mod, Min, Max, Less, Equal, And };
    Kind kind = Kind::Symbol;
    Symbol symbol;
    Index a;
    Index b;

    auto operator<=>(const Factor&) const = default;
  };
  struct Term {
    std::vector<Factor> factors;  ///< Sorted, and not empty.
    std::int64_t coefficient = 1;

    auto operator<=>(const Term&) const = default;
  };

  std::vector<Term> terms;  ///< Sorted, with distinct factors and no zero coefficient.

  int weight = 0;  ///< How many factors it takes to write out.

  static Index normalise(std::vector<Term> terms, std::int64_t offset);
  static std::span<const Term> terms_of(const Index& index);
  static const Polynomial* of(const Index& index) { return index.terms_.get(); }
  static std::int64_t offset_of(const Index& index) { return index.offset_; }
};

Index index_of(Symbol symbol);
/// The symbol that `index` consists of, if there is nothing more to it.
TW_FOR_BINDINGS std::optional<Symbol> as_symbol(const Index& index);

TW_FOR_BINDINGS Index bitwise_and(const Index& a, const Index& b);
/// Rounds up. Neither operand is negative.
Index ceil_div(const Index& a, const Index& b);
Index product(std::span<const Index> factors);
Index dot(std::span<const Index> a, std::span<const Index> b);
/// Whether `index` is always a multiple of `step` or else equal to `other`, as min(8 * i, n) is for
/// 8 and n. False means only that no proof was found.
bool is_multiple_or(const Index& index, std::int64_t step, const Index& other);
/// Whether a <= b always holds. False means only that no proof was found.
bool provably_at_most(const Index& a, const Index& b);

bool any_symbol(const Index& index, const std::function<bool(Symbol)>& test);
std::set<Symbol> symbols_in(const Index& index);
/// Whether it depends on nothing but the dynamic sizes.
TW_FOR_BINDINGS bool is_known_at_launch(const Index& index);
/// An upper bound on `index` that depends only on the dynamic sizes, if one can be found.
TW_FOR_BINDINGS std::optional<Index> bound_at_launch(const Index& index);
inline int weight_of(const Index& index) {
  return index.constant() ? 0 : Polynomial::of(index)->weight;
}
bool mentions(const Index& index, Symbol symbol);
Index substitute(const Index& index, Symbol symbol, const Index& value);
/// How much `index` grows when `symbol` grows by one. It must be linear in the symbol.
Index slope(const Index& index, Symbol symbol);
std::int64_t evaluate(const Index& index, const std::function<std::int64_t(Symbol)>& value_of);
/// An upper bound on the absolute value that `index` would have if nothing wrapped, given such
/// bounds for its symbols.
double magnitude(const Index& index, const std::function<double(Symbol)>& magnitude_of);

std::string to_text(Symbol symbol);
/// With the default names, this is a C++ expression over the prelude.
TW_FOR_BINDINGS std::string to_text(const Index& index,
                                    const std::function<std::string(Symbol)>& name = {});

/// While one exists, `to_text` on this thread spells arithmetic that could overflow in unsigned
/// types. It is for a compiler that has no flag to make signed arithmetic wrap.
class ExplicitWrapping {
 public:
  ExplicitWrapping();
  ExplicitWrapping(const ExplicitWrapping&) = delete;
  ExplicitWrapping& operator=(const ExplicitWrapping&) = delete;
  ~ExplicitWrapping();
};

}  // namespace tilewright
