#include "chip/registers/vector.h"

namespace tilewright::npu {

Vector interleaved(const Vector& halves, int width, bool undoes) {
  const int half = halves.size / width / 2;
  if (undoes)
    return rearranged(halves, width, halves.size,
                      [=](int i) { return i < half ? 2 * i : 2 * (i - half) + 1; });
  return rearranged(halves, width, halves.size, [=](int i) { return i / 2 + i % 2 * half; });
}

Vector joined(const Vector& first, const Vector& second) {
  Vector whole = first;
  whole.size = kMostVectorBytes;
  whole.depend_on(second);
  std::copy_n(second.bytes.begin(), kVectorBytes, &whole.bytes[kVectorBytes]);
  second.garbage.bytes.for_each_run([&](Range run) {
    whole.garbage.add(ByteSet({run.first + kVectorBytes, run.last + kVectorBytes}),
                      second.garbage.origin);
  });
  return whole;
}

Vector half_of(const Vector& whole, int half) {
  constexpr int kWidth = 8;
  return rearranged(whole, kWidth, kVectorBytes,
                    [=](int i) { return i + half * kVectorBytes / kWidth; });
}

}  // namespace tilewright::npu
