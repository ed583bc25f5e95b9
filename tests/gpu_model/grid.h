#pragma once

namespace model {

using Entry = void (*)(const void* parameter);

/// How many blocks the card holds at once. It is odd, so that teams split unevenly.
inline constexpr int kResidentBlocks = 5;

/// False if some threads wait for others that never come.
bool run_grid(Entry entry, const void* parameter, unsigned blocks, unsigned threads, bool together);

}  // namespace model
