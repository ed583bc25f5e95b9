#include "aclnn/definition.h"

#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "base/check.h"

namespace tilewright::ops {
namespace {

using Parameter = ::ops::OpParamDef;
using Desc = gert::CompileTimeTensorDesc;

/// The configuration that AddConfig gave for this chip, else one for the same architecture, else
/// the first.
const ::ops::OpAICoreConfig* config_for(const ::ops::OpDef& definition, const tiling::Chip& chip) {
  const auto& configs = definition.tw_core.tw_configs;
  const auto best = std::ranges::max_element(configs, {}, [&](const auto& config) {
    const auto named = tiling::known_chip(config.first);
    return std::pair(named && named->architecture == chip.architecture,
                     named && named->name == chip.name);
  });
  return best == configs.end() ? nullptr : &best->second;
}

void override_lists(std::span<Parameter> parameters, const std::deque<Parameter>& overrides) {
  for (const Parameter& given : overrides) {
    const auto own = std::ranges::find(parameters, given.tw_name, &Parameter::tw_name);
    if (own == parameters.end() || given.tw_types.empty()) continue;
    own->tw_types = given.tw_types;
    own->tw_crosses_types = given.tw_crosses_types;
    own->tw_formats = given.tw_formats;
    own->tw_crosses_formats = given.tw_crosses_formats;
  }
}

/// Sets one parameter's dtype or format in every row. With a plain list (DataType, Format), row i
/// takes entry i. With `crosses` (DataTypeList, FormatList), the rows are repeated for each entry,
/// which gives the Cartesian product.
template <class T>
void fill_column(std::vector<Row>& rows, size_t column, T Desc::* field, const std::vector<T>& list,
                 bool crosses) {
  if (list.empty()) return;
  const size_t before = rows.size();
  for (size_t i = before; crosses && i < before * list.size(); ++i)
    rows.push_back(rows[i % before]);
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i][column].*field = list[crosses ? i / before : std::min(i, list.size() - 1)];
}

std::vector<Row> rows_of(const std::string& type, const std::vector<Parameter>& parameters) {
  size_t plain = 1;
  for (const Parameter& one : parameters)
    plain = std::max(plain, one.tw_crosses_types ? 0 : one.tw_types.size());
  std::vector<Row> rows(plain, Row(parameters.size()));
  for (const bool crossed : {false, true}) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Parameter& one = parameters[i];
      if (one.tw_crosses_types == crossed)
        fill_column(rows, i, &Desc::tw_dtype, one.tw_types, crossed);
      if (one.tw_crosses_formats == crossed)
        fill_column(rows, i, &Desc::tw_format, one.tw_formats, crossed);
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    using enum ::ops::FollowType;
    const Parameter& one = parameters[i];
    if (const auto leader = std::ranges::find(parameters, one.tw_leader, &Parameter::tw_name);
        leader != parameters.end()) {
      for (Row& row : rows) {
        const Desc& followed = row[leader - parameters.begin()];
        if (one.tw_follows == ALL || one.tw_follows == DTYPE) row[i].tw_dtype = followed.tw_dtype;
        if (one.tw_follows == ALL || one.tw_follows == FORMAT)
          row[i].tw_format = followed.tw_format;
      }
    }
    const size_t listed = one.tw_types.size();
    if (rows[0][i].tw_dtype == ge::DT_UNDEFINED ||
        (!one.tw_crosses_types && listed > 1 && listed != plain)) {
      throw Failure(ACLNN_ERR_INNER, "the definition of {} has {}, and '{}' lists {}", type,
                    count_of(count(rows), "row"), one.tw_name,
                    count_of(count(one.tw_types), "dtype"));
    }
  }
  return rows;
}

}  // namespace

Definition::Definition(const ::ops::OpDef& given, const tiling::Chip& chip)
    : type(given.tw_type),
      parameters(given.tw_inputs.begin(), given.tw_inputs.end()),
      inputs(count(given.tw_inputs)),
      attributes(given.tw_attributes.begin(), given.tw_attributes.end()),
      entry(snake_case(type)),
      kernel_stem(entry),
      launches_when_empty(given.tw_core.tw_launches_when_empty) {
  const auto is_letter = [](char one) { return std::isalnum(one & 0xff) != 0 || one == '_'; };
  if (!std::ranges::all_of(type, is_letter))
    throw UserError(text("'{}' cannot be an operator's type", type));
  parameters.insert(parameters.end(), given.tw_outputs.begin(), given.tw_outputs.end());
  if (const auto* const config = config_for(given, chip)) {
    override_lists(std::span(parameters).first(inputs), config->tw_inputs);
    override_lists(std::span(parameters).subspan(inputs), config->tw_outputs);
    for (const auto& [key, value] : config->tw_settings) {
      if (key == "opFile.value") kernel_stem = value;
      if (key == "opInterface.value") entry = value;
    }
  }
  rows = rows_of(type, parameters);
}

const Row* Definition::find_row(const Row& wanted) const {
  for (const bool by_format : {true, false}) {
    const auto suits = [&](const Desc& own, const Desc& asked) {
      return asked.tw_dtype == ge::DT_UNDEFINED ||
             (own.tw_dtype == asked.tw_dtype && (!by_format || own.tw_format == asked.tw_format));
    };
    for (const Row& row : rows) {
      if (std::ranges::equal(row, wanted, suits)) return &row;
    }
  }
  return nullptr;
}

const Row& Definition::require_row(const Row& wanted) const {
  constexpr size_t kMostShown = 8;
  if (const Row* const row = find_row(wanted)) return *row;
  const auto spell = [&](const Row& row) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < row.size(); ++i) {
      if (wanted[i].tw_dtype != ge::DT_UNDEFINED)
        parts.push_back(text("{} {}", parameters[i].tw_name, row[i].tw_dtype));
    }
    return "(" + join(parts) + ")";
  };
  throw Failure(ACLNN_ERR_PARAM_INVALID, "{} has no row with the dtypes {}; it has {}{}", type,
                spell(wanted),
                join(std::span(rows).first(std::min(rows.size(), kMostShown)), ", ", spell),
                rows.size() > kMostShown ? text(" and {} more", rows.size() - kMostShown) : "");
}

std::optional<int> Definition::input_behind(int parameter) const {
  const auto first =
      std::ranges::find(parameters, parameters[parameter].tw_name, &Parameter::tw_name) -
      parameters.begin();
  return first == parameter ? std::nullopt : std::optional<int>(first);
}

}  // namespace tilewright::ops
