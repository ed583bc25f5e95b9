#include "targets/common/explain.h"

#include "base/check.h"
#include "targets/cpu/schedule.h"

namespace tilewright::cpu {
namespace {

class TilingExplainer : public Explainer {
 public:
  TilingExplainer(const Plan& plan, std::span<const Schedule> schedules,
                  std::span<const std::int64_t> sizes)
      : Explainer(plan, sizes), schedules_(schedules) {}

 private:
  void describe_tiling(int index) override {
    const Schedule& schedule = schedules_[index];
    const Nest& nest = schedule.nest;
    describe_space(nest, schedule.folded_row == 0
                             ? ""
                             : text(", from rows of {} laid end to end", schedule.folded_row));
    std::vector<std::int64_t> tiles;
    for (size_t i = 0; i < nest.outer.size(); ++i)
      tiles.push_back(value_of(min(schedule.tiles[i], nest.outer[i].extent)));
    static constexpr std::string_view kDirections[] = {"", " along each row", " across rows",
                                                       " across rows, which advance together"};
    out_.line("tiled:  {} of {} {}, with {} lanes{}", count_of(value_of(schedule.tasks()), "task"),
              join(tiles, " x "), nest.reduced ? "rows" : "elements", schedule.lanes,
              kDirections[static_cast<int>(schedule.traversal)]);
    for (const auto& [id, keeping] : schedule.kept) {
      out_.line("keeps:  {} between sweeps, in {}", operation_name(nest.exprs[id]),
                keeping.output ? plan_.buffers.at(nest.outputs[*keeping.output].buffer).name
                               : "a scratch row");
    }
  }

  std::span<const Schedule> schedules_;
};

}  // namespace

std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    const tiling::Platform& platform, std::span<const std::int64_t> sizes) {
  return TilingExplainer(plan, schedules, sizes).run(text("the CPU ({})", platform.name));
}

}  // namespace tilewright::cpu
