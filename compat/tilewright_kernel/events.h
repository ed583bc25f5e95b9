// Flags and barriers.
#pragma once

#include "tilewright_kernel/tensors.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_MTE1, PIPE_FIX, PIPE_ALL };
enum event_t : int32_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace AscendC {

using ::event_t;
using ::pipe_t;
using TEventID = int8_t;

#define TW_EVENT(from, to) from##_##to = PIPE_##from * PIPE_ALL + PIPE_##to
#define TW_EVENTS(from)                                                             \
  TW_EVENT(from, S), TW_EVENT(from, V), TW_EVENT(from, MTE2), TW_EVENT(from, MTE3), \
      TW_EVENT(from, M), TW_EVENT(from, MTE1), TW_EVENT(from, FIX)
enum class HardEvent : uint8_t {
  TW_EVENTS(S),
  TW_EVENTS(V),
  TW_EVENTS(MTE2),
  TW_EVENTS(MTE3),
  TW_EVENTS(M),
  TW_EVENTS(MTE1),
  TW_EVENTS(FIX),
};
#undef TW_EVENTS
#undef TW_EVENT

}  // namespace AscendC

namespace tilewright::compat {

static_assert(PIPE_MTE3 == static_cast<int>(Pipe::Mte3) && PIPE_ALL == static_cast<int>(Pipe::All));

constexpr Route route(int from, int to) { return {static_cast<Pipe>(from), static_cast<Pipe>(to)}; }
constexpr Route route(AscendC::HardEvent event) {
  return route(static_cast<int>(event) / PIPE_ALL, static_cast<int>(event) % PIPE_ALL);
}

}  // namespace tilewright::compat

inline void set_flag(pipe_t from, pipe_t to, int32_t id, TW_SITE) {
  tilewright::npu::set_flag(tilewright::compat::route(from, to), id, site);
}
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, TW_SITE) {
  tilewright::npu::wait_flag(tilewright::compat::route(from, to), id, site);
}
inline void pipe_barrier(pipe_t pipe, TW_SITE) {
  tilewright::npu::pipe_barrier(static_cast<tilewright::npu::Pipe>(pipe), site);
}

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id, TW_SITE) {
  tw_::set_flag(tw_::route(event), id, site);
}
template <HardEvent event>
void WaitFlag(int32_t id, TW_SITE) {
  tw_::wait_flag(tw_::route(event), id, site);
}
template <pipe_t pipe>
void PipeBarrier(TW_SITE) {
  ::pipe_barrier(pipe, site);
}
/// On the device this only stops the compiler from reordering instructions. The model never
/// reorders them.
inline void Barrier() {}

template <pipe_t from, pipe_t to>
class TQueSync {
 public:
  void SetFlag(TEventID id, TW_SITE) { ::set_flag(from, to, id, site); }
  void WaitFlag(TEventID id, TW_SITE) { ::wait_flag(from, to, id, site); }
};

template <bool isAIVOnly = true>
void SyncAll(TW_SITE) {
  tw_::sync_all(!isAIVOnly, site);
}
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& scratch,
             int32_t cores = 0, TW_SITE) {
  tw_::sync_through_memory(flags.tw_view, scratch.tw_view, cores, site);
}
template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& /*scratch*/,
           int32_t block, int32_t event, TW_SITE) {
  tw_::signal_core(flags.tw_view, block, event, site);
}
template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& flags, const LocalTensor<int32_t>& /*scratch*/,
            int32_t block, int32_t event, TW_SITE) {
  tw_::await_core(flags.tw_view, block, event, site);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(int64_t id, TW_SITE) {
  tw_::set_cross_core_flag(mode, static_cast<tw_::Pipe>(pipe), id, site);
}
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(int64_t id, TW_SITE) {
  tw_::wait_cross_core_flag(mode, id, site);
}

}  // namespace AscendC
