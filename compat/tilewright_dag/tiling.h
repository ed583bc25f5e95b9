// Host-side tiling for graphs. The templates here only measure a graph's Footprint, and the library
// does the rest.
#pragma once

#include "tilewright_dag/graph.h"
#include "tilewright_dag/tiling_data.h"
#include "util/math_util.h"
#include "util/platform_util.h"

namespace tilewright::dag {

/// The local memory that a graph takes.
struct Footprint {
  int64_t buffers;
  int64_t widest;  ///< The bytes of the widest element type.
  int64_t narrowest;
  int64_t fixed_bytes;
};

template <class Dag, bool broadcasts>
constexpr Footprint footprint_of(int64_t extra_bytes, int64_t extra_buffers) {
  constexpr auto& kLayout = Dag::template kLayout<broadcasts>;
  return {kLayout.buffers() + extra_buffers, Dag::MaxDtypeBytes, Dag::MinDtypeBytes,
          kScalarBytes + extra_bytes +
              kLayout.largest([](const Step& step) { return step.temporary_bytes; })};
}

ge::graphStatus tile_elementwise(gert::TilingContext& context, const Footprint& footprint,
                                 bool checks_shapes, Ops::Base::EleBaseTilingData& data);
ge::graphStatus tile_broadcast(gert::TilingContext& context, const Footprint& footprint,
                               BroadcastPlan& plan);

/// Packs scalars into the tiling data. SetScalar may be called before or after DoTiling.
class Scalars {
 public:
  template <class T>
  ge::graphStatus SetScalar(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return place_ == nullptr ? ge::GRAPH_SUCCESS : keep_in(place_, room_);
  }

 protected:
  ge::graphStatus keep_in(char* place, size_t room);

 private:
  std::string bytes_;
  char* place_ = nullptr;
  size_t room_ = 0;
};

}  // namespace tilewright::dag

namespace Ops::Base {

// Operators fill this in from TilingParse. Our tiling ignores it, and queries the platform itself.
struct ElewiseCompileInfo {
  bool isAscendC = true;
  uint64_t coreNum = 0;
  uint64_t ubSize = 0;
};
struct BroadcastCompileInfo : ElewiseCompileInfo {};

class ElewiseBaseTiling : public tw_dag::Scalars {
 public:
  explicit ElewiseBaseTiling(gert::TilingContext* context) : context_(context) {}

  template <class Dag, bool checksShapes = true>
  ge::graphStatus DoTiling(EleBaseTilingData& data, int64_t extraBytes = 0,
                           int64_t extraBuffers = 0) {
    const auto status = tw_dag::tile_elementwise(
        *context_, tw_dag::footprint_of<Dag, false>(extraBytes, extraBuffers), checksShapes, data);
    whole_ = data;
    return status;
  }
  template <class Dag, bool checksShapes = true>
  ge::graphStatus DoTiling(EleBaseTilingData16B& data, int64_t extraBytes = 0,
                           int64_t extraBuffers = 0) {
    const auto status = DoTiling<Dag, checksShapes>(whole_, extraBytes, extraBuffers);
    data = {whole_.dim0, whole_.coreNum, whole_.ubFormer};
    return status;
  }
  template <class Dag, bool checksShapes = true>
  ge::graphStatus DoTiling24B(int64_t extraBytes = 0, int64_t extraBuffers = 0) {
    return tile_in_place<EleBaseTilingData24B, Dag, checksShapes>(extraBytes, extraBuffers);
  }
  template <class Dag, bool checksShapes = true>
  ge::graphStatus DoTiling32B(int64_t extraBytes = 0, int64_t extraBuffers = 0) {
    return tile_in_place<EleBaseTilingData32B, Dag, checksShapes>(extraBytes, extraBuffers);
  }
  int64_t GetBlockDim() const { return whole_.blockNum; }

 private:
  template <class Data, class Dag, bool checks_shapes>
  ge::graphStatus tile_in_place(int64_t extra_bytes, int64_t extra_buffers) {
    Data& data = *context_->GetTilingData<Data>();
    if (const auto status = DoTiling<Dag, checks_shapes>(data, extra_bytes, extra_buffers))
      return status;
    return keep_in(data.scalarData, sizeof data.scalarData);
  }

  gert::TilingContext* context_;
  EleBaseTilingData whole_{};
};

template <class Dag>
class BroadcastBaseTiling : public tw_dag::Scalars {
 public:
  explicit BroadcastBaseTiling(gert::TilingContext* context, uint32_t /*kernelType*/ = 0)
      : context_(context) {}

  ge::graphStatus DoTiling(int64_t extraBytes = 0, int64_t extraBuffers = 0,
                           bool /*prefersCores*/ = false) {
    auto& plan = *context_->GetTilingData<tw_dag::BroadcastPlan>();
    if (const auto status = tw_dag::tile_broadcast(
            *context_, tw_dag::footprint_of<Dag, true>(extraBytes, extraBuffers), plan))
      return status;
    return keep_in(plan.scalars, sizeof plan.scalars);
  }
  /// Every mode runs the same scheduler here, so this returns 1, which all the key declarations
  /// include.
  uint64_t GetSchMode() const { return 1; }

 private:
  gert::TilingContext* context_;
};

}  // namespace Ops::Base
