#include "runtime/gpu.h"

#include <array>
#include <atomic>

#include "base/check.h"
#include "prelude/cuda/launch.h"
#include "runtime/library.h"

namespace tilewright::runtime {
namespace {

// From the driver's interface.
constexpr int kMultiprocessorCount = 16;
constexpr int kMajorVersion = 75;
constexpr int kMinorVersion = 76;
constexpr unsigned kPortableAndMapped = 3;
constexpr int kRelaxedCapture = 2;

const OptionalLibrary& library() {
  static const OptionalLibrary kDriver(
      "TILEWRIGHT_CUDA_DRIVER", {"libcuda.so.1"},
      "the tensors are on a GPU, but the NVIDIA driver cannot be loaded. Install it");
  return kDriver;
}

template <class... Parameters>
class DriverCall {
 public:
  explicit DriverCall(const char* name)
      : name_(name), function_(library().function<int(Parameters...)>(name)) {}

  void operator()(Parameters... arguments) const {
    const int status = function_(arguments...);
    if (status == 0) return;
    const char* meaning = nullptr;
    library().function<int(int, const char**)>("cuGetErrorString")(status, &meaning);
    throw Error(text("the CUDA driver failed in {}: {} (error {})", name_,
                     meaning == nullptr ? "unknown" : meaning, status));
  }
  /// For clean-up, which may come after the driver has shut down.
  void quietly(Parameters... arguments) const { function_(arguments...); }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

/// Handles and device addresses are all the size of a pointer.
struct Driver {
  Driver() { DriverCall<unsigned>("cuInit")(0); }

  DriverCall<int*> get_version{"cuDriverGetVersion"};
  DriverCall<int*, int> get_device{"cuDeviceGet"};
  DriverCall<int*, int, int> get_attribute{"cuDeviceGetAttribute"};
  DriverCall<void**, int> retain_context{"cuDevicePrimaryCtxRetain"};
  DriverCall<void*> push_context{"cuCtxPushCurrent_v2"};
  DriverCall<void**> pop_context{"cuCtxPopCurrent_v2"};
  DriverCall<> synchronise{"cuCtxSynchronize"};
  DriverCall<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  DriverCall<void**, const void*> load_module{"cuModuleLoadData"};
  DriverCall<void**, void*, const char*> get_function{"cuModuleGetFunction"};
  DriverCall<int*, void*, int, size_t> occupancy{"cuOccupancyMaxActiveBlocksPerMultiprocessor"};
  DriverCall<void**, size_t, unsigned> allocate_on_host{"cuMemHostAlloc"};
  DriverCall<void**, size_t, void*> allocate{"cuMemAllocAsync"};
  DriverCall<void*, void*> free{"cuMemFreeAsync"};
  DriverCall<void*, unsigned, size_t, void*> fill_words{"cuMemsetD32Async"};
  template <class... More>
  using Launch = DriverCall<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                            unsigned, void*, void**, More...>;
  Launch<void**> launch{"cuLaunchKernel"};
  Launch<> launch_together{"cuLaunchCooperativeKernel"};
};

const Driver& driver() {
  static const Driver kDriver;
  return kDriver;
}

/// The primary context of each device that has been used.
std::array<std::atomic<void*>, 256> contexts;

/// Setting up is no part of a graph, so it may happen while one is being captured.
class OutsideCapture {
 public:
  OutsideCapture() { driver().exchange_capture_mode(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { calls_.exchange_capture_mode.quietly(&mode_); }

 private:
  const Driver& calls_ = driver();
  int mode_ = kRelaxedCapture;
};

}  // namespace

Gpu::Gpu(int device) {
  driver().get_device(&device_, device);
  void* context = contexts.at(device);
  if (context == nullptr) {
    driver().retain_context(&context, device_);
    contexts.at(device) = context;
  }
  driver().push_context(context);
}

Gpu::~Gpu() {  // NOLINT(*-exception-escape): the driver is loaded by now.
  void* context = nullptr;
  driver().pop_context.quietly(&context);
}

int Gpu::attribute(int which) const {
  int value = 0;
  driver().get_attribute(&value, which, device_);
  return value;
}

int Gpu::architecture() const { return 10 * attribute(kMajorVersion) + attribute(kMinorVersion); }

Gpu::Function Gpu::load(const std::string& binary, const char* entry_point) const {
  const OutsideCapture outside;
  void* module = nullptr;
  driver().load_module(&module, binary.data());
  // It is never unloaded: a stream or a captured graph may use it after its kernel has gone.
  Function function;
  driver().get_function(&function.handle, module, entry_point);
  driver().occupancy(&function.resident_blocks, function.handle, prelude::kBlockThreads, 0);
  function.resident_blocks *= attribute(kMultiprocessorCount);
  return function;
}

prelude::Fault* Gpu::new_fault_record() const {
  const OutsideCapture outside;
  void* memory = nullptr;
  driver().allocate_on_host(&memory, sizeof(prelude::Fault), kPortableAndMapped);
  return new (memory) prelude::Fault;
}

void Gpu::synchronise_all() {
  for (int device = 0; device < count(contexts); ++device) {
    if (contexts[device] == nullptr) continue;
    const Gpu current(device);
    driver().synchronise();
  }
}

int Gpu::driver_version() {
  int version = 0;
  driver().get_version(&version);
  return version / 1000;
}

std::shared_ptr<void> Gpu::allocate(std::int64_t bytes, void* stream) const {
  void* memory = nullptr;
  driver().allocate(&memory, bytes, stream);
  return {memory, [stream](void* allocated) { driver().free.quietly(allocated, stream); }};
}

void Gpu::clear(void* memory, std::int64_t bytes, void* stream) const {
  driver().fill_words(memory, 0, bytes / 4, stream);
}

void Gpu::launch(const Function& function, int blocks, bool together, void* parameter,
                 void* stream) const {
  constexpr int kThreads = prelude::kBlockThreads;
  if (together)
    return driver().launch_together(function.handle, blocks, 1, 1, kThreads, 1, 1, 0, stream,
                                    &parameter);
  driver().launch(function.handle, blocks, 1, 1, kThreads, 1, 1, 0, stream, &parameter, nullptr);
}

}  // namespace tilewright::runtime
