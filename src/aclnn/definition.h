// An operator's definition for one chip, with its lists of dtypes and formats expanded into rows.
#pragma once

#include <span>

#include "base/visibility.h"
#include "register/op_def_registry.h"
#include "tiling/chips.h"

namespace tilewright::ops {

/// One combination that the operator supports: a dtype and a format for each input, and then for
/// each output. For example, Add may have the rows (FP16, FP16, FP16) and (FP32, FP32, FP32). A
/// kernel is built for each row.
using Row = std::vector<gert::CompileTimeTensorDesc>;

struct TW_FOR_BINDINGS Definition {
  /// Throws Failure if a parameter lists no dtypes, or a number that does not match the others.
  Definition(const ::ops::OpDef& given, const tiling::Chip& chip);

  /// The first row with these dtypes, and if there is a choice, with these formats. DT_UNDEFINED
  /// matches any dtype.
  [[nodiscard]] const Row* find_row(const Row& wanted) const;
  /// Like `find_row`, but throws a Failure that lists the supported rows if none matches.
  [[nodiscard]] const Row& require_row(const Row& wanted) const;
  /// An output with the same name as an input updates that input in place. Returns that input's
  /// index, if `parameter` is such an output.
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
