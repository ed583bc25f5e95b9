#pragma once

#include <set>
#include <string>
#include <vector>

namespace tilewright::toolchain {

/// The files that went into preprocessed text. System headers count only if they are in `folders`.
std::set<std::string> included_files(std::string_view preprocessed,
                                     const std::vector<std::string>& folders);

}  // namespace tilewright::toolchain
