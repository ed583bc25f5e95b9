#pragma once

#include "base/text.h"
#include "compiler/plan/plan.h"
#include "targets/common/keep.h"

namespace tilewright::targets {

/// Describes a plan for people. Each target adds how it tiles a nest.
class Explainer {
 public:
  /// `sizes` holds the value of each Size symbol.
  Explainer(const Plan& plan, std::span<const std::int64_t> sizes) : plan_(plan), sizes_(sizes) {}
  Explainer(const Explainer&) = delete;
  Explainer& operator=(const Explainer&) = delete;
  virtual ~Explainer() = default;

  std::string run(std::string_view machine);

 protected:
  virtual void describe_tiling(int nest) = 0;
  void describe_space(const Nest& nest, std::string_view remark = "");
  std::int64_t value_of(const Index& index);

  const Plan& plan_;
  Writer out_;

 private:
  void describe(const Steps& steps, std::int64_t repeats);
  void describe_library_call(const LibraryCall& library_call, std::int64_t repeats);
  void describe_nest(int index, std::int64_t repeats);
  /// Lists the bytes moved for each buffer, and adds them to `total`.
  std::string tally(const std::map<ir::BufferId, std::int64_t>& traffic, std::int64_t repeats,
                    std::int64_t& total) const;

  std::span<const std::int64_t> sizes_;
  int described_ = 0;
  std::int64_t read_ = 0;
  std::int64_t written_ = 0;
  bool estimated_ = false;
};

std::string operation_name(const Expr& expr);

}  // namespace tilewright::targets
