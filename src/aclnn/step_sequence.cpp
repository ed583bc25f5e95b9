#include "aclnn/step_sequence.h"

#include "aclnn/spelling.h"
#include "aclnn/views.h"
#include "base/check.h"
#include "base/integers.h"
#include "chip/harness.h"
#include "chip/machine/memory.h"
#include "tilewright/npu/harness.h"

namespace tilewright::ops {
namespace {

/// Slices of the workspace are aligned as the device's allocator aligns. That also leaves the slack
/// after each tensor that some kernels rely on.
constexpr std::int64_t kSliceAlignment = npu::kAllocatorRounding;

void check_memory(const View& view) {
  const std::int64_t bytes = bytes_reached(view);
  if (view.storage->kind != Storage::Kind::Callers || bytes == 0) return;
  if (view.storage->data == nullptr)
    throw Failure(ACLNN_ERR_PARAM_NULLPTR, "a tensor of the shape {} has no memory", view.shape);
  if (!npu::fits_allocation(view.storage->data, bytes)) {
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "a tensor of {}{} takes {} bytes, which run past the end of its allocation",
                  view.dtype, view.shape, bytes);
  }
}

void launch(const KernelStep& step) {
  Invocation invocation = step.invocation;
  for (size_t i = 0; i < step.views.size(); ++i) {
    for (size_t k = 0; k < step.views[i].size(); ++k)
      invocation.tensors[i][k].tw_data = address_of(step.views[i][k]);
  }
  npu::publish(step.launched->launch(invocation, step.tiling, address_of(step.workspace),
                                     npu::host_options()));
  for (const auto& [parameter, tensor] : step.resized) {
    tensor->SetViewShape(invocation.tensors[parameter][0].GetStorageShape());
    tensor->SetStorageShape(tensor->GetViewShape());
    tensor->SetOriginalShape(tensor->GetViewShape());
  }
}

}  // namespace

void StepSequence::add(BuiltInStep step) {
  check_step(step);
  if (step.output.shape.GetShapeSize() == 0) return;
  if (stages_.empty() || std::holds_alternative<KernelStep>(stages_.back()))
    stages_.emplace_back(std::vector<BuiltInStep>());
  std::get<std::vector<BuiltInStep>>(stages_.back()).push_back(std::move(step));
  is_scheduled_ = false;
}

void StepSequence::add(KernelStep step) {
  stages_.emplace_back(std::move(step));
  is_scheduled_ = false;
}

template <class See>
void StepSequence::for_each_access(const See& see) const {
  for (int stage = 0; stage < count(stages_); ++stage) {
    std::visit(Overloaded{[&](const KernelStep& step) {
                            for (int i = 0; i < count(step.views); ++i) {
                              for (const View& view : step.views[i])
                                see(stage, view, step.launched->definition().is_output(i));
                            }
                            see(stage, step.workspace, true);
                          },
                          [&](const std::vector<BuiltInStep>& steps) {
                            for (const BuiltInStep& step : steps) {
                              for (const View& input : step.inputs) see(stage, input, false);
                              see(stage, step.output, true);
                            }
                          }},
               stages_[stage]);
  }
}

void StepSequence::schedule() {
  if (is_scheduled_) return;
  slices_.clear();
  std::set<const Storage*> transient;
  std::map<const Storage*, op::DataType> dtypes;
  for_each_access([&](int stage, const View& view, bool is_written) {
    Storage* const storage = view.storage.get();
    if (storage->kind != Storage::Kind::Workspace) return;
    auto slice = std::ranges::find(slices_, storage, &Slice::storage);
    if (slice == slices_.end()) {
      slice = slices_.insert(slice, {storage, bytes_reached(view), stage, stage});
      dtypes[storage] = view.dtype;
      if (is_written && !std::holds_alternative<KernelStep>(stages_[stage]))
        transient.insert(storage);
    }
    const bool is_whole = view.offset == 0 && view.is_dense() && view.dtype == dtypes[storage] &&
                          bytes_reached(view) == slice->bytes;
    if (!is_whole || stage != slice->first_stage) transient.erase(storage);
    slice->bytes = std::max(slice->bytes, bytes_reached(view));
    slice->last_stage = stage;
  });
  std::erase_if(slices_, [&](const Slice& slice) { return transient.contains(slice.storage); });
  place_slices();

  fused_.clear();
  for (int stage = 0; stage < count(stages_); ++stage) {
    if (const auto* const steps = std::get_if<std::vector<BuiltInStep>>(&stages_[stage]))
      fused_.try_emplace(stage, *steps, transient);
  }
  is_scheduled_ = true;
}

/// Places the slices in the workspace, largest first, each at the lowest offset that is free for
/// its whole lifetime.
void StepSequence::place_slices() {
  std::ranges::stable_sort(slices_, std::greater(), &Slice::bytes);
  workspace_bytes_ = 0;
  for (auto slice = slices_.begin(); slice != slices_.end(); ++slice) {
    slice->bytes = round_up(slice->bytes, kSliceAlignment);
    std::vector<Slice> placed(slices_.begin(), slice);
    std::ranges::sort(placed, {}, &Slice::offset);
    for (const Slice& other : placed) {
      const bool overlaps_in_time =
          other.first_stage <= slice->last_stage && slice->first_stage <= other.last_stage;
      if (overlaps_in_time && other.offset < slice->offset + slice->bytes)
        slice->offset = std::max(slice->offset, other.offset + other.bytes);
    }
    workspace_bytes_ = std::max(workspace_bytes_, slice->offset + slice->bytes);
  }
}

std::int64_t StepSequence::workspace_bytes() {
  attempt([this] { schedule(); });
  return workspace_bytes_;
}

bool StepSequence::has_outputs_sized_by_kernel() const {
  return std::ranges::any_of(stages_, [](const Stage& stage) {
    const auto* const step = std::get_if<KernelStep>(&stage);
    return step != nullptr && !step->resized.empty();
  });
}

void StepSequence::run(char* workspace, std::uint64_t bytes) {
  if (failure != ACLNN_SUCCESS) throw Failure(failure, "a step could not be planned in phase one");
  schedule();
  if (workspace_bytes_ > 0 && workspace == nullptr)
    throw Failure(ACLNN_ERR_PARAM_NULLPTR, "the workspace is null, and {} bytes are needed",
                  workspace_bytes_);
  if (workspace_bytes_ > 0 && (std::cmp_less(bytes, workspace_bytes_) ||
                               !npu::fits_allocation(workspace, workspace_bytes_))) {
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "the workspace is smaller than the {} bytes that are needed", workspace_bytes_);
  }
  for (const Slice& slice : slices_)
    slice.storage->data = slice.bytes == 0 ? nullptr : workspace + slice.offset;
  for_each_access([](int, const View& view, bool) { check_memory(view); });
  if (stages_.size() > 1) {
    for (const auto& [stage, kernel] : fused_) kernel.prepare();
  }

  if (is_logged(Severity::Info)) {
    log(Severity::Info,
        text("{}: {} and {}, with {} bytes of workspace", function,
             count_of(count(fused_), "built-in kernel"),
             count_of(count(stages_) - count(fused_), "registered kernel"), workspace_bytes_));
  }
  for (int stage = 0; stage < count(stages_); ++stage) {
    fused_.contains(stage) ? fused_.at(stage).run() : launch(std::get<KernelStep>(stages_[stage]));
  }
  for_each_access([](int, const View& view, bool is_written) {
    if (is_written && view.storage->kind == Storage::Kind::Callers)
      npu::mark_written(view.storage->data);
  });
}

}  // namespace tilewright::ops
