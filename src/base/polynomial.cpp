#include "base/polynomial.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/check.h"
#include "prelude/indices.h"

namespace tilewright {
namespace {

using Factor = Polynomial::Factor;
using Term = Polynomial::Term;
using Kind = Factor::Kind;

/// Expressions are trees, so a recurrence can double one at each step.
constexpr int kHeaviest = 100'000;

std::int64_t wrapping_add(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
std::int64_t wrapping_mul(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

std::span<const Term> terms_of(const Index& index) { return Polynomial::terms_of(index); }
std::int64_t offset_of(const Index& index) { return Polynomial::offset_of(index); }

std::int64_t compute(Kind kind, std::int64_t a, std::int64_t b) {
  switch (kind) {
    case Kind::Div: return prelude::div(a, b);
    case Kind::Mod: return prelude::mod(a, b);
    case Kind::Min: return std::min(a, b);
    case Kind::Max: return std::max(a, b);
    case Kind::Less: return a < b ? 1 : 0;
    case Kind::Equal: return a == b ? 1 : 0;
    case Kind::And: return a & b;
    case Kind::Symbol: break;
  }
  internal_error("a symbol is not an operation");
}

const Factor* as_factor(const Index& index) {
  const auto terms = terms_of(index);
  const bool alone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return alone && offset_of(index) == 0 ? terms[0].factors.data() : nullptr;
}

bool never_negative(const Index& index);

bool never_negative(const Factor& factor) {
  switch (factor.kind) {
    case Kind::Symbol:
      return factor.symbol.kind == Symbol::Kind::Size || factor.symbol.kind == Symbol::Kind::Loop ||
             factor.symbol.kind == Symbol::Kind::Axis || factor.symbol.kind == Symbol::Kind::Tiling;
    case Kind::Div:
    case Kind::Min: return never_negative(factor.a) && never_negative(factor.b);
    case Kind::Mod: return never_negative(factor.a);
    case Kind::And:
    case Kind::Max: return never_negative(factor.a) || never_negative(factor.b);
    case Kind::Less:
    case Kind::Equal: break;
  }
  return true;
}

bool never_negative(const Index& index) {
  return offset_of(index) >= 0 && std::ranges::all_of(terms_of(index), [](const Term& term) {
           return term.coefficient > 0 && std::ranges::all_of(term.factors, [](const Factor& f) {
                    return never_negative(f);
                  });
         });
}

/// `index / divisor`, if the divisor goes into every coefficient.
std::optional<Index> divide_exactly(const Index& index, const Index& divisor) {
  const std::int64_t by = divisor.constant().value_or(0);
  if (by <= 0 || offset_of(index) % by != 0) return std::nullopt;
  std::vector<Term> terms;
  for (const Term& term : terms_of(index)) {
    if (term.coefficient % by != 0) return std::nullopt;
    terms.push_back({term.factors, term.coefficient / by});
  }
  return Polynomial::normalise(std::move(terms), offset_of(index) / by);
}

std::optional<Index> simplify(Kind kind, const Index& a, const Index& b) {
  if (a.constant() && b.constant()) return compute(kind, offset_of(a), offset_of(b));
  switch (kind) {
    case Kind::Div: return divide_exactly(a, b);
    case Kind::Mod:
      if (divide_exactly(a, b)) return 0;
      break;
    case Kind::Min:
    case Kind::Max:
      if (provably_at_most(a, b)) return kind == Kind::Min ? a : b;
      if (provably_at_most(b, a)) return kind == Kind::Min ? b : a;
      break;
    case Kind::Less:
      if (provably_at_most(b, a)) return 0;
      if (never_negative(b - a - 1)) return 1;
      break;
    case Kind::Equal:
      if (const auto difference = (a - b).constant()) return *difference == 0 ? 1 : 0;
      break;
    case Kind::And:
    case Kind::Symbol: break;
  }
  return std::nullopt;
}

Index combine(Kind kind, const Index& a, const Index& b) {
  if (auto simpler = simplify(kind, a, b)) return *simpler;
  const bool swap = (kind == Kind::Min || kind == Kind::Max || kind == Kind::Equal) && a < b;
  return Polynomial::normalise({{{{kind, {}, swap ? b : a, swap ? a : b}}}}, 0);
}

std::string factor_text(const Factor& factor, const std::function<std::string(Symbol)>& name) {
  if (factor.kind == Kind::Symbol) return name ? name(factor.symbol) : to_text(factor.symbol);
  static constexpr std::string_view kPatterns[] = {"",
                                                   "div({}, {})",
                                                   "mod({}, {})",
                                                   "min({}, {})",
                                                   "max({}, {})",
                                                   "i64({} < {})",
                                                   "i64({} == {})",
                                                   "i64(({}) & ({}))"};
  return text(kPatterns[static_cast<int>(factor.kind)], to_text(factor.a, name),
              to_text(factor.b, name));
}

thread_local int explicit_wrappings = 0;

/// Whether the sums and products at the top level of `index` could overflow 64 bits.
bool may_overflow(const Index& index) {
  const auto greatest = [](Symbol symbol) {
    if (symbol.kind == Symbol::Kind::Read) return 0x1p63;
    // A stride only ever makes an address. No memory, and no loop that ends, reaches 2^40.
    return symbol.kind == Symbol::Kind::Stride || symbol.kind == Symbol::Kind::Pitch ? 1 : 0x1p40;
  };
  return !index.constant() && as_factor(index) == nullptr && magnitude(index, greatest) >= 0x1p63;
}

}  // namespace

std::span<const Term> Polynomial::terms_of(const Index& index) {
  return index.terms_ ? std::span(index.terms_->terms) : std::span<const Term>();
}

Index Polynomial::normalise(std::vector<Term> terms, std::int64_t offset) {
  std::ranges::sort(terms);
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (!merged.empty() && merged.back().factors == term.factors) {
      merged.back().coefficient = wrapping_add(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  int weight = 0;
  for (const Term& term : merged) {
    for (const Factor& factor : term.factors)
      weight += 1 + weight_of(factor.a) + weight_of(factor.b);
  }
  if (weight > kHeaviest)
    throw UserError(
        "an integer expression has grown too large to compile; keep a step of it in a local "
        "tensor");
  Index result = offset;
  if (!merged.empty())
    result.terms_ = std::make_shared<Polynomial>(Polynomial{std::move(merged), weight});
  return result;
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  const Polynomial* left = Polynomial::of(a);
  const Polynomial* right = Polynomial::of(b);
  if (left == right) return offset_of(a) <=> offset_of(b);
  if (left == nullptr || right == nullptr) return (left != nullptr) <=> (right != nullptr);
  const auto order = left->terms <=> right->terms;
  return order != 0 ? order : offset_of(a) <=> offset_of(b);
}

Index operator+(const Index& a, const Index& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Term> terms(terms_of(a).begin(), terms_of(a).end());
  terms.insert(terms.end(), terms_of(b).begin(), terms_of(b).end());
  return Polynomial::normalise(std::move(terms), wrapping_add(offset_of(a), offset_of(b)));
}

Index operator*(const Index& a, const Index& b) {
  std::vector<Term> terms;
  for (const Term& right : terms_of(b)) {
    terms.push_back({right.factors, wrapping_mul(offset_of(a), right.coefficient)});
  }
  for (const Term& left : terms_of(a)) {
    terms.push_back({left.factors, wrapping_mul(left.coefficient, offset_of(b))});
    for (const Term& right : terms_of(b)) {
      Term& both = terms.emplace_back(Term{{}, wrapping_mul(left.coefficient, right.coefficient)});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(both.factors));
    }
  }
  return Polynomial::normalise(std::move(terms), wrapping_mul(offset_of(a), offset_of(b)));
}

Index operator-(const Index& a) { return a * -1; }
Index operator-(const Index& a, const Index& b) { return a + -b; }
Index operator/(const Index& a, const Index& b) { return combine(Kind::Div, a, b); }
Index operator%(const Index& a, const Index& b) { return combine(Kind::Mod, a, b); }
Index min(const Index& a, const Index& b) { return combine(Kind::Min, a, b); }
Index max(const Index& a, const Index& b) { return combine(Kind::Max, a, b); }
Index less(const Index& a, const Index& b) { return combine(Kind::Less, a, b); }
Index equal(const Index& a, const Index& b) { return combine(Kind::Equal, a, b); }
Index bitwise_and(const Index& a, const Index& b) { return combine(Kind::And, a, b); }

Index index_of(Symbol symbol) {
  return Polynomial::normalise({{{{Kind::Symbol, symbol, {}, {}}}}}, 0);
}

std::optional<Symbol> as_symbol(const Index& index) {
  const Factor* factor = as_factor(index);
  if (factor != nullptr && factor->kind == Kind::Symbol) return factor->symbol;
  return std::nullopt;
}

Index ceil_div(const Index& a, const Index& b) {
  return divide_exactly(a, b).value_or((a + b - 1) / b);
}

Index product(std::span<const Index> factors) {
  Index result = 1;
  for (const Index& factor : factors) result = result * factor;
  return result;
}

Index dot(std::span<const Index> a, std::span<const Index> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), Index());
}

bool is_multiple_or(const Index& index, std::int64_t step, const Index& other) {
  if (index == other || divide_exactly(index, step)) return true;
  const Factor* f = as_factor(index);
  return f != nullptr && (f->kind == Kind::Min || f->kind == Kind::Max) &&
         is_multiple_or(f->a, step, other) && is_multiple_or(f->b, step, other);
}

bool provably_at_most(const Index& a, const Index& b) {
  // Constants are compared directly, since their difference could wrap.
  if (a.constant() && b.constant()) return offset_of(a) <= offset_of(b);
  if (never_negative(b - a)) return true;
  if (const Factor* f = as_factor(a)) {
    if (f->kind == Kind::Max) return provably_at_most(f->a, b) && provably_at_most(f->b, b);
    if (f->kind == Kind::Min && (provably_at_most(f->a, b) || provably_at_most(f->b, b)))
      return true;
  }
  if (const Factor* f = as_factor(b)) {
    if (f->kind == Kind::Min) return provably_at_most(a, f->a) && provably_at_most(a, f->b);
    if (f->kind == Kind::Max) return provably_at_most(a, f->a) || provably_at_most(a, f->b);
  }
  return false;
}

bool any_symbol(const Index& index, const std::function<bool(Symbol)>& test) {
  for (const Term& term : terms_of(index)) {
    for (const Factor& f : term.factors) {
      if (f.kind == Kind::Symbol ? test(f.symbol) : any_symbol(f.a, test) || any_symbol(f.b, test))
        return true;
    }
  }
  return false;
}

std::set<Symbol> symbols_in(const Index& index) {
  std::set<Symbol> found;
  any_symbol(index, [&](Symbol symbol) {
    found.insert(symbol);
    return false;
  });
  return found;
}

bool is_known_at_launch(const Index& index) {
  return !any_symbol(index, [](Symbol symbol) { return symbol.kind != Symbol::Kind::Size; });
}

std::optional<Index> bound_at_launch(const Index& index) {
  if (is_known_at_launch(index)) return index;
  const Factor* factor = as_factor(index);
  if (factor == nullptr || (factor->kind != Kind::Min && factor->kind != Kind::Max))
    return std::nullopt;
  const auto a = bound_at_launch(factor->a);
  const auto b = bound_at_launch(factor->b);
  if (a && b) return combine(factor->kind, *a, *b);
  return factor->kind == Kind::Min ? (a ? a : b) : std::nullopt;
}

bool mentions(const Index& index, Symbol symbol) {
  return any_symbol(index, [&](Symbol found) { return found == symbol; });
}

Index substitute(const Index& index, Symbol symbol, const Index& value) {
  if (!mentions(index, symbol)) return index;
  Index sum = offset_of(index);
  for (const Term& term : terms_of(index)) {
    Index part = term.coefficient;
    for (const Factor& f : term.factors) {
      if (f.kind == Kind::Symbol) {
        part = part * (f.symbol == symbol ? value : index_of(f.symbol));
      } else {
        part =
            part * combine(f.kind, substitute(f.a, symbol, value), substitute(f.b, symbol, value));
      }
    }
    sum = sum + part;
  }
  return sum;
}

Index slope(const Index& index, Symbol symbol) {
  return substitute(index, symbol, 1) - substitute(index, symbol, 0);
}

std::int64_t evaluate(const Index& index, const std::function<std::int64_t(Symbol)>& value_of) {
  std::int64_t sum = offset_of(index);
  for (const Term& term : terms_of(index)) {
    std::int64_t part = term.coefficient;
    for (const Factor& f : term.factors) {
      part = wrapping_mul(part, f.kind == Kind::Symbol ? value_of(f.symbol)
                                                       : compute(f.kind, evaluate(f.a, value_of),
                                                                 evaluate(f.b, value_of)));
    }
    sum = wrapping_add(sum, part);
  }
  return sum;
}

double magnitude(const Index& index, const std::function<double(Symbol)>& magnitude_of) {
  const auto of_factor = [&](const Factor& f) {
    if (f.kind == Kind::Symbol) return magnitude_of(f.symbol);
    const double a = magnitude(f.a, magnitude_of);
    const double b = magnitude(f.b, magnitude_of);
    switch (f.kind) {
      case Kind::Less:
      case Kind::Equal: return 1.0;
      case Kind::Div: return f.b.constant() ? a / std::max(b, 1.0) : a;
      case Kind::Min: return never_negative(f) ? std::min(a, b) : std::max(a, b);
      default: return std::max(a, b);
    }
  };
  double sum = std::abs(static_cast<double>(offset_of(index)));
  for (const Term& term : terms_of(index)) {
    double part = std::abs(static_cast<double>(term.coefficient));
    for (const Factor& factor : term.factors) part *= of_factor(factor);
    sum += part;
  }
  return sum;
}

std::string to_text(Symbol symbol) { return static_cast<char>(symbol.kind) + to_text(symbol.id); }

ExplicitWrapping::ExplicitWrapping() { ++explicit_wrappings; }
ExplicitWrapping::~ExplicitWrapping() { --explicit_wrappings; }

std::string to_text(const Index& index, const std::function<std::string(Symbol)>& name) {
  const bool wraps = explicit_wrappings > 0 && may_overflow(index);
  std::string result;
  const auto append = [&](std::int64_t coefficient, std::span<const Factor> factors) {
    // The lowest integer has no negation, and no literal.
    const bool lowest = coefficient == std::numeric_limits<std::int64_t>::min();
    const bool minus = coefficient < 0 && !lowest;
    if (!result.empty()) result += minus ? " - " : " + ";
    if (result.empty() && minus) result += '-';
    std::vector<std::string> parts;
    if (lowest || std::abs(coefficient) != 1 || factors.empty()) {
      parts.push_back(lowest ? "kLowest<i64>" : to_text(std::abs(coefficient)));
    }
    for (const Factor& factor : factors)
      parts.push_back(text(wraps ? "u64({})" : "{}", factor_text(factor, name)));
    result += join(parts, " * ");
  };
  // Positive parts first, so that it reads "n0 - a1".
  for (const bool positive : {true, false}) {
    for (const Term& term : terms_of(index)) {
      if ((term.coefficient > 0) == positive) append(term.coefficient, term.factors);
    }
    if (offset_of(index) != 0 && (offset_of(index) > 0) == positive) append(offset_of(index), {});
  }
  if (wraps) return text("i64({})", result);
  return result.empty() ? "0" : result;
}

}  // namespace tilewright
