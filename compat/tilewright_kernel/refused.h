// Stubs of the 950's SIMT and register-level APIs, for builds for the other chips. A kernel that
// uses one gets a compile error which says that it needs the 950.
#pragma once

#define TW_SIMT __attribute__((unavailable("SIMT code needs the chip 950")))
#define TW_NEEDS_950 __attribute__((unavailable("register-level code needs the chip 950")))

namespace tilewright::compat {

/// Always false, for a static_assert in a refused class template. Not every compiler honours
/// `unavailable` on one.
template <class... Types>
inline constexpr bool kIsOnThisChip = false;

}  // namespace tilewright::compat

namespace AscendC {

namespace Simt {
struct TW_SIMT Dim3 {};
template <auto function, typename... Arguments>
TW_SIMT void VF_CALL(const Arguments&...);
template <int axis = 0>
TW_SIMT int GetThreadIdx();
template <int axis = 0>
TW_SIMT int GetThreadNum();
}  // namespace Simt

namespace MicroAPI {
template <typename T, const auto&... rest>
struct RegTensor {
  static_assert(tilewright::compat::kIsOnThisChip<T>, "register-level code needs the chip 950");
};
struct TW_NEEDS_950 MaskReg {};
struct TW_NEEDS_950 CastTrait {};
template <typename... Types, typename... Arguments>
TW_NEEDS_950 void UpdateMask(const Arguments&...);
}  // namespace MicroAPI
namespace Reg = MicroAPI;

}  // namespace AscendC

#define __simt_vf__ _Pragma("GCC error \"SIMT code needs the chip 950\"")
#define __simt_callee__ __simt_vf__
#define __simd_vf__ _Pragma("GCC error \"register-level code needs the chip 950\"")
#define __simd_callee__ __simd_vf__
#define __VEC_SCOPE__ __simd_vf__

#undef TW_SIMT
#undef TW_NEEDS_950
