// Describes an operator: its parameters, their dtypes, and its chips.
#pragma once

#include <deque>
#include <optional>

#include "register/op_impl_registry.h"
#include "tilewright_host/attribute.h"

#define TW_SETTER(Name, parameters, ...) \
  auto& Name parameters {                \
    __VA_ARGS__;                         \
    return *this;                        \
  }

namespace tilewright::ops {

template <class Named>
Named& find_or_add(std::deque<Named>& all, const char* name) {
  for (Named& one : all) {
    if (one.tw_name == name) return one;
  }
  all.emplace_back().tw_name = name;
  return all.back();
}

}  // namespace tilewright::ops

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };

struct OpParamDef {
  using Types = std::vector<ge::DataType>;
  using Formats = std::vector<ge::Format>;

  TW_SETTER(ParamType, (Option option), tw_option = option)
  TW_SETTER(DataType, (Types types), tw_types = std::move(types), tw_crosses_types = false)
  TW_SETTER(DataTypeList, (Types types), tw_types = std::move(types), tw_crosses_types = true)
  TW_SETTER(Format, (Formats formats), tw_formats = std::move(formats), tw_crosses_formats = false)
  TW_SETTER(FormatList, (Formats formats), tw_formats = std::move(formats),
            tw_crosses_formats = true)
  TW_SETTER(ValueDepend, (Option option, DependScope = DependScope::ALL),
            tw_is_readable = option != IGNORE)
  TW_SETTER(Scalar, (), tw_is_scalar = true)
  TW_SETTER(ScalarList, (), tw_is_scalar = tw_is_scalar_list = true)
  TW_SETTER(To, (ge::DataType type), DataTypeList({type}))
  TW_SETTER(Follow, (const char* input, FollowType what = FollowType::ALL), tw_leader = input,
            tw_follows = what)
  TW_SETTER(To, (const char* input), Follow(input, FollowType::DTYPE))
  TW_SETTER(InitValue, (uint64_t value), tw_initial = value)
  TW_SETTER(OutputShapeDependOnCompute, (), tw_is_sized_by_kernel = true)
  // These do nothing, since a kernel is always given contiguous tensors.
  TW_SETTER(AutoContiguous, ())
  TW_SETTER(IgnoreContiguous, ())
  TW_SETTER(UnknownShapeFormat, (const Formats&))
  TW_SETTER(Version, (uint32_t))

  std::string tw_name;
  Option tw_option = REQUIRED;
  Types tw_types;
  Formats tw_formats;
  bool tw_crosses_types = false;
  bool tw_crosses_formats = false;
  bool tw_is_readable = false;
  bool tw_is_scalar = false;
  bool tw_is_scalar_list = false;
  bool tw_is_sized_by_kernel = false;
  std::string tw_leader;
  FollowType tw_follows = FollowType::ALL;
  std::optional<uint64_t> tw_initial;
};

#define TW_KIND(Kind, Given, ...)                                     \
  TW_SETTER(Kind, (), tw_kind = tilewright::ops::AttributeKind::Kind) \
  TW_SETTER(Kind, (Given value), Kind(), tw_default = __VA_ARGS__)

struct OpAttrDef {
  TW_SETTER(AttrType, (Option option), tw_option = option)
  TW_SETTER(Version, (uint32_t))
  TW_KIND(Int, int64_t, value)
  TW_KIND(Float, float, double{value})
  TW_KIND(Bool, bool, int64_t{value})
  TW_KIND(String, const char*, std::string(value))
  TW_KIND(ListInt, std::vector<int64_t>, value)
  TW_KIND(ListFloat, std::vector<float>, std::vector<double>(value.begin(), value.end()))
  TW_KIND(ListBool, std::vector<bool>, std::vector<int64_t>(value.begin(), value.end()))
  TW_KIND(ListListInt, std::vector<std::vector<int64_t>>, value)

  std::string tw_name;
  Option tw_option = REQUIRED;
  tilewright::ops::AttributeKind tw_kind = tilewright::ops::AttributeKind::Int;
  tilewright::ops::Attribute tw_default;
};

#undef TW_KIND

struct OpParamTrunk {
  OpParamDef& Input(const char* name) { return tilewright::ops::find_or_add(tw_inputs, name); }
  OpParamDef& Output(const char* name) { return tilewright::ops::find_or_add(tw_outputs, name); }

  std::deque<OpParamDef> tw_inputs;
  std::deque<OpParamDef> tw_outputs;
};

struct OpAICoreConfig : OpParamTrunk {
  OpAICoreConfig() = default;
  OpAICoreConfig(const char* /*soc*/) {}

  TW_SETTER(ExtendCfgInfo, (const char* key, const char* value), tw_settings[key] = value)
  // These do nothing, since only the vendor's graph compiler uses them.
  TW_SETTER(DynamicCompileStaticFlag, (bool))
  TW_SETTER(DynamicFormatFlag, (bool))
  TW_SETTER(DynamicRankSupportFlag, (bool))
  TW_SETTER(DynamicShapeSupportFlag, (bool))
  TW_SETTER(NeedCheckSupportFlag, (bool))
  TW_SETTER(PrecisionReduceFlag, (bool))

  std::map<std::string, std::string> tw_settings;
};

struct OpAICoreDef {
  TW_SETTER(AddConfig, (const char* soc, const OpAICoreConfig& config = {}),
            tw_configs.emplace_back(soc, config))
  TW_SETTER(SetTiling, (tilewright::ops::Callbacks::Tiling function), tw_tiling = function)
  TW_SETTER(LaunchWithZeroEleOutputTensors, (bool launches), tw_launches_when_empty = launches)

  std::vector<std::pair<std::string, OpAICoreConfig>> tw_configs;
  tilewright::ops::Callbacks::Tiling tw_tiling = nullptr;
  bool tw_launches_when_empty = false;
};

class OpDef : public OpParamTrunk {
 public:
  explicit OpDef(const char* type) : tw_type(type) {}

  OpAttrDef& Attr(const char* name) { return tilewright::ops::find_or_add(tw_attributes, name); }
  OpAICoreDef& AICore() { return tw_core; }
  TW_SETTER(SetInferShape, (tilewright::ops::Callbacks::InferShape function),
            tw_infer_shape = function)
  TW_SETTER(SetInferDataType, (tilewright::ops::Callbacks::InferDataType function),
            tw_infer_dtype = function)

  std::string tw_type;
  std::deque<OpAttrDef> tw_attributes;
  OpAICoreDef tw_core;
  tilewright::ops::Callbacks::InferShape tw_infer_shape = nullptr;
  tilewright::ops::Callbacks::InferDataType tw_infer_dtype = nullptr;
};

}  // namespace ops

#undef TW_SETTER

namespace tilewright::ops {

/// `build` has a line each for the compiler's working folder, the chip if one was chosen, and the
/// flags that the kernel is to be built with.
bool add_definition(const ::ops::OpDef& definition, const char* file, const char* build);

}  // namespace tilewright::ops

#ifndef TILEWRIGHT_BUILD
#define TILEWRIGHT_BUILD ""
#endif
#define OP_ADD(Op, ...)                               \
  [[maybe_unused]] static const bool TW_UNIQUE_NAME = \
      ::tilewright::ops::add_definition(Op(#Op), __FILE__, TILEWRIGHT_BUILD);
