// The same kernels as Ascend C. Each function throws UserError, with the operation and its line,
// for what that target cannot express. docs/emitting-ascendc.md has the list.
#pragma once

#include <filesystem>
#include <string_view>

#include "tilewright/kernel.h"

#pragma GCC visibility push(default)

namespace tilewright::ascendc {

/// One file that stands alone, for arguments laid out as these are.
std::string source(const Kernel& kernel, Kernel::Arguments arguments,
                   std::string_view chip = "910B");

/// Runs that file on the core model, and gives the checker's findings: nothing, if all is well.
[[nodiscard]] std::string run(const Kernel& kernel, Kernel::Arguments arguments,
                              std::string_view chip = "910B");

/// Writes an operator for dense tensors into a folder, which must be new or empty. With no `name`,
/// the kernel "rms_norm" gives the operator RmsNormCustom.
void export_operator(const Kernel& kernel, const std::filesystem::path& folder,
                     std::string_view chip = "910B", std::string_view name = {});

}  // namespace tilewright::ascendc

#pragma GCC visibility pop
