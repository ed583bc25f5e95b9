#include "targets/common/explain.h"

#include "base/check.h"
#include "targets/cuda/schedule.h"

namespace tilewright::cuda {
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
    describe_space(nest);
    std::string sharing = schedule.strip == 0 ? "" : ", in strips";
    if (!nest.products.empty())
      sharing = text(", in tiles of {} x {}", schedule.task_extent(count(nest.outer) - 2),
                     schedule.task_extent(count(nest.outer) - 1));
    if (nest.reduced) {
      sharing = text(" {}, and {} to a row",
                     schedule.kind == Schedule::Kind::Rows ? "along each row" : "across rows",
                     count_of(value_of(schedule.group()), "thread"));
    }
    out_.line("tiled:  {}, with {} in a thread{}", count_of(value_of(schedule.blocks()), "block"),
              count_of(schedule.lanes, "lane"), sharing);
    if (count_sweeps(nest) > 1 && value_of(schedule.holds_rows()) != 0)
      out_.line("keeps:  each row between sweeps, in registers");
  }

  std::span<const Schedule> schedules_;
};

}  // namespace

std::string explain(const Plan& plan, std::span<const Schedule> schedules,
                    std::span<const std::int64_t> sizes) {
  return TilingExplainer(plan, schedules, sizes).run("an NVIDIA GPU");
}

}  // namespace tilewright::cuda
