#pragma once

#include "base/visibility.h"
#include "compiler/builder/draft.h"
#include "compiler/reference/evaluate.h"
#include "targets/common/call.h"

namespace tilewright::driver {

/// A call in which each operation runs on the real arguments as soon as it is built, with the
/// reference evaluator. It makes the checks of a compiled call, each at the line that needs it.
class TW_FOR_BINDINGS EagerCall : Runner {
 public:
  /// The builder is new. It must then declare one argument for each of these tensors.
  EagerCall(const Builder& builder, std::span<const TensorRef> arguments);
  ~EagerCall() override { end(); }

  [[nodiscard]] std::int64_t value_of(const Index& index) const;
  [[nodiscard]] const reference::Box& box_of(const Value& value) const;
  /// The memory of a result, or of a constant that was declared late. The caller of an eager call
  /// passes no tensors for those, so the evaluator allocates them as locals.
  [[nodiscard]] TensorRef memory_of(const Buffer& buffer) const;
  /// A loop's counter for one step. It is a symbol, so that it has a run-time integer's rules.
  Index count_step(std::int64_t step);

  [[nodiscard]] bool wrote(int argument) const { return written_[argument]; }
  /// The warnings that have been flagged so far.
  [[nodiscard]] std::vector<ir::Warning> warnings() const;
  /// Afterwards nothing can reach the arguments' memory, though the user may have kept a tensor.
  void end();

 private:
  void declare(ir::BufferId buffer) override;
  void run(const ir::Statement& statement) override;
  void require(const ir::Requirement& requirement) override;
  void forget_value(ir::ValueId value) override { evaluator_.forget_value(value); }
  void forget_buffer(ir::BufferId buffer) override { evaluator_.forget_buffer(buffer); }

  std::shared_ptr<Draft> draft_;
  const ir::Program& program_;
  std::vector<TensorRef> arguments_;
  std::vector<bool> written_;
  targets::Call call_;  ///< Only its sizes are filled in.
  std::unique_ptr<Exchanger> session_;
  reference::Evaluator evaluator_;
};

}  // namespace tilewright::driver
