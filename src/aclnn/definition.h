// An operator's definition for one chip, with its rows spelled out.
#pragma once

#include <span>

#include "register/op_def_registry.h"
#include "tiling/chips.h"

namespace tilewright::ops {

/// A dtype and a format for each input, and then for each output. A kernel is built for each row.
using Row = std::vector<gert::CompileTimeTensorDesc>;

struct Definition {
  /// Throws Failure if its lists do not make rows.
  Definition(const ::ops::OpDef& given, const tiling::Chip& chip);

  /// The first row with these dtypes, and if there is a choice, with these formats. DT_UNDEFINED
  /// matches any dtype.
  [[nodiscard]] const Row* find_row(const Row& wanted) const;
  /// The same, but throws Failure with the rows that there are.
  [[nodiscard]] const Row& require_row(const Row& wanted) const;
  /// For an output that is named like an input, that input.
  [[nodiscard]] std::optional<int> input_behind(int parameter) const;
  [[nodiscard]] bool is_output(int parameter) const { return parameter >= inputs; }

  std::string type;
  std::vector<::ops::OpParamDef> parameters;  ///< Inputs, and then outputs.
  int inputs = 0;
  std::vector<::ops::OpAttrDef> attributes;
  std::vector<Row> rows;
  std::string entry;
  std::string kernel_stem;
  bool launches_when_empty = false;
};

}  // namespace tilewright::ops
