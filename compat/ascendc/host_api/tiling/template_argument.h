// Template tiling keys.
#pragma once

#include "graph/c_types.h"
#include "tilewright_host/key_fields.h"

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_INPUT(index) (::tilewright::keys::kTie + (index))
#define ASCENDC_TPL_OUTPUT ASCENDC_TPL_INPUT

#define ASCENDC_TPL_UINT_DECL(name, bits, mode, ...) \
  ::tilewright::keys::Field(#name, bits, mode, {__VA_ARGS__})
#define ASCENDC_TPL_UINT_SEL(name, mode, ...) \
  ::tilewright::keys::Field(#name, 0, mode, {__VA_ARGS__})
#define ASCENDC_TPL_BOOL_DECL(name, ...) ::tilewright::keys::Field(#name, 1, {__VA_ARGS__})
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ::tilewright::keys::Field(#name, 8, {__VA_ARGS__})
#define ASCENDC_TPL_DATATYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) ::tilewright::keys::Field()
#define ASCENDC_TPL_TILING_STRUCT_SEL(...) ::tilewright::keys::Field()
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) ::tilewright::keys::Field()

// The loader (src/chip/entry.cpp) finds the symbols that these two macros declare by their names.
#define ASCENDC_TPL_ARGS_DECL(Op, ...)                                                     \
  [[maybe_unused]] static constexpr ::tilewright::keys::Declaration tilewright_key_fields{ \
      __VA_ARGS__};
#define ASCENDC_TPL_SEL(...)                                                               \
  [[maybe_unused]] static constexpr bool tilewright_key_is_selected(                       \
      const ::tilewright::keys::Declaration& tw_fields, ::tilewright::keys::Word tw_key) { \
    return ::tilewright::keys::any({__VA_ARGS__});                                         \
  }
#define ASCENDC_TPL_ARGS_SEL(...) tw_fields.is_in(tw_key, {__VA_ARGS__})

#define GET_TPL_TILING_KEY(...) tilewright_key_fields.encode({__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
