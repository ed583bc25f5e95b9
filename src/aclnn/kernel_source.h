// Finds an operator's kernel, and what a build of it needs.
#pragma once

#include "aclnn/definition.h"
#include "aclnn/registry.h"
#include "base/visibility.h"
#include "chip/kernel.h"

namespace tilewright::ops {

/// The operator folder that a host source lies in. Throws Failure if there is none.
Path folder_of(const Path& source);

/// The flags by which an operator's sources find headers in and around their folder.
TW_FOR_BINDINGS toolchain::Words include_flags(const Path& folder);

/// Throws Failure if there is no file for the kernel.
CoreKernel::Source kernel_source(const Definition& definition, const Origin& origin,
                                 const tiling::Chip& chip, const Row& row);

/// The declarations to insert before a kernel's source: the operator's tiling structs, and a
/// function that tells GET_TILING_DATA which of them to use for this key.
std::vector<CoreKernel::Declaration> tiling_declarations(const std::string& type,
                                                         std::span<const TilingStruct> structs,
                                                         std::uint64_t key);

}  // namespace tilewright::ops
