// TPipe, queues and buffers. They are handles: the core holds their state.
#pragma once

#include "tilewright_kernel/events.h"

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
 public:
  template <typename T>
  LocalTensor<T> AllocTensor(TW_SITE) {
    return LocalTensor<T>(tw_::alloc_tensor(tw_id, site));
  }
  template <typename T>
  void AllocTensor(LocalTensor<T>& tensor, TW_SITE) {
    tensor = AllocTensor<T>(site);
  }
  template <typename T>
  void FreeTensor(const LocalTensor<T>& tensor, TW_SITE) {
    tw_::free_tensor(tw_id, tensor.tw_view, site);
  }

  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, TW_SITE) {
    return tw_::enqueue(tw_id, tensor.tw_view, nullptr, site);
  }
  template <TPosition from, TPosition to, typename T>
  bool EnQue(const LocalTensor<T>& tensor, TW_SITE) {
    const tw_::QueueShape hop{tw_::position_for(from), tw_::position_for(to), depth};
    return tw_::enqueue(tw_id, tensor.tw_view, &hop, site);
  }

  template <typename T>
  LocalTensor<T> DeQue(TW_SITE) {
    return LocalTensor<T>(tw_::dequeue(tw_id, site));
  }
  template <TPosition from, TPosition to, typename T>
  LocalTensor<T> DeQue(TW_SITE) {
    return DeQue<T>(site);
  }
  template <typename T>
  void DeQue(LocalTensor<T>& tensor, TW_SITE) {
    tensor = DeQue<T>(site);
  }

  int32_t GetTensorCountInQue() const { return tw_::waiting_tensors(tw_id); }
  bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
  bool VacantInQue() const { return GetTensorCountInQue() < depth; }
  bool HasIdleBuffer() const { return tw_::has_idle_buffer(tw_id); }
  void FreeAllEvent() { tw_::free_queue_events(tw_id); }

  int tw_id = tw_::kUnbound;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECOUT ? TPosition::GM : pos, depth, mask> {};

inline namespace tilewright_yielding {
template <TPosition pos, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<pos, TPosition::TSCM, depth, mask>;
}  // namespace tilewright_yielding

template <TPosition pos = TPosition::VECCALC>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get(TW_SITE) const {
    return LocalTensor<T>(tw_::whole_buffer(tw_id, TW_CALL));
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t count, TW_SITE) const {
    return GetWithOffset<T>(count, 0, site);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset, TW_SITE) const {
    LocalTensor<T> tensor(Get<uint8_t>(site)[byteOffset].tw_view);
    tensor.SetSize(count);
    return tensor;
  }

  // Kernels may use a TBuf like a queue, but these calls synchronise nothing.
  template <typename T>
  LocalTensor<T> AllocTensor(TW_SITE) const {
    return Get<T>(site);
  }
  template <typename T>
  LocalTensor<T> DeQue(TW_SITE) const {
    return Get<T>(site);
  }
  template <typename T>
  void EnQue(const LocalTensor<T>& /*tensor*/) const {}
  template <typename T>
  void FreeTensor(const LocalTensor<T>& /*tensor*/) const {}

  int tw_id = tw_::kUnbound;
};

class TPipe {
 public:
  TPipe(TW_SITE) { Init(site); }
  TPipe(const TPipe&) = default;
  TPipe& operator=(const TPipe&) = default;
  ~TPipe() { Destroy(); }

  void Init(TW_SITE) { tw_::open_pipe(this, site); }
  void Reset() { tw_::reset_pipe(this); }
  void Destroy() { tw_::close_pipe(this); }

  // The other methods are static and act on the core's state, so they work even through a copy of
  // the TPipe or a dangling pointer to it.
  template <TPosition src, TPosition dst, int32_t depth, auto mask>
  static bool InitBuffer(TQueBind<src, dst, depth, mask>& queue, uint8_t count, uint32_t bytes,
                         TW_SITE) {
    queue.tw_id =
        tw_::make_queue(tw_::kWholeMemory, {tw_::position_for(src), tw_::position_for(dst), depth},
                        count, bytes, site);
    return true;
  }
  template <TPosition pos>
  static bool InitBuffer(TBuf<pos>& buffer, uint32_t bytes, TW_SITE) {
    buffer.tw_id = tw_::make_buffer(tw_::kWholeMemory, tw_::position_for(pos), bytes, site);
    return true;
  }
  template <class Pool>
  static bool InitBufPool(Pool& pool, uint32_t bytes, TW_SITE) {
    return pool.tw_place(tw_::kWholeMemory, bytes, nullptr, site);
  }
  template <class Pool, class Other, class = decltype(Other::tw_id)>
  static bool InitBufPool(Pool& pool, uint32_t bytes, const Other& other, TW_SITE) {
    return pool.tw_place(tw_::kWholeMemory, bytes, &other.tw_id, site);
  }

  static TEventID FetchEventID(HardEvent event, TW_SITE) {
    return static_cast<TEventID>(tw_::fetch_event(tw_::route(event), false, site));
  }
  template <HardEvent event>
  static TEventID FetchEventID(TW_SITE) {
    return FetchEventID(event, site);
  }
  template <HardEvent event>
  static TEventID AllocEventID(TW_SITE) {
    return static_cast<TEventID>(tw_::fetch_event(tw_::route(event), true, site));
  }
  template <HardEvent event>
  static void ReleaseEventID(TEventID id) {
    tw_::release_event(tw_::route(event), id);
  }
};

inline TPipe* GetTPipePtr() { return static_cast<TPipe*>(tw_::live_pipe()); }

}  // namespace AscendC

using AscendC::GetTPipePtr;
