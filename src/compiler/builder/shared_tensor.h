// The builder's operations on tensors that several processes share. Each adds Exchange nodes.
#pragma once

#include "compiler/builder/draft.h"

namespace tilewright {

/// This process's rank in a group.
TW_FOR_BINDINGS Index own_rank(const Builder& builder, const std::string& group);

/// A region of a tensor that has a copy on each rank of a group. See base/exchange.h.
class TW_FOR_BINDINGS SharedTensor {
 public:
  /// Creates the tensor. Every rank must reach this point. The copies start as zeros, and last
  /// until the kernel's call ends.
  SharedTensor(const Builder& builder, const std::string& operation, std::string group,
               const Index& ranks, DType dtype, const Shape& shape);

  [[nodiscard]] DType dtype() const { return site_.dtype; }
  [[nodiscard]] const Shape& shape() const { return region_.shape; }

  /// A box of this region. Unless `valid_shape` is given, what overhangs is not valid.
  [[nodiscard]] SharedTensor part(const std::string& operation, const Shape& shape,
                                  const std::vector<Index>& offsets,
                                  const std::optional<Shape>& valid_shape) const;

  [[nodiscard]] Value get(const Index& rank) const;
  /// Stores the valid part of `value` at `offsets` in that rank's copy, or adds it atomically.
  void put(const Value& value, const std::vector<Index>& offsets, const Index& rank,
           bool adds) const;
  /// Sets the counter that `rank` keeps for `sender` and this region to `number`, or adds `number`
  /// to it. A `rank` of -1 stands for all ranks.
  void signal(const Index& sender, const Index& number, const Index& rank, bool adds) const;
  /// Blocks until this rank's counter for `sender` and this region compares with `number` as asked.
  /// If it `clears`, the counter is then reset.
  void wait(const Index& sender, Comparison comparison, const Index& number, bool clears) const;
  void barrier() const;
  void clear_data() const;
  void clear_signals() const;

 private:
  [[nodiscard]] ExchangeSite site_for(ExchangeKind kind, std::string operation) const;
  [[nodiscard]] ExchangeRequest<Index> request_for(const Index& rank, const Index& sender = 0,
                                                   const Index& number = 0) const;
  [[nodiscard]] Value fetch(ExchangeKind kind, std::string operation, const Index& rank) const;

  std::shared_ptr<Draft> draft_;
  ExchangeSite site_;  ///< The one that creates the tensor.
  ExchangeRequest<Index> region_;
};

}  // namespace tilewright
