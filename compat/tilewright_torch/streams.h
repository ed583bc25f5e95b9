// The devices, streams and guards of `torch_npu`, as thin wrappers around PyTorch's own.
#pragma once

#include <c10/core/DeviceGuard.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "acl/acl_rt.h"

namespace c10_npu {

inline c10::Device tw_device(c10::DeviceIndex index = 0) {
  return {c10::DeviceType::PrivateUse1, std::max<c10::DeviceIndex>(index, 0)};
}
inline c10::impl::VirtualGuardImpl tw_guard() {
  return c10::impl::VirtualGuardImpl(c10::DeviceType::PrivateUse1);
}

class NPUStream {
 public:
  explicit NPUStream(c10::Stream stream) : stream_(stream) {}

  /// A stream has no state here, so its handle only needs to be distinct and not null.
  aclrtStream stream(bool /*empties_queue*/ = true) const {
    return reinterpret_cast<aclrtStream>(static_cast<uintptr_t>(id()) + 1);
  }
  operator aclrtStream() const { return stream(); }
  operator c10::Stream() const { return stream_; }
  bool operator==(const NPUStream& other) const { return stream_ == other.stream_; }

  c10::Stream unwrap() const { return stream_; }
  c10::StreamId id() const { return stream_.id(); }
  c10::Device device() const { return stream_.device(); }
  c10::DeviceIndex device_index() const { return stream_.device_index(); }
  bool query() const { return stream_.query(); }
  void synchronize() const { stream_.synchronize(); }

 private:
  c10::Stream stream_;
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex index = -1) {
  return NPUStream(tw_guard().getStream(tw_device(index)));
}
inline NPUStream getDefaultNPUStream(c10::DeviceIndex index = -1) {
  return NPUStream(tw_guard().getDefaultStream(tw_device(index)));
}
inline NPUStream getNPUStreamFromPool(c10::DeviceIndex index = -1) {
  return NPUStream(tw_guard().getStreamFromGlobalPool(tw_device(index)));
}
inline void setCurrentNPUStream(NPUStream stream) { tw_guard().exchangeStream(stream); }

inline c10::DeviceIndex device_count() { return tw_guard().deviceCount(); }
inline c10::DeviceIndex current_device() { return tw_guard().getDevice().index(); }
inline void set_device(c10::DeviceIndex index) { tw_guard().setDevice(tw_device(index)); }
inline aclError GetDevice(int32_t* index) {
  *index = current_device();
  return ACL_SUCCESS;
}

struct NPUGuard : c10::DeviceGuard {
  using DeviceGuard::DeviceGuard;
  explicit NPUGuard(c10::DeviceIndex index) : DeviceGuard(tw_device(index)) {}
};
struct OptionalNPUGuard : c10::OptionalDeviceGuard {
  using OptionalDeviceGuard::OptionalDeviceGuard;
  OptionalNPUGuard() = default;
  explicit OptionalNPUGuard(c10::DeviceIndex index) : OptionalDeviceGuard(tw_device(index)) {}
};
using NPUStreamGuard = c10::StreamGuard;

}  // namespace c10_npu
