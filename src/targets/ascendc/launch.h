#pragma once

#include <filesystem>

#include "chip/launch.h"
#include "targets/common/call.h"

namespace tilewright::ascendc {

/// Builds the program's Ascend C, and runs it on the core model with strict checks.
npu::Report run(const ir::Program& program, const targets::Call& call,
                std::span<const TensorRef> arguments, std::string_view chip);

std::string source(const ir::Program& program, const targets::Call& call, std::string_view chip);
void export_operator(const ir::Program& program, const std::filesystem::path& folder,
                     std::string_view chip, std::string_view name);

}  // namespace tilewright::ascendc
