// The one device, with its streams and events. Work is done as it is queued, which is a valid order
// for any streams, so nothing here ever has to wait.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <atomic>
#include <chrono>

#include "device.h"

namespace tilewright::torch_device {
namespace {

using Time = std::chrono::steady_clock::time_point;

thread_local c10::StreamId current_stream = 0;

c10::Stream stream_with(c10::StreamId id) { return c10::Stream(c10::Stream::UNSAFE, npu(), id); }

/// Every index names the one device, as scripts often take theirs from a cluster's settings.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return npu().type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return npu(); }
  c10::Device exchangeDevice(c10::Device /*device*/) const override { return npu(); }
  void setDevice(c10::Device /*device*/) const override {}
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  void synchronizeDevice(c10::DeviceIndex /*device*/) const override {}

  c10::Stream getStream(c10::Device /*device*/) const noexcept override {
    return stream_with(current_stream);
  }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream_with(0); }
  c10::Stream getNewStream(c10::Device /*device*/, int /*priority*/) const override {
    static std::atomic<c10::StreamId> latest = 0;
    return stream_with(++latest);
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    return stream_with(std::exchange(current_stream, stream.id()));
  }
  bool queryStream(const c10::Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const c10::Stream& /*stream*/) const override {}

  void record(void** event, const c10::Stream& /*stream*/, c10::DeviceIndex device,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(std::exchange(*event, new Time(std::chrono::steady_clock::now())), device);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Time*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
  double elapsedTime(void* first, void* last, c10::DeviceIndex /*device*/) const override {
    const auto elapsed = *static_cast<Time*>(last) - *static_cast<Time*>(first);
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  c10::Device getDeviceFromPtr(void* /*data*/) const override { return npu(); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
  // The CPU's kernels draw the random numbers, and accept no other generator.
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*device*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
  at::Generator getNewGenerator(c10::DeviceIndex /*device*/) const override {
    return at::detail::createCPUGenerator();
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool kHasHooks = (at::RegisterPrivateUse1HooksInterface(new Hooks), true);

}  // namespace
}  // namespace tilewright::torch_device
