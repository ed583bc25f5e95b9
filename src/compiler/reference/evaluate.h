// The reference evaluator runs a program one statement at a time, keeping every value whole.
// It is the judge of the back ends, so it is as plain as it can be.
#pragma once

#include <map>
#include <set>
#include <span>

#include "compiler/reference/operations.h"

namespace tilewright::reference {

/// Runs a whole program, and gives the warnings that it flagged. The arguments must suit the
/// program, and `sizes` holds the value of each Size symbol.
std::set<int> evaluate(const ir::Program& program, std::span<const TensorRef> arguments,
                       std::span<const std::int64_t> sizes, Exchanger* exchanger = nullptr);

/// The state of a run. The program may still be growing.
class Evaluator {
 public:
  /// A copy is the plainest thing. Reading in place lets a loop over the tiles of a large tensor
  /// take time in proportion to the tiles.
  enum class Loads : std::uint8_t { Copied, InPlace };

  Evaluator(const ir::Program& program, Loads loads, Exchanger* exchanger);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator() = default;

  void bind(Symbol symbol, std::int64_t value) { symbols_[symbol] = value; }
  void declare_argument(ir::BufferId argument, const TensorRef& tensor);
  void declare_local(ir::BufferId local);
  void run(const ir::Statement& statement);

  [[nodiscard]] std::int64_t value_of(const Index& index) const { return value_of_(index); }
  [[nodiscard]] const Box& box_of(ir::ValueId value) const { return values_.at(value); }
  [[nodiscard]] const Memory& memory_of(ir::BufferId buffer) const { return buffers_.at(buffer); }
  [[nodiscard]] const std::set<int>& warned() const { return warned_; }

  /// These free what no later statement will use.
  void forget_value(ir::ValueId value) { values_.erase(value); }
  void forget_buffer(ir::BufferId buffer) { buffers_.erase(buffer); }

 private:
  void execute(const ir::Block& block);
  void execute(const ir::Define& define);
  void execute(const ir::Store& store);
  void execute(const ir::Read& read);
  void execute(const ir::Warn& warn);
  void execute(const ir::Loop& loop);
  void execute(const ir::Branch& branch);
  Box load(const Memory& memory);
  Box exchange(const ir::Node& node);
  std::vector<std::shared_ptr<Snapshot>> snapshots_of(const Memory& memory);

  const ir::Program& program_;
  Loads loads_;
  Exchanger* exchanger_;
  std::map<Symbol, std::int64_t> symbols_;
  ValueOfIndex value_of_;
  std::unordered_map<ir::BufferId, Memory> buffers_;
  std::unordered_map<ir::ValueId, Box> values_;
  std::vector<std::weak_ptr<Snapshot>> snapshots_;
  std::set<int> warned_;
};

}  // namespace tilewright::reference
