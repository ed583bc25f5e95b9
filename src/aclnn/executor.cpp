// The lifetime of an aclOpExecutor, and the C functions that act on one.
#include <deque>

#include "aclnn/step_sequence.h"
#include "aclnn/views.h"
#include "chip/capture.h"
#include "tilewright_host/launches.h"

namespace tilewright::ops {
namespace {

/// Tracks the live executors, so that using a stale one is an error and not a crash.
class LiveExecutors {
 public:
  aclOpExecutor* make() {
    const std::scoped_lock lock(mutex_);
    return *live_.insert(new aclOpExecutor).first;
  }

  StepSequence& sequence_of(aclOpExecutor* executor, aclnnStatus if_null) {
    if (executor == nullptr) throw Failure(if_null, "the executor is null");
    const std::scoped_lock lock(mutex_);
    if (live_.contains(executor)) return *executor->tw_sequence;
    throw Failure(ACLNN_ERR_PARAM_INVALID,
                  "the executor has been run or destroyed; to run one twice, call "
                  "aclSetAclOpExecutorRepeatable first");
  }

  void retire(aclOpExecutor* executor) {
    const std::scoped_lock lock(mutex_);
    if (live_.erase(executor) == 0) return;
    executor->tw_sequence.reset();
    executor->tw_owned = decltype(executor->tw_owned)();
    retired_.emplace_back(executor);
    if (retired_.size() > kMostRetired) retired_.pop_front();
  }

 private:
  /// This many retired executors stay allocated, though emptied, so that a new executor does not
  /// soon get the address of a stale one.
  static constexpr size_t kMostRetired = 4096;
  std::mutex mutex_;
  std::set<aclOpExecutor*> live_;
  std::deque<std::unique_ptr<aclOpExecutor>> retired_;
};

LiveExecutors& executors() {
  static LiveExecutors& only =
      *new LiveExecutors;  // Never destroyed: a program may use it as it exits.
  return only;
}

/// The tensors that `begin_phase_one` was given, held until the API function creates its executor.
thread_local StepSequence::Bindings pending_inputs;
thread_local StepSequence::Bindings pending_outputs;

StepSequence::Bindings bindings_of(const Arguments& arguments) {
  StepSequence::Bindings bindings;
  for (const Argument& argument : arguments) {
    auto& storages = bindings.emplace_back();
    for (const aclTensor* tensor : argument.tensors)
      storages.push_back(tensor != nullptr ? tensor->tw_view.storage : nullptr);
  }
  return bindings;
}

enum class Among : std::uint8_t { Inputs, Outputs, Both };

/// Gives one of the executor's tensors a new address. `index` counts within the list that
/// `parameter` names, or across all parameters if there is none.
aclnnStatus rebind(const char* function, aclOpExecutor* executor, Among among,
                   std::optional<size_t> parameter, size_t index, const aclTensor* tensor,
                   void* address) {
  return guarded(function, [&] {
    const StepSequence& sequence = executors().sequence_of(executor, ACLNN_ERR_INNER_NULLPTR);
    if (tensor == nullptr || address == nullptr)
      throw Failure(ACLNN_ERR_INNER_NULLPTR, "the tensor or the address is null");
    StepSequence::Bindings bindings = among == Among::Outputs ? sequence.outputs : sequence.inputs;
    if (among == Among::Both)
      bindings.insert(bindings.end(), sequence.outputs.begin(), sequence.outputs.end());
    std::vector<std::shared_ptr<Storage>> storages;
    for (size_t i = 0; i < bindings.size(); ++i) {
      // An absent optional tensor still takes up an index.
      if (bindings[i].empty()) bindings[i].emplace_back();
      if (parameter.value_or(i) == i)
        storages.insert(storages.end(), bindings[i].begin(), bindings[i].end());
    }
    if (index >= storages.size() || !storages[index])
      throw Failure(ACLNN_ERR_PARAM_INVALID, "the executor has no such tensor at index {}", index);
    storages[index]->data = tensor->tw_view.storage->data = static_cast<char*>(address);
  });
}

aclnnStatus rebind_member(const char* function, aclOpExecutor* executor, Among among,
                          size_t parameter, size_t position, const aclTensorList* list,
                          void* address) {
  if (list != nullptr && position >= list->Size())
    return fail(ACLNN_ERR_PARAM_INVALID, "{}: the list has no member {}", function, position);
  return rebind(function, executor, among, parameter, position,
                list != nullptr ? (*list)[position] : nullptr, address);
}

}  // namespace

aclnnStatus begin_phase_one(const char* function, const Arguments& inputs, const Arguments& outputs,
                            const uint64_t* workspace_size, aclOpExecutor* const* executor) {
  take_errors();
  if (workspace_size == nullptr || executor == nullptr)
    return fail(ACLNN_ERR_PARAM_NULLPTR, "{}: workspaceSize or executor is null", function);
  pending_inputs = bindings_of(inputs);
  pending_outputs = bindings_of(outputs);
  return ACLNN_SUCCESS;
}

}  // namespace tilewright::ops

using namespace tilewright::ops;

aclOpExecutor::aclOpExecutor() : tw_sequence(std::make_shared<StepSequence>()) {}
aclOpExecutor::~aclOpExecutor() = default;

aclTensor* aclOpExecutor::AllocTensor(const op::Shape& shape, op::DataType dtype,
                                      op::Format format) {
  return tw_make<aclTensor>(workspace_view(shape, dtype, format));
}

const aclTensor* aclOpExecutor::tw_constant(const void* values, op::DataType given, uint64_t size,
                                            op::DataType wanted) {
  const aclTensor* made = nullptr;
  tw_sequence->attempt([&] {
    made = tw_make<aclTensor>(constant_view(values, given, static_cast<int64_t>(size), wanted));
  });
  return made;
}

aclTensor* aclOpExecutor::CreateView(const aclTensor* tensor, const op::Shape& shape,
                                     int64_t offset) {
  if (tensor == nullptr) return nullptr;
  View view = tensor->tw_view;
  view.set_shape(shape);
  view.offset = offset;
  return tw_make<aclTensor>(view);
}

aclTensor* aclOpExecutor::CreateView(const aclTensor* tensor, const op::Shape& shape,
                                     const op::Shape& storageShape, const op::Strides& strides,
                                     int64_t offset) {
  aclTensor* const view = CreateView(tensor, shape, offset);
  if (view == nullptr) return nullptr;
  view->SetStorageShape(storageShape);
  view->SetViewStrides(strides);
  return view;
}

uint64_t aclOpExecutor::GetWorkspaceSize() const { return tw_sequence->workspace_bytes(); }

UniqueExecutor::UniqueExecutor(const char* function) : executor_(executors().make()) {
  StepSequence& sequence = *executor_->tw_sequence;
  const std::string_view name = function;
  sequence.function = name.substr(0, name.find("GetWorkspaceSize"));
  sequence.inputs = std::exchange(pending_inputs, {});
  sequence.outputs = std::exchange(pending_outputs, {});
}

UniqueExecutor::~UniqueExecutor() {
  if (executor_ != nullptr) executors().retire(executor_);
}

aclnnStatus CommonOpExecutorRun(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                aclrtStream /*stream*/) {
  StepSequence* sequence = nullptr;
  if (const aclnnStatus status = guarded("phase two", [&] {
        sequence = &executors().sequence_of(executor, ACLNN_ERR_PARAM_NULLPTR);
      }))
    return status;
  const aclnnStatus status = guarded(sequence->function, [&] {
    if (tilewright::npu::is_capturing() && sequence->has_outputs_sized_by_kernel())
      throw Failure(ACLNN_ERR_PARAM_INVALID,
                    "a graph cannot capture a kernel that decides a shape");
    tilewright::npu::run_or_capture([=, kept = executor->tw_sequence] {
      kept->run(static_cast<char*>(workspace), workspaceSize);
    });
  });
  if (!sequence->repeats) executors().retire(executor);
  return status;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return guarded(__func__, [&] {
    StepSequence& sequence = executors().sequence_of(executor, ACLNN_ERR_INNER_NULLPTR);
    if (!sequence.can_repeat)
      throw Failure(ACLNN_ERR_INNER, "{} copies a tensor onto itself, so it cannot be repeated",
                    sequence.function);
    sequence.repeats = true;
  });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return guarded(__func__, [&] {
    executors().sequence_of(executor, ACLNN_ERR_INNER_NULLPTR);
    executors().retire(executor);
  });
}

aclnnStatus aclDestroyOpExecutor(aclOpExecutor* executor) {
  executors().retire(executor);
  return ACLNN_SUCCESS;
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* address) {
  return rebind(__func__, executor, Among::Inputs, {}, index, tensor, address);
}
aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* address) {
  return rebind(__func__, executor, Among::Outputs, {}, index, tensor, address);
}
aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                             void* address) {
  return rebind(__func__, executor, Among::Both, {}, index, tensor, address);
}
aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t parameter, size_t position,
                                         aclTensorList* tensors, void* address) {
  return rebind_member(__func__, executor, Among::Inputs, parameter, position, tensors, address);
}
aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t parameter,
                                          size_t position, aclTensorList* tensors, void* address) {
  return rebind_member(__func__, executor, Among::Outputs, parameter, position, tensors, address);
}
aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t parameter, size_t position,
                                    aclTensorList* tensors, void* address) {
  return rebind_member(__func__, executor, Among::Both, parameter, position, tensors, address);
}
