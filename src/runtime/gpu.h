// The CUDA driver, which is loaded when a kernel first needs it. A call that fails throws Error.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "prelude/indices.h"

namespace tilewright::runtime {

/// While this lasts, the device's primary context, which PyTorch uses too, is this thread's.
class Gpu {
 public:
  /// A compiled kernel, loaded on one device.
  struct Function {
    void* handle = nullptr;
    int resident_blocks = 0;  ///< How many of its blocks the card can hold at once.
  };

  explicit Gpu(int device);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  /// Such as 90, for sm_90.
  [[nodiscard]] int architecture() const;
  [[nodiscard]] Function load(const std::string& binary, const char* entry_point) const;
  /// A record in the host's memory that every device can write. It is never freed.
  [[nodiscard]] prelude::Fault* new_fault_record() const;
  /// Waits for every device that has been used.
  static void synchronise_all();
  /// The major version of CUDA that the driver has.
  static int driver_version();

  // These only add to the stream.
  [[nodiscard]] std::shared_ptr<void> allocate(std::int64_t bytes, void* stream) const;
  void clear(void* memory, std::int64_t bytes, void* stream) const;
  /// `together` asks that all the blocks be resident at once.
  void launch(const Function& function, int blocks, bool together, void* parameter,
              void* stream) const;

 private:
  [[nodiscard]] int attribute(int which) const;

  int device_ = 0;
};

}  // namespace tilewright::runtime
