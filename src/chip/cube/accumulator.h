// What the low-level calls and the Matmul API share.
#pragma once

#include "chip/cube/arithmetic.h"
#include "chip/cube/transfer.h"

namespace tilewright::npu {

/// A product with the core's own setting for HF32.
Matrix multiply_on(const Core& core, Type type, Factor left, Factor right, std::int64_t m,
                   std::int64_t n, std::int64_t k);
Work work_of_product(const Core& core, Type type, std::int64_t m, std::int64_t n, std::int64_t k);
/// Reads `count` scale words, and reports one whose factor the device cannot take.
std::vector<std::uint64_t> read_scales(Instruction& instruction, const AnyView& from,
                                       std::int64_t first, std::int64_t count);
void check_scales(Core& core, std::span<const std::uint64_t> scales);
/// Converts sums for their way out, with the core's setting for saturation.
Matrix finish_on(const Core& core, Matrix sums, Type type, Finish how);

}  // namespace tilewright::npu
