// The vendor's DAG templates, in which an element-wise computation is a graph of C++ types. This
// file orders the graph and assigns its buffers, all at compile time.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>

#include "tilewright_dag/nodes.h"

namespace Ops::Base {

template <class... Types>
struct Elems {
  static constexpr size_t Size = sizeof...(Types);
  template <size_t index>
  using At = std::tuple_element_t<index, std::tuple<Types...>>;
};

enum class MemLevel { LEVEL_0, LEVEL_1, LEVEL_2 };
template <MemLevel = MemLevel::LEVEL_0, bool reusesInputs = false>
struct MemOptCfg {};

}  // namespace Ops::Base

namespace tilewright::dag {

using Ops::Base::Elems;

enum class Kind : std::uint8_t { Input, Output, Variable, Constant, Bound };

/// Anything that can be an argument of Bind.
template <Kind kind, class T, int number, bool is_scalar, class... Operands>
struct Vertex {
  using Type = T;
  using Arguments = Elems<Operands...>;
  static constexpr Kind kKind = kind;
  static constexpr int kNumber = number;
  static constexpr bool kIsScalar = is_scalar;
  static constexpr Role kRole = Role::Compute;
  static constexpr int kTemporaryBuffers = 0;
  static constexpr int kTemporaryBytes = 0;
};

/// A constant, given by its bits, since not every compiler accepts a float as a template argument.
template <class T, std::uint64_t bits>
struct Constant : Vertex<Kind::Constant, T, 0, true> {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;
  static constexpr T value = static_cast<T>(__builtin_bit_cast(Wide, bits));
};
template <class T, class Given>
constexpr std::uint64_t constant_bits(Given value) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;
  return __builtin_bit_cast(std::uint64_t, static_cast<Wide>(value));
}

template <class Wanted, class... Types>
constexpr int index_in(Elems<Types...> /*list*/) {
  int index = 0;
  static_cast<void>(((std::is_same_v<Wanted, Types> || (++index, false)) || ...));
  return index;
}

/// A topological sort: appends to the list `Done` the vertices of `Next` that it lacks, each after
/// its arguments.
template <class Done, class Next>
struct InOrder {
  using Type = Done;
};
template <class Done, class Last>
struct Appended;
template <class... Done, class Last>
struct Appended<Elems<Done...>, Last> {
  using Type =
      std::conditional_t<(std::is_same_v<Last, Done> || ...), Elems<Done...>, Elems<Done..., Last>>;
};
template <class Done, class First, class... Rest>
struct InOrder<Done, Elems<First, Rest...>> {
  using Needed =
      std::conditional_t<index_in<First>(Done{}) == Done::Size, typename First::Arguments, Elems<>>;
  using WithFirst = typename Appended<typename InOrder<Done, Needed>::Type, First>::Type;
  using Type = typename InOrder<WithFirst, Elems<Rest...>>::Type;
};

/// The facts of a vertex as plain values, so that a constexpr function can loop over the graph.
struct Step {
  enum class Area : std::uint8_t { None, Loaded, Temporary, Stored };

  Kind kind;
  Role role;
  bool is_scalar;
  int number;
  int bytes;
  int temporary_buffers;
  int temporary_bytes;
  int arity;
  std::array<int, 12> arguments;

  int value = 0;  ///< The step whose buffer holds this one's value.
  Area area = Area::None;
  int slot = 0;
  int arrival = 0;  ///< For a load, the slot of the input buffer that it is copied into.

  constexpr bool is_tensor() const { return kind == Kind::Bound && !is_scalar; }
  constexpr bool is(Role wanted) const { return is_tensor() && role == wanted; }
};

template <class V, class All, class... Arguments>
constexpr Step step_for(Elems<Arguments...> /*arguments*/) {
  return {V::kKind,
          V::kRole,
          V::kIsScalar,
          V::kNumber,
          sizeof(typename V::Type),
          V::kTemporaryBuffers,
          V::kTemporaryBytes,
          sizeof...(Arguments),
          {index_in<Arguments>(All{})...}};
}

template <size_t kSteps>
struct Layout {
  /// Assigns each step a slot. With `broadcasts`, each load also gets a temporary slot to be
  /// broadcast into.
  constexpr Layout(const std::array<Step, kSteps>& given, bool broadcasts) : steps(given) {
    std::array<int, kSteps> last_use{};
    for (int i = 0; i < int{kSteps}; ++i) {
      Step& step = steps[i];
      step.value = step.is(Role::Pass) ? steps[step.arguments[0]].value : i;
      for (int k = 0; k < step.arity; ++k) last_use[steps[step.arguments[k]].value] = i;
      if (step.is(Role::Load)) step.arrival = loads++;
      if (step.is(Role::Store)) place_store(step);
    }
    std::array<int, kSteps> busy_until{};
    for (int i = 0; i < int{kSteps}; ++i) {
      Step& step = steps[i];
      if (!step.is_tensor() || step.value != i || step.area != Step::Area::None) continue;
      if (step.is(Role::Load) && !broadcasts) {
        step.area = Step::Area::Loaded;
        step.slot = step.arrival;
        continue;
      }
      step.area = Step::Area::Temporary;
      while (step.slot < temporaries && busy_until[step.slot] >= i) ++step.slot;
      temporaries = std::max(temporaries, step.slot + 1);
      busy_until[step.slot] = last_use[i];
    }
  }

  /// Where possible, a value is computed directly in the buffer that it is stored from, which saves
  /// a copy.
  constexpr void place_store(Step& store) {
    store.area = Step::Area::Stored;
    store.slot = stores++;
    Step& source = steps[steps[store.arguments[1]].value];
    if (!source.is_tensor() || source.is(Role::Load) || source.area != Step::Area::None) return;
    source.area = store.area;
    source.slot = store.slot;
  }

  template <class Measure>
  constexpr int largest(Measure measure) const {
    int most = INT32_MIN;
    for (const Step& step : steps) most = std::max<int>(most, measure(step));
    return most;
  }
  constexpr int count(Kind kind) const {
    return largest([=](const Step& step) { return step.kind == kind ? step.number + 1 : 0; });
  }
  /// Loads and stores are double-buffered.
  constexpr int buffers() const {
    return 2 * (loads + stores) + temporaries +
           largest([](const Step& step) { return step.temporary_buffers; });
  }

  std::array<Step, kSteps> steps;
  int loads = 0;
  int stores = 0;
  int temporaries = 0;
};

template <class... Vertices>
constexpr auto lay_out(Elems<Vertices...> /*all*/, bool broadcasts) {
  return Layout<sizeof...(Vertices)>(
      {step_for<Vertices, Elems<Vertices...>>(typename Vertices::Arguments{})...}, broadcasts);
}

}  // namespace tilewright::dag

#define MAKE_CONST(T, ...) \
  ::tilewright::dag::Constant<T, ::tilewright::dag::constant_bits<T>(__VA_ARGS__)>

namespace Ops::Base {

namespace tw_dag = ::tilewright::dag;

namespace Placeholder {

template <bool isScalar>
using ScalarAttr = std::bool_constant<isScalar>;

template <class T, int number>
struct Var : tw_dag::Vertex<tw_dag::Kind::Variable, T, number, true> {};

#define TW_TENSORS(number)                                                            \
  template <class T, class Attr = ScalarAttr<false>>                                  \
  struct In##number : tw_dag::Vertex<tw_dag::Kind::Input, T, number, Attr::value> {}; \
  template <class T>                                                                  \
  struct Out##number : tw_dag::Vertex<tw_dag::Kind::Output, T, number, false> {};
TW_TENSORS(0)
TW_TENSORS(1)
TW_TENSORS(2)
TW_TENSORS(3)
TW_TENSORS(4)
TW_TENSORS(5)
TW_TENSORS(6)
TW_TENSORS(7)
TW_TENSORS(8)
TW_TENSORS(9)
TW_TENSORS(10)
TW_TENSORS(11)
#undef TW_TENSORS

}  // namespace Placeholder

template <class Fn, class... Args>
struct Bind : tw_dag::Vertex<tw_dag::Kind::Bound, typename Fn::Result, 0,
                             Fn::kRole != tw_dag::Role::Fill && (Args::kIsScalar && ...), Args...> {
  using Function = Fn;
  static constexpr tw_dag::Role kRole = Fn::kRole;
  static constexpr int kTemporaryBuffers = Fn::kTemporaryBuffers;
  static constexpr int kTemporaryBytes = Fn::kTemporaryBytes;
};

template <class Outputs, class Order = void, class Config = MemOptCfg<>>
struct DAGSch {
  using Vertices =
      typename tw_dag::InOrder<typename tw_dag::InOrder<Elems<>, Order>::Type, Outputs>::Type;
  template <bool broadcasts>
  static constexpr auto kLayout = tw_dag::lay_out(Vertices{}, broadcasts);

  static constexpr uint32_t InputSize = kLayout<false>.count(tw_dag::Kind::Input);
  static constexpr uint32_t OutputSize = kLayout<false>.count(tw_dag::Kind::Output);
  static constexpr uint32_t VarSize = kLayout<false>.count(tw_dag::Kind::Variable);
  static constexpr uint32_t BufferNum = kLayout<false>.buffers();
  static constexpr uint32_t MaxDtypeBytes = kLayout<false>.largest(
      [](const tw_dag::Step& step) { return step.is_tensor() ? step.bytes : 0; });
  static constexpr uint32_t MinDtypeBytes = -kLayout<false>.largest(
      [](const tw_dag::Step& step) { return step.is_tensor() ? -step.bytes : INT32_MIN; });
};

}  // namespace Ops::Base
