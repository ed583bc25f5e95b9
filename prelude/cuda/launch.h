// What the kernels and the host that launches them agree on.
#pragma once

#include "../indices.h"

namespace tilewright::prelude {

inline constexpr int kBlockThreads = 256;
inline constexpr int kWarpThreads = 32;
/// The widest access, and the most that one value of a thread may take.
inline constexpr int kAccessBytes = 16;
inline constexpr int kMostValueBytes = 64;

/// In a product, a thread has a few rows of these many columns, and these many threads lie abreast.
inline constexpr int kProductLanes = 4;
inline constexpr int kProductThreads = 16;

/// The elements that one thread takes of a scan that a team shares.
inline constexpr int kScanChunk = 32;

/// Where the blocks of a team wait for each other. It is zero when the kernel starts.
struct Barrier {
  u32 arrived;
  u32 round;
};

struct Scratch {
  char* workspace;
  char* private_workspaces;  ///< For what parallel loops declare.
  i64 copies;  ///< How many of those there are, which bounds the iterations that run at once.
  Barrier* barriers;
  Fault* fault;  ///< In the host's memory.
  i64 first_site;
};

/// A kernel's one parameter.
template <int Arguments, int Symbols>
struct GridLaunch : Scratch {
  void* arguments[Arguments];
  i64 symbols[Symbols];  ///< The dynamic sizes, then the stride of every axis.
};

}  // namespace tilewright::prelude
