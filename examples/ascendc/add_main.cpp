// tilewright cc add_main.cpp -o add && ./add
#include <cstdio>

#include "add.cpp"  // NOLINT(bugprone-suspicious-include): the entry is a template.
#include "tikicpulib.h"

int main() {
  constexpr int kLength = 100'003;
  auto* x = static_cast<float*>(GmAlloc(kLength * sizeof(float)));
  auto* y = static_cast<float*>(GmAlloc(kLength * sizeof(float)));
  auto* z = static_cast<float*>(GmAlloc(kLength * sizeof(float)));
  auto* tiling = static_cast<AddTiling*>(GmAlloc(sizeof(AddTiling)));
  tiling->length = kLength;
  for (int i = 0; i < kLength; ++i) {
    x[i] = static_cast<float>(i);
    y[i] = 0.5F;
  }

  const auto address = [](void* data) { return static_cast<GM_ADDR>(data); };
  ICPU_RUN_KF(add<float>, 8, address(x), address(y), address(z), nullptr, address(tiling));

  int wrong = 0;
  for (int i = 0; i < kLength; ++i) wrong += z[i] == x[i] + y[i] ? 0 : 1;
  std::printf("%d of %d sums are wrong\n", wrong, kLength);
  for (void* data : std::initializer_list<void*>{x, y, z, tiling}) GmFree(data);
  return wrong == 0 ? 0 : 1;
}
