// The parts of Ascend C that Tilewright does not model. A kernel that uses one gets a message.
#pragma once

#define TW_CUBE \
  __attribute__((unavailable("Tilewright models the vector core only, and not the cube unit")))
#define TW_SIMT   \
  __attribute__(( \
      unavailable("Tilewright models the vector core's tensor API only, and not SIMT code")))
#define TW_REGISTERS          \
  __attribute__((unavailable( \
      "Tilewright models the vector core's tensor API only, and not register-level code")))

namespace tilewright::compat {

/// Always false, for a static_assert in a refused class template. Not every compiler honours
/// `unavailable` on one.
template <class... Types>
inline constexpr bool kIsModelled = false;

}  // namespace tilewright::compat

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
struct TW_CUBE TCubeTiling {};

namespace AscendC {

template <auto position, CubeFormat format, typename T, auto... rest>
struct MatmulType {};

template <typename A, typename B, typename C, typename Bias = C, const auto&... rest>
class Matmul {
  static_assert(tilewright::compat::kIsModelled<A>,
                "Tilewright models the vector core only, and not the cube unit");
};
template <typename A, typename B, typename C, typename Bias = C, const auto&... rest>
using MatmulImpl = Matmul<A, B, C, Bias, rest...>;

#define TW_REFUSE(why, Name)                          \
  template <typename... Types, typename... Arguments> \
  why void Name(const Arguments&...);
TW_REFUSE(TW_CUBE, Mmad)
TW_REFUSE(TW_CUBE, LoadData)
TW_REFUSE(TW_CUBE, LoadDataWithTranspose)
TW_REFUSE(TW_CUBE, Fixpipe)
struct TW_CUBE MmadParams {};
struct TW_CUBE LoadData2DParams {};
struct TW_CUBE FixpipeParamsV220 {};
struct TW_CUBE Nd2NzParams {};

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
  static_assert(tilewright::compat::kIsModelled<T>,
                "Tilewright models the vector core's tensor API only, and not register-level code");
};
struct TW_REGISTERS MaskReg {};
struct TW_REGISTERS CastTrait {};
TW_REFUSE(TW_REGISTERS, UpdateMask)
}  // namespace MicroAPI
namespace Reg = MicroAPI;
#undef TW_REFUSE

}  // namespace AscendC

namespace matmul {
using AscendC::Matmul;
using AscendC::MatmulImpl;
using AscendC::MatmulType;
}  // namespace matmul

#define REGIST_MATMUL_OBJ(...) \
  _Pragma("GCC error \"Tilewright models the vector core only, and not the cube unit\"")
#define __simt_vf__ \
  _Pragma("GCC error \"Tilewright models the vector core's tensor API only, and not SIMT code\"")
#define __simt_callee__ __simt_vf__
#define __simd_vf__                                                                              \
  _Pragma(                                                                                       \
      "GCC error \"Tilewright models the vector core's tensor API only, and not register-level " \
      "code\"")
#define __simd_callee__ __simd_vf__
#define __VEC_SCOPE__ __simd_vf__

#undef TW_CUBE
#undef TW_SIMT
#undef TW_REGISTERS
