// Loops that find what the processor can do at best. They share no code with Tilewright, so a fault
// in the compiler cannot lower the limits that it is measured against. limits.py builds them.
#include <omp.h>

#include <array>
#include <cstdint>

namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
using Floats [[gnu::vector_size(kVectorBytes)]] = float;
constexpr int kLanes = kVectorBytes / sizeof(float);

}  // namespace

/// Runs enough independent chains to hide the latency. Gives how many multiply-adds that was.
extern "C" std::int64_t multiply_and_add(std::int64_t steps, float factor, float* result) {
  constexpr int kChains = 12;
  std::int64_t done = 0;
  float total = 0;
#pragma omp parallel reduction(+ : done, total)
  {
    std::array<Floats, kChains> sums{};
    for (int chain = 0; chain < kChains; ++chain) sums[chain] += static_cast<float>(chain);
    for (std::int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (int chain = 0; chain < kChains; ++chain) sums[chain] = sums[chain] * factor + factor;
    }
    for (const Floats& sum : sums) total += sum[0];
    done = steps * kChains * kLanes;
  }
  *result = total;
  return done;
}

/// Reads a word of each cache line. A thread reads several places at once, which is faster than
/// one.
extern "C" float read_memory(const float* data, std::int64_t length) {
  constexpr int kStreams = 4;
  constexpr int kLine = 16;
  float total = 0;
#pragma omp parallel reduction(+ : total)
  {
    const std::int64_t share = length / omp_get_num_threads() / kStreams / kLine * kLine;
    const float* const mine = data + share * kStreams * omp_get_thread_num();
    std::array<float, kStreams> sums{};
    for (std::int64_t i = 0; i < share; i += kLine) {
#pragma GCC unroll 4
      for (int stream = 0; stream < kStreams; ++stream) sums[stream] += mine[stream * share + i];
    }
    for (const float sum : sums) total += sum;
  }
  return total;
}
