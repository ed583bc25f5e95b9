// SIMT code: its launch, indices, barriers and warps. Most calls have a C-style name, which is
// global, and another in AscendC::Simt.
#pragma once

#include "tilewright_950/registers.h"
#include "tilewright_950/scalar_unit.h"

inline namespace tilewright_yielding {

struct dim3 {
  constexpr dim3(tilewright::compat::Integer first = 1, tilewright::compat::Integer second = 1,
                 tilewright::compat::Integer third = 1)
      : x(static_cast<unsigned>(first)),
        y(static_cast<unsigned>(second)),
        z(static_cast<unsigned>(third)) {}

  unsigned x, y, z;
};

}  // namespace tilewright_yielding

namespace tilewright::compat {

/// Tracks how far a thread has got, so that the model can tell which lanes of a warp are at the
/// same point. Tilewright's source rewriting (src/toolchain/watching.h) puts one at the start of
/// each thread function, and one around each loop in it.
class ThreadScope {
 public:
  explicit ThreadScope(std::int64_t most_threads, int line = __builtin_LINE(),
                       const char* file = __builtin_FILE()) {
    enter_scope(progress_, {file, line}, most_threads);
  }
  ThreadScope(const ThreadScope&) = delete;
  ~ThreadScope() { leave_scope(progress_); }

  void reach(int statement, int line) { reach_statement(progress_, statement, line); }
  void start_lap() { npu::start_lap(progress_); }

 private:
  Progress progress_;
};

/// The size of a `__ubuf__` object. It is 0 for an array of no stated length, whose size is set by
/// the launch.
template <class Object>
inline constexpr std::size_t kDeclaredBytes = sizeof(Object);
template <class Element>
inline constexpr std::size_t kDeclaredBytes<Element[]> = 0;

/// The memory of a `__ubuf__` variable that is declared in a function. Each declaration passes its
/// own lambda, whose unique type gives it its own instance of this template, and so its own `key`.
template <class Object, class Declaration>
Object& local_named(const char* name, Declaration, Site site = here()) {
  static char key;
  return *static_cast<Object*>(local_array(kDeclaredBytes<Object>, name, &key, site));
}

/// Stands for a `__ubuf__` array that is declared outside any function. Each core has its own copy
/// of the array, so the address is looked up at each use.
template <class Array>
struct LocalArray {
  static_assert(std::is_array_v<Array>,
                "outside a function, the model has __ubuf__ arrays only; declare an array of one");
  using Element = std::remove_extent_t<Array>;

  constexpr LocalArray(const char* given, Site declared = here()) : name(given), site(declared) {}
  operator Element*() const {
    return static_cast<Element*>(local_array(kDeclaredBytes<Array>, name, this, site));
  }
  template <class Other>
  explicit operator Other*() const {
    return reinterpret_cast<Other*>(this->operator Element*());
  }

  const char* name;
  Site site;
};

/// The type of `threadIdx`, `blockDim`, `blockIdx` and `gridDim`.
template <BuiltIn which>
struct BuiltInAxes {
  template <int axis>
  struct Along {
    operator std::uint32_t() const { return read_built_in(which, axis, {}); }
  };
  Along<0> x;
  Along<1> y;
  Along<2> z;
};

/// The first argument of a launch of threads. It also captures the caller's file and line, since
/// the launch's parameter pack leaves no room for the usual trailing TW_SITE.
struct ThreadCounts {
  ThreadCounts(const ::tilewright_yielding::dim3& given, Site where = here())
      : extent(extent_of(given)), site(where) {}
  Extent extent;
  Site site;
};

template <auto function, class... Arguments>
void launch_threads(const char* name, const ThreadCounts& counts, Arguments... arguments) {
  auto body = [=]() mutable { function(arguments...); };
  run_threads(
      {name, counts.site}, counts.extent,
      [](void* erased) { (*static_cast<decltype(body)*>(erased))(); }, &body, sizeof body);
}

template <class... Arguments>
using IfNoThreads = std::enable_if_t<!(
    std::is_same_v<std::decay_t<Arguments>, ::tilewright_yielding::dim3> || ...)>;

template <class T>
T with_warp(const Call& call, WarpOp op, T value, std::int64_t lane = 0, std::int64_t width = 0) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t), "a warp's lanes exchange at most 64 bits");
  return from_bits<T>(call_with_warp(call, op, type_of<T>(), bits_of(value), lane, width));
}

}  // namespace tilewright::compat

#define TW_LAUNCH(Name)                                                \
  template <auto function, typename... Arguments>                      \
  void Name(const tw_::ThreadCounts& counts, Arguments... arguments) { \
    tw_::launch_threads<function>(#Name, counts, arguments...);        \
  }
#define TW_VECTOR_CALL(Name)                                                                 \
  template <auto function, typename... Arguments, typename = tw_::IfNoThreads<Arguments...>> \
  void Name(Arguments&&... arguments) {                                                      \
    const tw_::VectorScope scope(tw_::Site{});                                               \
    function(arguments...);                                                                  \
  }
#define TW_WARP_CALLS(barrier, all, any, ballot, active, sum, highest, lowest, shuffle, up, down, \
                      across)                                                                     \
  inline void barrier(TW_SITE) { ::tilewright::npu::wait_for_threads(TW_CALL); }                  \
  inline uint32_t ballot(int32_t predicate, TW_SITE) { return TW_WITH_WARP(Ballot, predicate); }  \
  inline uint32_t active(TW_SITE) { return TW_WITH_WARP(Ballot, 1); }                             \
  inline int32_t all(int32_t predicate, TW_SITE) { return TW_WITH_WARP(All, predicate); }         \
  inline int32_t any(int32_t predicate, TW_SITE) { return TW_WITH_WARP(Ballot, predicate) != 0; } \
  TW_WARP_REDUCTION(sum, Sum)                                                                     \
  TW_WARP_REDUCTION(highest, Max)                                                                 \
  TW_WARP_REDUCTION(lowest, Min)                                                                  \
  TW_SHUFFLE(shuffle, Shuffle)                                                                    \
  TW_SHUFFLE(up, ShuffleUp) TW_SHUFFLE(down, ShuffleDown) TW_SHUFFLE(across, ShuffleXor)
#define TW_WITH_WARP(op, ...) \
  ::tilewright::compat::with_warp(TW_CALL, ::tilewright::npu::WarpOp::op, __VA_ARGS__)
#define TW_WARP_REDUCTION(Name, op) \
  template <typename T>             \
  T Name(T value, TW_SITE) {        \
    return TW_WITH_WARP(op, value); \
  }
#define TW_SHUFFLE(Name, op)                                   \
  template <typename T>                                        \
  T Name(T value, int64_t lane, int32_t width = 32, TW_SITE) { \
    return TW_WITH_WARP(op, value, lane, width);               \
  }

inline namespace tilewright_yielding {

inline constexpr tilewright::compat::BuiltInAxes<tilewright::npu::BuiltIn::ThreadIndex> threadIdx{};
inline constexpr tilewright::compat::BuiltInAxes<tilewright::npu::BuiltIn::ThreadCount> blockDim{};
inline constexpr tilewright::compat::BuiltInAxes<tilewright::npu::BuiltIn::BlockIndex> blockIdx{};
inline constexpr tilewright::compat::BuiltInAxes<tilewright::npu::BuiltIn::BlockCount> gridDim{};
inline constexpr int32_t warpSize = 32;

inline int32_t laneid(TW_SITE) {
  return tilewright::npu::read_built_in(tilewright::npu::BuiltIn::Lane, 0, site);
}
inline uint32_t lanemask_eq(TW_SITE) { return 1U << laneid(site); }
inline uint32_t lanemask_lt(TW_SITE) { return lanemask_eq(site) - 1; }
inline uint32_t lanemask_le(TW_SITE) { return 2 * lanemask_eq(site) - 1; }
inline uint32_t lanemask_gt(TW_SITE) { return ~lanemask_le(site); }
inline uint32_t lanemask_ge(TW_SITE) { return ~lanemask_lt(site); }

}  // namespace tilewright_yielding

TW_WARP_CALLS(asc_syncthreads, asc_all, asc_any, asc_ballot, asc_activemask, asc_reduce_add,
              asc_reduce_max, asc_reduce_min, asc_shfl, asc_shfl_up, asc_shfl_down, asc_shfl_xor)

// The model makes every store visible at once, so a fence has nothing to do.
inline void asc_threadfence() {}
inline void asc_threadfence_block() {}
inline void asc_nop() {}

template <typename T>
std::remove_cv_t<T> asc_ldcg(T* address, TW_SITE) {
  std::remove_cv_t<T> value;
  tilewright::npu::load_uncached(TW_CALL, &value, const_cast<std::remove_cv_t<T>*>(address),
                                 sizeof value);
  return value;
}
template <typename T>
std::remove_cv_t<T> asc_ldca(T* address) {
  return *address;
}
template <typename T>
void asc_stcg(T* address, tilewright::compat::As<std::remove_cv_t<T>> value) {
  *address = value;
}
template <typename T>
void asc_stwt(T* address, tilewright::compat::As<std::remove_cv_t<T>> value) {
  *address = value;
}
inline void asc_dcci_single(const volatile void* address) {
  tilewright::npu::drop_thread_cache(const_cast<const void*>(address));
}
inline void asc_dcci_entire(const volatile void* /*address*/) {
  tilewright::npu::drop_thread_cache(nullptr);
}

inline bool __isGlobal(const volatile void* address) {
  return tilewright::npu::space_of(address) == tilewright::npu::Space::Global;
}
inline bool __isUbuf(const volatile void* address) {
  return tilewright::npu::space_of(address) == tilewright::npu::Space::Local;
}
inline bool __isLocal(const volatile void* address) {
  return tilewright::npu::space_of(address) == tilewright::npu::Space::Stack;
}

namespace AscendC {

TW_LAUNCH(asc_vf_call)
TW_VECTOR_CALL(asc_vf_call)
TW_VECTOR_CALL(VF_CALL)

namespace Simt {

using Dim3 = ::tilewright_yielding::dim3;
using AscendC::AtomicAdd, AscendC::AtomicSub, AscendC::AtomicMax, AscendC::AtomicMin,
    AscendC::AtomicExch, AscendC::AtomicCas, AscendC::AtomicAnd, AscendC::AtomicOr,
    AscendC::AtomicXor, AscendC::AtomicInc, AscendC::AtomicDec;

TW_LAUNCH(VF_CALL)

#define TW_BUILT_IN(Name, which)                                \
  template <int32_t axis = 0>                                   \
  uint32_t Name(TW_SITE) {                                      \
    return tw_::read_built_in(tw_::BuiltIn::which, axis, site); \
  }
TW_BUILT_IN(GetThreadIdx, ThreadIndex)
TW_BUILT_IN(GetThreadNum, ThreadCount)
TW_BUILT_IN(GetBlockIdx, BlockIndex)
TW_BUILT_IN(GetBlockNum, BlockCount)
#undef TW_BUILT_IN
constexpr int32_t GetWarpSize() { return 32; }

TW_WARP_CALLS(ThreadBarrier, WarpAllSync, WarpAnySync, WarpBallotSync, WarpActiveMask,
              WarpReduceAddSync, WarpReduceMaxSync, WarpReduceMinSync, WarpShflSync, WarpShflUpSync,
              WarpShflDownSync, WarpShflXorSync)
inline void ThreadFence() {}

}  // namespace Simt
}  // namespace AscendC

#undef TW_SHUFFLE
#undef TW_WARP_REDUCTION
#undef TW_WITH_WARP
#undef TW_WARP_CALLS
#undef TW_VECTOR_CALL
#undef TW_LAUNCH
