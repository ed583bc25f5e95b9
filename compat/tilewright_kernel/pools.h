// The ways to divide local memory, other than a TPipe's buffers.
#pragma once

#include "tilewright_kernel/queues.h"

namespace AscendC {
inline namespace tilewright_yielding {

template <TPosition position, uint32_t mostBuffers = 4>
class TBufPool {
 public:
  template <TPosition src, TPosition dst, int32_t depth, auto mask>
  bool InitBuffer(TQueBind<src, dst, depth, mask>& queue, uint8_t count, uint32_t bytes, TW_SITE) {
    queue.tw_id = tw_::make_queue(tw_id, {tw_::position_for(src), tw_::position_for(dst), depth},
                                  count, bytes, site);
    return true;
  }
  template <TPosition pos>
  bool InitBuffer(TBuf<pos>& buffer, uint32_t bytes, TW_SITE) {
    buffer.tw_id = tw_::make_buffer(tw_id, tw_::position_for(pos), bytes, site);
    return true;
  }
  template <class Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, TW_SITE) {
    return pool.tw_place(tw_id, bytes, nullptr, site);
  }
  template <class Pool, class Other, class = decltype(Other::tw_id)>
  bool InitBufPool(Pool& pool, uint32_t bytes, const Other& other, TW_SITE) {
    return pool.tw_place(tw_id, bytes, &other.tw_id, site);
  }
  void Reset(TW_SITE) { tw_::reset_pool(tw_id, site); }

  bool tw_place(int parent, uint32_t bytes, const int* over, tw_::Site site) {
    if (position != TPosition::GM && (position < TPosition::VECIN || position > TPosition::VECCALC))
      tw_::refuse("a TBufPool in the cube core's memories", site);
    tw_id = tw_::make_pool(parent, bytes, mostBuffers, over, site);
    return true;
  }

  int tw_id = tw_::kUnbound;
};

enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
 public:
  template <TPosition position, typename T>
  LocalTensor<T> Alloc(uint32_t count, TW_SITE) {
    const LocalTensor<T> tensor(position, next_, count, site);
    next_ += (tensor.GetLength() + tw_::kBlockBytes - 1) / tw_::kBlockBytes * tw_::kBlockBytes;
    return tensor;
  }
  template <TPosition position, typename T, uint32_t count>
  LocalTensor<T> Alloc(TW_SITE) {
    return Alloc<position, T>(count, site);
  }
  template <typename T>
  LocalTensor<T> Alloc(uint32_t count, TW_SITE) {
    return Alloc<kUsual, T>(count, site);
  }
  template <typename T, uint32_t count>
  LocalTensor<T> Alloc(TW_SITE) {
    return Alloc<kUsual, T>(count, site);
  }
  uint32_t GetCurAddr() const { return next_; }

 private:
  static constexpr TPosition kPositions[] = {TPosition::GM, TPosition::VECCALC,  TPosition::A1,
                                             TPosition::A2, TPosition::B2,       TPosition::CO1,
                                             TPosition::C2, TPosition::C2PIPE2GM};
  static constexpr TPosition kUsual = kPositions[static_cast<int>(memory)];

  uint32_t next_ = 0;
};

template <typename T, TPosition position>
bool PopStackBuffer(LocalTensor<T>& tensor, TW_SITE) {
  tensor = LocalTensor<T>(tw_::spare_memory(tw_::position_for(position), site));
  return true;
}

}  // namespace tilewright_yielding
}  // namespace AscendC
