// How a host program runs kernels on the core model. Findings go to standard error, and an error
// turns an exit status of 0 into 1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tilewright/npu/operands.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

/// Sets the chip and the checking level that were given to `tilewright cc`. Null leaves a setting
/// as it is, and the environment variable TILEWRIGHT_CHECK overrides `check`.
bool configure(const char* chip, const char* check) noexcept;

/// Allocates zeroed global memory. Without `host_writes_it`, the host can write the memory only
/// through calls such as aclrtMemcpy, so its contents count as garbage until `mark_written`.
void* allocate_global(std::size_t bytes, bool host_writes_it, Site site);
/// Lets kernels use the caller's own memory, which must have kSlackBytes to spare after its end.
void register_global(void* data, std::size_t bytes);
inline constexpr std::size_t kSlackBytes = 512;
/// False if the pointer came from neither `allocate_global` nor `register_global`.
bool free_global(void* data);
/// False if the bytes start in an allocation and run past its end.
bool fits_allocation(const void* data, std::size_t bytes);
void mark_written(const void* data);

void set_launch_key(std::uint64_t key);
/// Sets the number of vector cores that run each block. 0 stands for a cube-only kernel, whose
/// launch is refused.
void set_launch_ratio(int ratio);
struct Extent {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

/// What a launch on the 950 may ask for.
struct ThreadSetup {
  std::int64_t local_bytes = 0;  ///< 0 if the launch does not say.
  /// Each block's threads run the entry itself, and `grid` arranges the blocks.
  bool entry_has_threads = false;
  Extent threads = {};
  Extent grid = {};
};

/// Takes ownership of `body`, since a graph may keep the launch for later.
void launch(const Call& kernel, std::int64_t blocks, void (*run)(void*), void* body,
            void (*destroy)(void*), const ThreadSetup& setup = {});

// These two are for kernels to call, whatever they include.

/// States which cores run the kernel. `for_key` says that the type was stated for the launch's
/// tiling key, and so replaces the kernel's default type.
void declare_kernel_type(KernelType type, bool for_key, Site site);
/// Reports that the kernel divided an integer by zero.
void divided_by_zero(Site site);

/// An integer argument of a launch, which converts to a pointer too. A NULL or 0 that was meant as
/// a pointer has become a plain integer by the time that `launcher` forwards it.
template <class T>
struct IntegerOrNull {
  T value;
  operator T() const { return value; }  // NOLINT(*-explicit-*)
  template <class Pointee>
  operator Pointee*() const {                                              // NOLINT(*-explicit-*)
    return reinterpret_cast<Pointee*>(static_cast<std::intptr_t>(value));  // NOLINT(*-int-to-ptr)
  }
};

/// Takes a number or a dim3.
template <class Given>
Extent extent_of(const Given& given) {
  if constexpr (std::is_convertible_v<Given, std::int64_t>) {
    return {static_cast<std::int64_t>(given)};
  } else {
    return {given.x, given.y, given.z};
  }
}

/// Decodes the values that follow the number of blocks in `<<<blocks, ...>>>`. They are
/// `bytes, stream` or `threads, bytes, stream`. Older chips take a pointer in place of the bytes.
template <class Second = std::nullptr_t, class... Rest>
ThreadSetup thread_setup([[maybe_unused]] Extent grid, [[maybe_unused]] const Second& second = {},
                         [[maybe_unused]] const Rest&... rest) {
  ThreadSetup setup;
  if constexpr (sizeof...(Rest) == 2 || (std::is_class_v<Second> && sizeof...(Rest) < 2)) {
    setup = {thread_setup(grid, rest...).local_bytes, true, extent_of(second), grid};
  } else if constexpr (std::is_integral_v<Second>) {
    setup.local_bytes = static_cast<std::int64_t>(second);
  }
  return setup;
}

/// `kernel<<<blocks, ...>>>` is rewritten to a call of this function. The result is a callable that
/// takes the kernel's arguments and launches it.
template <class Kernel, class Blocks, class... Rest>
auto launcher(const Call& call, Kernel kernel, const Blocks& blocks, const Rest&... rest) {
  const Extent grid = extent_of(blocks);
  const ThreadSetup setup = thread_setup(grid, rest...);
  return [=](auto... arguments) {
    auto body = [=]() mutable {
      if constexpr (std::is_invocable_v<Kernel, decltype(arguments)&...>) {
        kernel(arguments...);
      } else {
        kernel(std::conditional_t<std::is_integral_v<decltype(arguments)>,
                                  IntegerOrNull<decltype(arguments)>, decltype(arguments)>{
            arguments}...);
      }
    };
    using Body = decltype(body);
    launch(
        call, grid.x * grid.y * grid.z, [](void* erased) { (*static_cast<Body*>(erased))(); },
        new Body(body), [](void* erased) { delete static_cast<Body*>(erased); }, setup);
  };
}

#ifdef TILEWRIGHT_CHIP
static const bool kChipIsSet = configure(TILEWRIGHT_CHIP, nullptr);
#endif
#ifdef TILEWRIGHT_CHECK
static const bool kCheckIsSet = configure(nullptr, TILEWRIGHT_CHECK);
#endif

}  // namespace tilewright::npu

#pragma GCC visibility pop
