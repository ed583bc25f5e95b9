// Evaluates a graph on one core, a tile at a time.
#pragma once

#include "tilewright_dag/graph.h"
#include "tilewright_dag/tiling_data.h"

namespace tilewright::dag {

using AscendC::GlobalTensor;
using AscendC::LocalTensor;

/// Contiguous elements of a tensor in global memory.
struct Stretch {
  int64_t first;
  int count;
};

/// A tile of a scheduler that broadcasts nothing.
struct FlatTile : Stretch {
  Stretch part_of(int /*input*/) const { return *this; }
};

/// `Tile` is a Stretch of the outputs, with a method `part_of(input)` that gives the matching
/// Stretch of an input. With `broadcasts`, it also has `spread`, which broadcasts an input's part
/// to the whole tile.
template <class Dag, bool broadcasts, class Vertices = typename Dag::Vertices>
class Evaluator;

template <class Dag, bool broadcasts, class... Vertices>
class Evaluator<Dag, broadcasts, Elems<Vertices...>> {
 public:
  template <class... Addresses>
  void bind(Addresses... addresses) {
    static_assert(sizeof...(Addresses) == Dag::InputSize + Dag::OutputSize,
                  "give an address for each input of the graph, and then for each output");
    addresses_ = {const_cast<GM_ADDR>(addresses)...};
  }

  template <class T, int number>
  void set_variable(T value) {
    static_assert(0 <= number && number < Dag::VarSize, "the graph has no Var of this number");
    (assign<Vertices, number>(value), ...);
  }
  /// Sets all the Var placeholders from their values, packed in order with no padding.
  void set_variables(const char* bytes) {
    for (int number = 0; number < int{Dag::VarSize}; ++number) {
      size_t size = 0;
      ((Vertices::kKind == Kind::Variable && Vertices::kNumber == number
            ? std::memcpy(&scalar<Vertices>(), bytes, size = sizeof(typename Vertices::Type))
            : nullptr),
       ...);
      bytes += size;
    }
  }

  /// Allocates the buffers for tiles of `length` elements, and computes the graph's scalar nodes.
  void start(int64_t length) {
    slot_bytes_ = length * Dag::MaxDtypeBytes;
    using AscendC::TPipe;
    if (kLayout.loads > 0) TPipe::InitBuffer(loads_, 2, kLayout.loads * slot_bytes_);
    TPipe::InitBuffer(stores_, 2, kLayout.stores * slot_bytes_);
    TPipe::InitBuffer(scratch_, kLayout.temporaries * slot_bytes_ + kScalarBytes);
    areas_[int(Area::Temporary)] = scratch_.Get<uint8_t>()[kScalarBytes];
    (compute_scalar<Vertices>(typename Vertices::Arguments{}), ...);
  }

  template <class Tile>
  void run(const Tile& tile) {
    auto& loaded = areas_[int(Area::Loaded)];
    auto& stored = areas_[int(Area::Stored)];
    if (kLayout.loads > 0) {
      loads_.AllocTensor(loaded);
      (load<Vertices>(tile), ...);
      loads_.EnQue(loaded);
      loads_.DeQue(loaded);
    }
    stores_.AllocTensor(stored);
    (compute<Vertices>(tile, typename Vertices::Arguments{}), ...);
    if (kLayout.loads > 0) loads_.FreeTensor(loaded);
    stores_.EnQue(stored);
    stores_.DeQue(stored);
    (store<Vertices>(tile), ...);
    stores_.FreeTensor(stored);
  }

 private:
  using Area = Step::Area;
  static constexpr auto& kLayout = Dag::template kLayout<broadcasts>;
  template <class V>
  static constexpr int kIndex = index_in<V>(Elems<Vertices...>{});
  template <class V>
  static constexpr Step kStep = kLayout.steps[kIndex<V>];
  template <class V>
  static constexpr int kTensorNumber = kLayout.steps[kStep<V>.arguments[0]].number;

  template <class V>
  typename V::Type& scalar() {
    return std::get<kIndex<V>>(scalars_);
  }
  template <class T>
  LocalTensor<T> buffer(Area area, int slot) const {
    LocalTensor<T> tensor(areas_[int(area)][slot * slot_bytes_].tw_view);
    tensor.SetBufferLen(slot_bytes_);
    return tensor;
  }
  template <class V>
  auto value() {
    if constexpr (V::kIsScalar) {
      return scalar<V>();
    } else {
      static_assert(V::kKind == Kind::Bound, "an input reaches a node through CopyIn or CopyInBrc");
      const Step& holder = kLayout.steps[kStep<V>.value];
      return buffer<typename V::Type>(holder.area, holder.slot);
    }
  }
  template <class T>
  GlobalTensor<T> global(int number) const {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<T*>(addresses_[number]));
    return tensor;
  }

  template <class V, int number, class T>
  void assign(T given) {
    if constexpr (V::kKind == Kind::Variable && V::kNumber == number)
      scalar<V>() = static_cast<typename V::Type>(given);
  }

  /// Runs a node by constructing it. The values are copied into parameters, because the
  /// constructors take lvalue references.
  template <class Function, class... Values>
  static void apply(int count, Values... values) {
    Function(values..., count);
    AscendC::PipeBarrier<PIPE_V>();
  }

  template <class V, class... Arguments>
  void compute_scalar(Elems<Arguments...> /*arguments*/) {
    using T = typename V::Type;
    if constexpr (V::kKind == Kind::Constant) {
      scalar<V>() = V::value;
    } else if constexpr (V::kKind == Kind::Input && V::kIsScalar) {
      scalar<V>() = global<T>(V::kNumber).GetValue(0);
    } else if constexpr (V::kKind == Kind::Bound && V::kIsScalar) {
      using Function = typename V::Function;
      if constexpr (V::kRole == Role::Load || V::kRole == Role::Pass) {
        scalar<V>() = (scalar<Arguments>(), ...);
      } else if constexpr (std::is_constructible_v<Function, T&, typename Arguments::Type&...,
                                                   int>) {
        Function(scalar<V>(), scalar<Arguments>()..., 1);
      } else {
        // The node has no scalar form, so run it on tensors of one element.
        int used = 0;
        const LocalTensor<T> result = lifted(T{}, used++);
        std::tuple operands{lifted(scalar<Arguments>(), used++)...};
        order<AscendC::HardEvent::S_V>();
        std::apply([&](auto... tensors) { apply<Function>(1, result, tensors...); }, operands);
        order<AscendC::HardEvent::V_S>();
        scalar<V>() = result.GetValue(0);
      }
    }
  }
  template <class T>
  LocalTensor<T> lifted(T number, int place) {
    const auto tensor =
        scratch_.GetWithOffset<T>(npu::kRepeatBytes / sizeof(T), place * npu::kRepeatBytes);
    tensor.SetValue(0, number);
    return tensor;
  }
  template <AscendC::HardEvent event>
  static void order() {
    const auto id = AscendC::TPipe::FetchEventID(event);
    AscendC::SetFlag<event>(id);
    AscendC::WaitFlag<event>(id);
  }

  template <class V, class Tile>
  void load(const Tile& tile) {
    if constexpr (kStep<V>.is(Role::Load)) {
      constexpr int64_t kBytes = sizeof(typename V::Type);
      const Stretch part = tile.part_of(kTensorNumber<V>);
      AscendC::DataCopyPad(buffer<uint8_t>(Area::Loaded, kStep<V>.arrival),
                           global<uint8_t>(kTensorNumber<V>) [part.first * kBytes],
                           { 1, part.count *kBytes, 0, 0, 0 }, {});
    }
  }

  template <class V, class Tile, class... Arguments>
  void compute(const Tile& tile, Elems<Arguments...> /*arguments*/) {
    using T = typename V::Type;
    if constexpr (kStep<V>.is(Role::Load)) {
      if constexpr (broadcasts)
        tile.spread(value<V>(), buffer<T>(Area::Loaded, kStep<V>.arrival), kTensorNumber<V>);
    } else if constexpr (kStep<V>.is(Role::Store)) {
      using Source = typename Elems<Arguments...>::template At<1>;
      if constexpr (Source::kIsScalar) {
        AscendC::Duplicate(value<V>(), value<Source>(), tile.count);
      } else if (const LocalTensor<T> from(value<Source>().tw_view);
                 from.tw_view.address != value<V>().tw_view.address) {
        copy_tile(value<V>(), from, tile.count);
      }
    } else if constexpr (kStep<V>.is_tensor() && V::kRole != Role::Pass) {
      apply<typename V::Function>(tile.count, value<V>(), value<Arguments>()...);
    }
  }

  template <class V>
  void store(const Stretch& tile) {
    if constexpr (kStep<V>.is(Role::Store)) {
      constexpr int64_t kBytes = sizeof(typename V::Type);
      AscendC::DataCopyPad(global<uint8_t>(Dag::InputSize + kTensorNumber<V>) [tile.first * kBytes],
                           buffer<uint8_t>(Area::Stored, kStep<V>.slot),
                           { 1, tile.count *kBytes, 0, 0, 0 });
    }
  }

  std::array<GM_ADDR, Dag::InputSize + Dag::OutputSize> addresses_{};
  std::tuple<typename Vertices::Type...> scalars_{};
  // All of a tile's loads share one queue, and so do its stores, since a core has only a few
  // events.
  AscendC::TQue<AscendC::TPosition::VECIN, 1> loads_;
  AscendC::TQue<AscendC::TPosition::VECOUT, 1> stores_;
  AscendC::TBuf<> scratch_;
  std::array<LocalTensor<uint8_t>, 4> areas_;
  uint32_t slot_bytes_ = 0;
};

}  // namespace tilewright::dag
