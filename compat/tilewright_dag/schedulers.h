// The schedulers, which run one core's share of a graph's tiles.
#pragma once

#include "tilewright_dag/graph.h"
#include "tilewright_dag/tiling_data.h"
#include "util/math_util.h"

#ifdef __CCE_AICORE__
#include "tilewright_dag/evaluator.h"

namespace tilewright::dag {

class BroadcastTile : public Stretch {
 public:
  BroadcastTile(const BroadcastPlan& plan, int64_t number) : Stretch{}, plan_(plan) {
    for (int axis = plan.rank - 1; axis >= 0; --axis) {
      const int64_t size = plan.shape[axis];
      const int64_t step = axis > plan.split_axis ? size : axis == plan.split_axis ? plan.chunk : 1;
      const int64_t steps = (size + step - 1) / step;
      origin_[axis] = number % steps * step;
      extents_[axis] = std::min(step, size - origin_[axis]);
      number /= steps;
    }
    static_cast<Stretch&>(*this) = part_without(0);
  }

  Stretch part_of(int input) const { return part_without(plan_.stretched_axes[input]); }

  template <class T>
  void spread(const LocalTensor<T>& to, const LocalTensor<T>& from, int input) const {
    if (part_of(input).count == count) return copy_tile(to, from, count);
    // The instruction handles elements of up to 4 bytes, so a wider element becomes an extra axis
    // of 4-byte pieces.
    using Piece = std::conditional_t<(sizeof(T) > 4), uint32_t, T>;
    uint32_t shape[BroadcastPlan::kMaxRank + 1];
    uint32_t from_shape[BroadcastPlan::kMaxRank + 1];
    for (int axis = 0; axis < plan_.rank; ++axis) {
      shape[axis] = extents_[axis];
      from_shape[axis] = (plan_.stretched_axes[input] >> axis & 1) != 0 ? 1 : extents_[axis];
    }
    shape[plan_.rank] = from_shape[plan_.rank] = sizeof(T) / sizeof(Piece);
    npu::broadcast({"CopyInBrc", npu::here()}, compat::tensor(to.template ReinterpretCast<Piece>()),
                   compat::tensor(from.template ReinterpretCast<Piece>()), shape, from_shape,
                   plan_.rank + (sizeof(T) > 4 ? 1 : 0), -1, {});
    AscendC::PipeBarrier<PIPE_V>();
  }

 private:
  Stretch part_without(unsigned axes) const {
    Stretch part{0, 1};
    for (int axis = 0; axis < plan_.rank; ++axis) {
      if ((axes >> axis & 1U) != 0) continue;
      part.first = part.first * plan_.shape[axis] + origin_[axis];
      part.count *= extents_[axis];
    }
    return part;
  }

  const BroadcastPlan& plan_;
  int64_t origin_[BroadcastPlan::kMaxRank];
  int extents_[BroadcastPlan::kMaxRank];
};

}  // namespace tilewright::dag

namespace Ops::Base {

template <uint64_t schMode, class Dag>
class ElementwiseSch {
 public:
  ElementwiseSch(const EleBaseTilingData* tiling, TPipe* /*pipe*/)
      : elements_(tiling->dim0), block_(tiling->blockFormer), tile_(tiling->ubFormer) {}
  explicit ElementwiseSch(const EleBaseTilingData16B* tiling, TPipe* /*pipe*/ = nullptr)
      : elements_(tiling->dim0),
        block_(tw_dag::block_length(tiling->dim0, tiling->coreNum)),
        tile_(tiling->ubFormer) {}

  template <class T, int number>
  void SetVar(T value) {
    evaluator_.template set_variable<T, number>(value);
  }
  template <class... Addresses>
  void Init(Addresses... addresses) {
    evaluator_.bind(addresses...);
  }

  void Process() {
    if (!std::exchange(has_started_, true)) evaluator_.start(tile_);
    const int64_t last = std::min(elements_, (GetBlockIdx() + 1) * block_);
    for (int64_t first = GetBlockIdx() * block_; first < last; first += tile_) {
      evaluator_.run(tw_dag::FlatTile{{first, static_cast<int>(std::min(tile_, last - first))}});
    }
  }

 protected:
  tw_dag::Evaluator<Dag, false> evaluator_;

 private:
  int64_t elements_;
  int64_t block_;
  int64_t tile_;
  bool has_started_ = false;
};

template <uint64_t schMode, class Dag>
using ElementwiseSch16B = ElementwiseSch<schMode, Dag>;

template <class Data, uint64_t schMode, class Dag>
class ElementwiseSchWithScalar : public ElementwiseSch<schMode, Dag> {
 public:
  explicit ElementwiseSchWithScalar(const Data* tiling) : ElementwiseSch<schMode, Dag>(tiling) {
    this->evaluator_.set_variables(tiling->scalarData);
  }
};

template <uint64_t schMode, class Dag>
class BroadcastSch {
 public:
  explicit BroadcastSch(GM_ADDR tiling, TW_SITE)
      : plan_(tw_::tiling_data<tw_dag::BroadcastPlan>(tiling, site)) {}

  template <class... Addresses>
  void Process(Addresses... addresses) {
    const TPipe pipe;
    tw_dag::Evaluator<Dag, true> evaluator;
    evaluator.bind(addresses...);
    evaluator.set_variables(plan_.scalars);
    evaluator.start(plan_.buffer_length);
    for (int64_t tile = GetBlockIdx(); tile < plan_.tiles; tile += GetBlockNum()) {
      evaluator.run(tw_dag::BroadcastTile(plan_, tile));
    }
  }

 private:
  tw_dag::BroadcastPlan plan_;
};

}  // namespace Ops::Base
#endif
