#include "driver/eager.h"

#include "runtime/ranks/session.h"

namespace tilewright::driver {

using targets::check_addressable;
using targets::check_argument;
using targets::check_requirement;

EagerCall::EagerCall(const Builder& builder, std::span<const TensorRef> arguments)
    : draft_(Draft::of(builder).shared_from_this()),
      program_(draft_->program()),
      arguments_(arguments.begin(), arguments.end()),
      written_(arguments.size()),
      session_(runtime::new_session(program_.exchanges)),
      evaluator_(program_, reference::Evaluator::Loads::InPlace, session_.get()) {
  draft_->run_with(*this);
}

void EagerCall::end() {
  draft_->abandon();
  session_.reset();
}

TensorRef EagerCall::memory_of(const Buffer& buffer) const {
  TensorRef tensor = evaluator_.memory_of(Draft::id_of(buffer)).tensor;
  tensor.dtype = buffer.dtype();
  return tensor;
}

std::int64_t EagerCall::value_of(const Index& index) const {
  return evaluator_.value_of(draft_->resolve(index));
}

const reference::Box& EagerCall::box_of(const Value& value) const {
  return evaluator_.box_of(draft_->id_of(value));
}

Index EagerCall::count_step(std::int64_t step) {
  const Symbol counter = draft_->bind(Symbol::Kind::Loop);
  evaluator_.bind(counter, step);
  return index_of(counter);
}

std::vector<ir::Warning> EagerCall::warnings() const {
  std::vector<ir::Warning> flagged;
  for (const int warning : evaluator_.warned()) flagged.push_back(program_.warnings[warning]);
  return flagged;
}

void EagerCall::declare(ir::BufferId buffer) {
  const ir::Buffer& declared = program_.buffers[buffer];
  if (buffer >= count(arguments_)) {
    if (const ir::BufferId root = program_.root_of(buffer); root < count(arguments_))
      check_argument(program_, root, arguments_[root], /*written=*/false, /*aliased=*/true);
    check_addressable(program_, ir::Type::full(declared.dtype, declared.shape), draft_->location(),
                      call_);
    return evaluator_.declare_local(buffer);
  }
  const TensorRef& tensor = arguments_[buffer];
  check_argument(program_, buffer, tensor, /*written=*/false, /*aliased=*/false);
  targets::check_aligned(program_, buffer, tensor);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (const auto size = as_symbol(declared.shape[axis])) {
      evaluator_.bind(*size, tensor.shape[axis]);
      call_.symbols.push_back(tensor.shape[axis]);
    }
  }
  evaluator_.declare_argument(buffer, tensor);
}

void EagerCall::run(const ir::Statement& statement) {
  if (const auto* define = std::get_if<ir::Define>(&statement.kind))
    check_addressable(program_, program_.nodes[define->value].type, draft_->location(), call_);
  if (const auto* store = std::get_if<ir::Store>(&statement.kind)) {
    const ir::BufferId root = program_.root_of(store->buffer);
    if (root < count(arguments_) && !written_[root]) {
      check_argument(program_, root, arguments_[root], /*written=*/true, /*aliased=*/false);
      written_[root] = true;
    }
  }
  evaluator_.run(statement);
}

void EagerCall::require(const ir::Requirement& requirement) {
  check_requirement(program_, requirement, call_);
}

}  // namespace tilewright::driver
