// How a running kernel reaches the other ranks of a job. Each rank is a process, and each has a
// copy of every shared tensor.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tilewright/dtype.h"
#include "tilewright/error.h"

namespace tilewright {

/// An *exchange* is one operation of a kernel that involves the other ranks. These are its kinds.
/// `rank`, `sender` and `number` are the fields of its ExchangeRequest.
enum class ExchangeKind : std::uint8_t {
  Rank,    ///< Gives this process's rank, as one INT64.
  Create,  ///< All ranks make a tensor of zeros together. `rank` is how many they should be.
  Get,     ///< Gives a region of the copy on `rank`.
  Borrow,  ///< As Get, and no other rank can borrow from that copy until the next Put.
  Put,     ///< Stores the data in a region of the copy on `rank`.
  /// These two change the counter for `sender` and the region, on `rank`, or on all ranks for -1.
  SetSignal,
  AddSignal,
  Wait,          ///< Blocks until this rank's counter for `sender` and the region suits `number`.
  Barrier,       ///< Blocks until every rank has reached one.
  ClearData,     ///< Zeros a region of this rank's copy.
  ClearSignals,  ///< Zeros all this rank's counters for the tensor.
};

enum class Comparison : std::uint8_t { Equal, NotEqual, Less, AtMost, Greater, AtLeast };

/// What is known of an exchange when its kernel is built.
struct ExchangeSite {
  ExchangeKind kind = ExchangeKind::Rank;
  std::string operation;  ///< For messages.
  std::string group;
  int tensor = 0;  ///< The number of the site that creates it.
  DType dtype = DType::UInt8;
  int axes = 0;
  Comparison comparison = Comparison::Equal;  ///< Of a Wait's counter with `number`.
  bool clears_signal = false;                 ///< After a Wait.
  SourceLocation where{};
};

/// The operands of an exchange that may be known only at run time. `T` is an Index in a program,
/// and an integer once the kernel runs.
template <class T>
struct ExchangeRequest {
  T rank{};
  T sender{};
  T number{};
  std::vector<T> offsets{};
  std::vector<T> shape{};    ///< The data are row-major in this shape.
  std::vector<T> extents{};  ///< The leading box of them that takes part.

  /// All the fields as one flat list, which is how compiled code hands them to the runtime.
  [[nodiscard]] std::vector<T> words() const {
    std::vector<T> all{rank, sender, number};
    for (const auto* part : {&offsets, &shape, &extents})
      all.insert(all.end(), part->begin(), part->end());
    return all;
  }

  static ExchangeRequest from_words(const T* words, int axes) {
    const auto part = [&](int place) {
      return std::vector<T>(words + 3 + place * axes, words + 3 + (place + 1) * axes);
    };
    return {words[0], words[1], words[2], part(0), part(1), part(2)};
  }
};

/// Carries out the exchanges of one call of a kernel.
class Exchanger {
 public:
  Exchanger() = default;
  Exchanger(const Exchanger&) = delete;
  Exchanger& operator=(const Exchanger&) = delete;
  virtual ~Exchanger() = default;

  /// Carries out the exchange `Program::exchanges[site]`, whose request is flattened in `words`. It
  /// sends `data`, whose elements lie `step` elements apart, and writes what it receives to
  /// `answer`. Compiled code cannot unwind, so a failure is kept for `rethrow`, and later exchanges
  /// then only give zeros.
  virtual void exchange(int site, const std::int64_t* words, const void* data, std::int64_t step,
                        void* answer) noexcept = 0;
  virtual void rethrow() const = 0;
};

}  // namespace tilewright
