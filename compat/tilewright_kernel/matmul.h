// The Matmul API. Its objects are handles: the core holds their state.
#pragma once

#include "kernel_operator.h"
#include "tilewright/npu/matmul.h"
#include "tilewright_kernel/matmul_config.h"

namespace AscendC {

template <auto copyOut = nullptr, auto copyA = nullptr, auto copyB = nullptr>
struct MatmulCallBackFunc {
  static_assert(copyOut == nullptr && copyA == nullptr && copyB == nullptr,
                "Tilewright does not model the callbacks of a Matmul");
};

}  // namespace AscendC

namespace tilewright::compat {

template <class Described>
constexpr MatmulOperand matmul_operand() {
  using Layout = std::remove_const_t<decltype(Described::layout)>;
  constexpr CubeFormat kFormat = Described::format;
  static_assert(kFormat != CubeFormat::ZN && kFormat != CubeFormat::ZZ && kFormat != CubeFormat::NN,
                "a Matmul's operand is ND, ND_ALIGN, NZ, VECTOR, SCALAR or COLUMN_MAJOR");
  return {position_for(Described::pos),
          kFormat == CubeFormat::NZ             ? MatrixFormat::Nz
          : kFormat == CubeFormat::ND_ALIGN     ? MatrixFormat::PaddedRows
          : kFormat == CubeFormat::COLUMN_MAJOR ? MatrixFormat::ColumnMajor
                                                : MatrixFormat::RowMajor,
          type_of<typename Described::T>(),
          Described::isTrans,
          Described::layout == Layout::BSNGD   ? BatchLayout::Bsngd
          : Described::layout == Layout::SBNGD ? BatchLayout::Sbngd
                                               : BatchLayout::BackToBack,
          Described::ibShare,
          Described::srcPos == AscendC::TPosition::VECOUT};
}

/// The methods that the two kinds of Matmul object share. A served object (MatmulClient) lives on a
/// vector core and sends requests to the cube core. A direct one (MatmulImpl) lives on the cube
/// core.
template <class A, class B, class C, class Bias, const auto& config, bool is_served>
class MatmulBase {
  template <class T>
  using Local = AscendC::LocalTensor<T>;
  template <class T>
  using Global = AscendC::GlobalTensor<T>;
  using Result = typename C::T;

 public:
  static constexpr bool tw_is_served = is_served;

  template <class Tiling>
  void Init(const Tiling* tiling, AscendC::TPipe* /*pipe*/ = nullptr, TW_SITE) {
    static_assert(sizeof(Tiling) == sizeof(CubeTiling), "a Matmul takes a TCubeTiling");
    CubeTiling fields;
    if (tiling != nullptr) std::memcpy(static_cast<void*>(&fields), tiling, sizeof fields);
    tw_open(TW_CALL, tiling != nullptr ? &fields : nullptr);
  }
  void SetSubBlockIdx(std::uint8_t /*index*/) {}
  /// Only the 310P uses this scratch space.
  void SetLocalWorkspace(const Local<std::uint8_t>& /*scratch*/) {}

  template <template <class> class Tensor>
  void SetTensorA(const Tensor<typename A::T>& a, bool transposes = false, TW_SITE) {
    set_matmul_input(TW_CALL, id_, MatmulInput::A, any(a), transposes);
  }
  void SetTensorA(typename A::T value, TW_SITE) { set_matmul_scalar(TW_CALL, id_, bits_of(value)); }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<typename B::T>& b, bool transposes = false, TW_SITE) {
    set_matmul_input(TW_CALL, id_, MatmulInput::B, any(b), transposes);
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& bias, TW_SITE) {
    set_matmul_input(TW_CALL, id_, MatmulInput::Bias, any(bias), false);
  }
  void DisableBias(TW_SITE) { matmul_settings(TW_CALL, id_).has_bias = false; }
  void ClearBias(TW_SITE) { matmul_settings(TW_CALL, id_).has_bias = false; }

  void SetOrgShape(Integer m, Integer n, Integer k, TW_SITE) { SetOrgShape(m, n, k, k, 0, site); }
  void SetOrgShape(Integer m, Integer n, Integer ka, Integer kb, Integer kc = 0, TW_SITE) {
    MatmulSettings& settings = matmul_settings(TW_CALL, id_, true);
    settings.whole_m = m;
    settings.whole_n = n;
    settings.whole_ka = ka;
    settings.whole_kb = kb;
    settings.whole_kc = kc;
  }
  void SetSingleShape(int m, int n, int k, TW_SITE) { set_extent(TW_CALL, m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1, TW_SITE) { set_extent(TW_CALL, m, n, k); }
  void SetHF32(bool is_on = false, std::int32_t mode = 0, TW_SITE) {
    const bool ties_go_to_even = mode == 0;
    matmul_settings(TW_CALL, id_, is_on);
    set_short_floats(TW_CALL, &is_on, &ties_go_to_even);
  }
  void SetQuantScalar(std::uint64_t scale, TW_SITE) { set_scales(TW_CALL, scale, {}); }
  void SetQuantVector(const Global<std::uint64_t>& scales, TW_SITE) {
    set_scales(TW_CALL, 0, scales.tw_view);
  }
  template <class T>
  void SetWorkspace(const Global<T>& workspace, TW_SITE) {
    matmul_settings(TW_CALL, id_).workspace = workspace.tw_view;
  }
  template <class T>
  void SetWorkspace(const T* first, int count, TW_SITE) {
    Global<T> workspace;
    workspace.SetGlobalBuffer(first, count);
    SetWorkspace(workspace, site);
  }

  template <bool sync = true>
  bool Iterate(bool accumulates = false, TW_SITE) {
    return multiply_next_tile(TW_CALL, id_, sync, accumulates);
  }
  template <bool sync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<Result>& c, std::uint8_t atomic = 0, bool is_sequential = false,
                  TW_SITE) {
    store_tile(TW_CALL, id_, {any(c), atomic, is_sequential, sync});
  }
  template <bool sync = true>
  void GetTensorC(const Global<Result>& c, const Local<Result>& copy, std::uint8_t atomic = 0,
                  bool is_sequential = false, TW_SITE) {
    store_tile(TW_CALL, id_, {any(c), atomic, is_sequential, sync}, false);
    store_tile(TW_CALL, id_, {any(copy), 0, is_sequential, sync});
  }
  template <bool sync = true>
  Global<Result> GetTensorC(std::uint8_t /*atomic*/ = 0, bool /*is_sequential*/ = false, TW_SITE) {
    return {await_tile_in_workspace(TW_CALL, id_)};
  }

  template <bool sync = true>
  void IterateAll(const Global<Result>& c, std::uint8_t atomic = 0, bool is_sequential = false,
                  bool leaves_answer = false, bool is_fake = false, TW_SITE) {
    multiply_all(TW_CALL, id_, {any(c), atomic, is_sequential, sync, leaves_answer}, is_fake);
  }
  template <bool sync = true>
  void IterateAll(const Local<Result>& c, std::uint8_t atomic = 0, TW_SITE) {
    static_assert(sync, "IterateAll into a LocalTensor is synchronous");
    multiply_all(TW_CALL, id_, {any(c), atomic});
  }
  void WaitIterateAll(TW_SITE) { await_answer(TW_CALL, id_); }
  void End(TW_SITE) { end_matmul(TW_CALL, id_); }

  void tw_open(const Call& call, const CubeTiling* tiling) {
    static constexpr MatmulKind kKind{matmul_operand<A>(),
                                      matmul_operand<B>(),
                                      matmul_operand<C>(),
                                      matmul_operand<Bias>(),
                                      is_served,
                                      config.intrinsicsCheck,
                                      config.enableSetBias,
                                      config.isBiasBatch,
                                      config.enableRelu,
                                      config.doMultiDataLoad || config.doSpecialMDL};
    static_assert(!config.enableMixDualMaster, "Tilewright does not model enableMixDualMaster");
    id_ = open_matmul(call, id_, kKind, tiling);
  }

 protected:
  int id_ = kUnbound;

 private:
  void set_extent(const Call& call, int m, int n, int k) {
    MatmulSettings& settings = matmul_settings(call, id_);
    if (m != -1) settings.m = m;
    if (n != -1) settings.n = n;
    if (k != -1) settings.k = k;
  }
  void set_scales(const Call& call, std::uint64_t scale, const GlobalView& scales) {
    MatmulSettings& settings = matmul_settings(call, id_);
    settings.has_scale = true;
    settings.scale = scale;
    settings.scales = scales;
  }
};

/// Opens the objects in the arguments of REGIST_MATMUL_OBJ. Each object is followed by its tiling,
/// though the last one's may be left out.
inline void open_matmuls(Site /*site*/) {}
template <class Object>
void open_matmuls(Site site, Object& object) {
  object.tw_open({"REGIST_MATMUL_OBJ", site}, nullptr);
}
template <class Object, class Tiling, class... Rest>
void open_matmuls(Site site, Object& object, Tiling tiling, Rest&&... rest) {
  if constexpr (std::is_null_pointer_v<Tiling>) {
    open_matmuls(site, object);
  } else {
    object.Init(tiling, nullptr, site);
  }
  open_matmuls(site, rest...);
}

/// Does the work of REGIST_MATMUL_OBJ. Returns true if this core must now return from the kernel,
/// because the objects belong to the other kind of core.
template <class First, class... Rest>
bool start_matmuls(Site site, AscendC::TPipe* /*pipe*/, void* workspace, First& first,
                   Rest&&... rest) {
  if (register_matmuls(1 + static_cast<int>(sizeof...(Rest)) / 2, !First::tw_is_served, workspace,
                       site))
    return true;
  open_matmuls(site, first, rest...);
  return false;
}

}  // namespace tilewright::compat

namespace AscendC {

/// A Matmul object that the cube core uses directly.
template <class A, class B, class C, class Bias = C,
          const auto& config = ::tilewright_yielding::CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulImpl : public tw_::MatmulBase<A, B, C, Bias, config, false> {
  static_assert(sizeof(Callbacks) > 0);

 public:
  void SetBatchNum(int32_t batchA, int32_t batchB, TW_SITE) {
    tw_::MatmulSettings& settings = tw_::matmul_settings(TW_CALL, this->id_);
    settings.batches_a = batchA;
    settings.batches_b = batchB;
  }
  template <template <class> class Tensor>
  void IterateBatch(const Tensor<typename C::T>& c, bool accumulates, uint8_t atomic,
                    bool isSequential, uint32_t strideA = 0, uint32_t strideB = 0,
                    uint32_t /*strideC*/ = 0, TW_SITE) {
    if (accumulates) tw_::refuse("IterateBatch with enPartialSum", site);
    const tw_::MatmulSettings& settings = tw_::matmul_settings(TW_CALL, this->id_);
    tw_::multiply_batch(TW_CALL, this->id_, {tw_::any(c), atomic, isSequential},
                        {settings.batches_a, settings.batches_b, strideA, strideB});
  }
};

/// A Matmul object that a vector core owns. The cube core of its group does the work.
template <class A, class B, class C, class Bias = C,
          const auto& config = ::tilewright_yielding::CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
class MatmulClient : public tw_::MatmulBase<A, B, C, Bias, config, true> {
  static_assert(sizeof(Callbacks) > 0);

 public:
  template <bool sync = true, bool leavesAnswer = false, template <class> class Tensor>
  void IterateBatch(const Tensor<typename C::T>& c, uint32_t batchA, uint32_t batchB,
                    bool isSequential, uint32_t strideA = 0, uint32_t strideB = 0,
                    uint32_t /*strideC*/ = 0, bool accumulates = false, uint8_t atomic = 0,
                    TW_SITE) {
    if (accumulates) tw_::refuse("IterateBatch with enPartialSum", site);
    tw_::multiply_batch(TW_CALL, this->id_, {tw_::any(c), atomic, isSequential, sync, leavesAnswer},
                        {batchA, batchB, strideA, strideB});
  }
  void WaitIterateBatch(TW_SITE) { tw_::await_answer(TW_CALL, this->id_); }
};

template <class A, class B, class C, class Bias = C,
          const auto& config = ::tilewright_yielding::CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>>
#ifdef ASCENDC_CUBE_ONLY
using Matmul = MatmulImpl<A, B, C, Bias, config, Callbacks>;
#else
using Matmul = MatmulClient<A, B, C, Bias, config, Callbacks>;
#endif

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}  // namespace matmul

#define REGIST_MATMUL_OBJ(...) \
  if (::tilewright::compat::start_matmuls(TW_HERE, __VA_ARGS__)) return;
