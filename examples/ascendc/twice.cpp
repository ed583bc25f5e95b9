// A kernel with a race, for the checker to find: nothing makes Muls wait for the copy.
#include "kernel_operator.h"
#include "tikicpulib.h"
using namespace AscendC;

extern "C" __global__ __aicore__ void twice(GM_ADDR x) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 256);
  const LocalTensor<float> tile = buffer.Get<float>();
  GlobalTensor<float> in;
  in.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
  DataCopy(tile, in, 64);
  Muls(tile, tile, 2.0f, 64);
}

int main() {
  auto* const x = static_cast<uint8_t*>(GmAlloc(256));
  ICPU_RUN_KF(twice, 8, x);
  GmFree(x);
}
