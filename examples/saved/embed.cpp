// Prints the embedding of one sentence, given as token ids. It needs no Python and no compiler to
// run.
//
//   python save_minilm.py
//   c++ -I. embed.cpp minilm.so -Wl,-rpath,'$ORIGIN' -o embed
//   PATH= ./embed 101 7592 2088 102
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "minilm.h"

namespace {

void expect_success(int status) {
  if (status == TILEWRIGHT_OK) return;
  std::fprintf(stderr, "%s\n", minilm_error());
  std::exit(1);  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::int64_t> tokens;
  for (int i = 1; i < argc; ++i) tokens.push_back(std::strtoll(argv[i], nullptr, 10));

  tilewright_tensor tensors[minilm_tensor_count] = {
      {tokens.data(), TILEWRIGHT_INT64, 2, {1, argc - 1}}};
  expect_success(minilm_describe(tensors, minilm_tensor_count));
  std::vector<float> embedding(tensors[1].shape[1]);
  tensors[1].data = embedding.data();
  expect_success(minilm_run(tensors, minilm_tensor_count));

  for (const float element : embedding) std::printf("%.7f\n", element);
}
