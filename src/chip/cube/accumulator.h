// The parts of multiplying and of storing sums that depend on a core's chip and settings. Mmad and
// Fixpipe share them with the Matmul API.
#pragma once

#include "chip/cube/arithmetic.h"
#include "chip/cube/transfer.h"

namespace tilewright::npu {

/// Calls `multiply` with the core's setting for HF32, and the precision that HF32 has on its chip.
Matrix multiply_on(const Core& core, Type type, Factor left, Factor right, std::int64_t m,
                   std::int64_t n, std::int64_t k);
/// The work that an m by n by k product stands for in the timeline.
Work work_of_product(const Core& core, Type type, std::int64_t m, std::int64_t n, std::int64_t k);
/// Reads `count` scale words, and reports one whose factor the device cannot take.
std::vector<std::uint64_t> read_scales(Instruction& instruction, const AnyView& from,
                                       std::int64_t first, std::int64_t count);
/// Reports each scale whose factor is subnormal, infinite or NaN.
void check_scales(Core& core, std::span<const std::uint64_t> scales);
/// Calls `finished` as the core's chip would, and then applies the core's setting for saturation.
Matrix finish_on(const Core& core, Matrix sums, Type type, Finish how);

}  // namespace tilewright::npu
