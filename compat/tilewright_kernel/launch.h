// What a kernel learns about its launch: its block, its tiling and its workspace.
#pragma once

#include "tilewright/npu/harness.h"
#include "tilewright_kernel/bridge.h"
#include "tilewright_kernel/tiling_struct.h"

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  KERNEL_TYPE_AICORE,
  KERNEL_TYPE_VECTORCORE,
  KERNEL_TYPE_MIX_AICORE,
  KERNEL_TYPE_MIX_VECTOR_CORE,
  KERNEL_TYPE_MAX,
};

namespace tilewright::compat {

/// The type of `block_idx` and `block_num`. They are objects and not macros, because kernels give
/// their own variables the same names.
template <std::int64_t (*read)()>
struct Register {
  operator std::int64_t() const { return read(); }
};

/// Declares the kernel's type to the model. The types after KERNEL_TYPE_MIX_AIC_1_2 are ignored:
/// they are for the 310P, where each core has both a cube and a vector unit.
inline void state_type(KernelMetaType type, bool for_key, Site site) {
  if (type <= KERNEL_TYPE_MIX_AIC_1_2)
    declare_kernel_type(static_cast<KernelType>(type), for_key, site);
}

inline std::int64_t core_type() { return is_cube_core() ? 1 : 2; }

template <class T>
T tiling_data(const void* from, Site site) {
  T data{};
  read_tiling(&data, from, sizeof data, site);
  return data;
}

}  // namespace tilewright::compat

inline constexpr tilewright::compat::Register<tilewright::npu::group_index> block_idx;
inline constexpr tilewright::compat::Register<tilewright::npu::block_count> block_num;

inline namespace tilewright_yielding {
inline constexpr tilewright::compat::Register<tilewright::compat::core_type> g_coreType;
}  // namespace tilewright_yielding

inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }

/// The overload that GET_TILING_DATA finds if no struct is registered. Using it is a compile error
/// with a helpful message.
char* tilewright_tiling_struct(...)
    __attribute__((unavailable("GET_TILING_DATA needs a struct: use REGISTER_TILING_DEFAULT, or "
                               "define TILEWRIGHT_TILING_STRUCT")));

namespace AscendC {

inline int64_t GetBlockIdx() { return tw_::block_index(); }
inline int64_t GetBlockNum() { return tw_::block_count(); }
inline int64_t GetTaskRatio() { return tw_::task_ratio(); }
inline int64_t GetTaskRation() { return tw_::task_ratio(); }
inline int64_t GetSubBlockNum(TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  return tw_::task_ratio();
}
inline int64_t GetSubBlockIdx(TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  return tw_::block_index() % tw_::task_ratio();
}

inline namespace tilewright_yielding {
constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

inline int64_t GetSystemCycle(TW_SITE) {
  tw_::check_on_other_chips(TW_CALL);
  return tw_::cycle_count();
}
}  // namespace tilewright_yielding

inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  return static_cast<GM_ADDR>(tw_::user_workspace(workspace));
}
inline void SetSysWorkspace(GM_ADDR workspace) { tw_::set_system_workspace(workspace); }
inline void SetSysWorkspaceForce(GM_ADDR workspace) { tw_::set_system_workspace(workspace); }
inline GM_ADDR GetSysWorkSpacePtr() { return static_cast<GM_ADDR>(tw_::system_workspace()); }
inline void InitSocState(TW_SITE) {
  tw_::clear_atomic();
  tw_::set_counter_mode(false, site);
  tw_::set_mask(~uint64_t{0}, ~uint64_t{0}, site);
  constexpr uint64_t kKept = uint64_t{1} << tw_::kIeeeHalvesBit;
  uint64_t& control = tw_::control_register();
  control = (control & kKept) | (tw_::initial_control() & ~kKept);
  tw_::set_loop_mode(true, nullptr, site);
  tw_::set_loop_mode(false, nullptr, site);
}

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;

#define TW_HERE (::tilewright::npu::Site{__FILE__, __LINE__})

#define TILING_KEY_VAR (::tilewright::npu::tiling_key())
#define TILING_KEY_IS(key) (::tilewright::npu::tiling_key_is(key, TW_HERE))

#define KERNEL_TASK_TYPE_DEFAULT(type) ::tilewright::compat::state_type(type, false, TW_HERE);
#define KERNEL_TASK_TYPE(key, type) \
  if (TILING_KEY_VAR == (key)) ::tilewright::compat::state_type(type, true, TW_HERE);

// This declares a variable that hides the functions from REGISTER_TILING_DATA_CLASS, so the default
// struct takes priority.
#define REGISTER_TILING_DEFAULT(...)                                                    \
  [[maybe_unused]] constexpr auto tilewright_tiling_struct = [](auto) -> __VA_ARGS__* { \
    return nullptr;                                                                     \
  };
#define REGISTER_TILING_FOR_TILINGKEY(...)
#define REGISTER_NONE_TILING

#ifndef TILEWRIGHT_TILING_STRUCT
#define TILEWRIGHT_TILING_STRUCT                             \
  ::std::remove_pointer_t<decltype(tilewright_tiling_struct( \
      ::optiling::TilewrightRank<__COUNTER__>{}))>
#endif

#ifndef GET_TILING_DATA_WITH_STRUCT
#define GET_TILING_DATA_WITH_STRUCT(Struct, name, pointer) \
  [[maybe_unused]] Struct name = ::tilewright::compat::tiling_data<Struct>(pointer, TW_HERE);
#endif
#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, pointer)                       \
  using TilewrightStructOf##name = TILEWRIGHT_TILING_STRUCT; \
  GET_TILING_DATA_WITH_STRUCT(TilewrightStructOf##name, name, pointer)
#endif
#define GET_TILING_DATA_PTR_WITH_STRUCT(Struct, name, pointer)          \
  GET_TILING_DATA_WITH_STRUCT(Struct, tilewright_whole_##name, pointer) \
  [[maybe_unused]] Struct* name = &tilewright_whole_##name;
#define GET_TILING_DATA_MEMBER(Struct, member, name, pointer)           \
  GET_TILING_DATA_WITH_STRUCT(Struct, tilewright_whole_##name, pointer) \
  [[maybe_unused]] auto& name = tilewright_whole_##name.member;
