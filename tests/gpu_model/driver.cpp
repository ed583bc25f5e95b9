// Stands in for the CUDA driver and NVRTC. "Machine code" is the source itself, and loading it
// calls back to the tests, which build it for the host.
#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "grid.h"

namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidImage = 200;
constexpr int kInvalidContext = 201;
constexpr int kLaunchFailed = 719;
constexpr int kTooLarge = 720;

thread_local int contexts = 0;

template <class T>
int give(T* result, T value) {
  *result = value;
  return kSuccess;
}

std::string& source_of(void* program) { return *static_cast<std::string*>(program); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// What the tests set and read.
struct Model {
  const char* (*build)(const char* source);
  int launches;
  int waits;
  int own_allocations;
  void* stream;
} model_state;

int nvrtcCreateProgram(void** program, const char* source, const char*, int, void*, void*) {
  return give<void*>(program, new std::string(source));
}
int nvrtcDestroyProgram(void** program) {
  delete &source_of(*program);
  return kSuccess;
}
int nvrtcGetNumSupportedArchs(int* length) { return give(length, 1); }
int nvrtcGetSupportedArchs(int* known) { return give(known, 88); }
int nvrtcCompileProgram(void*, int, const char* const*) { return kSuccess; }
int nvrtcGetCUBINSize(void* program, size_t* bytes) {
  return give(bytes, source_of(program).size());
}
int nvrtcGetCUBIN(void* program, char* binary) {
  source_of(program).copy(binary, std::string::npos);
  return kSuccess;
}

int cuInit(unsigned) { return kSuccess; }
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuGetErrorString(int, const char** meaning) { return give(meaning, "the model refused"); }
int cuDeviceGet(int* device, int number) {
  return number < 2 ? give(device, number) : kInvalidDevice;
}
int cuDeviceGetAttribute(int* value, int which, int) {
  return give(value, which == 16 ? model::kResidentBlocks : 8);
}
int cuDevicePrimaryCtxRetain(void** context, int) { return give<void*>(context, &model_state); }
int cuCtxPushCurrent_v2(void*) { return give(&contexts, contexts + 1); }
int cuCtxPopCurrent_v2(void**) { return give(&contexts, contexts - 1); }
int cuCtxSynchronize() { return give(&model_state.waits, model_state.waits + 1); }
int cuThreadExchangeStreamCaptureMode(int*) { return kSuccess; }

int cuModuleLoadData(void** module, const char* image) {
  *module = dlopen(model_state.build(image), RTLD_NOW);
  return *module == nullptr ? kInvalidImage : kSuccess;
}
int cuModuleGetFunction(void** function, void* module, const char* name) {
  return dlsym(module, name) == nullptr ? kInvalidImage
                                        : give(function, dlsym(module, "model_entry"));
}
int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void*, int, size_t) {
  return give(blocks, 1);
}

int cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return give(memory, std::malloc(bytes));
}
int cuMemAllocAsync(void** memory, size_t bytes, void*) {
  ++model_state.own_allocations;
  return give(memory, std::malloc(bytes));
}
int cuMemFreeAsync(void* memory, void*) {
  std::free(memory);
  return kSuccess;
}
int cuMemsetD32Async(void* memory, unsigned value, size_t words, void*) {
  for (size_t i = 0; i < words; ++i) static_cast<unsigned*>(memory)[i] = value;
  return kSuccess;
}

static int launch(void* function, unsigned blocks, unsigned threads, void* stream,
                  void** parameters, bool together) {
  if (contexts != 1) return kInvalidContext;
  if (together && blocks > model::kResidentBlocks) return kTooLarge;
  ++model_state.launches;
  model_state.stream = stream;
  return model::run_grid(reinterpret_cast<model::Entry>(function), parameters[0], blocks, threads,
                         together)
             ? kSuccess
             : kLaunchFailed;
}
int cuLaunchKernel(void* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void* stream, void** parameters, void**) {
  return launch(function, blocks, threads, stream, parameters, false);
}
int cuLaunchCooperativeKernel(void* function, unsigned blocks, unsigned, unsigned, unsigned threads,
                              unsigned, unsigned, unsigned, void* stream, void** parameters) {
  return launch(function, blocks, threads, stream, parameters, true);
}
}
// NOLINTEND(readability-identifier-naming)
