#pragma once

#include "compiler/ir/program.h"

namespace tilewright::plan {

/// Finds the *junctions*: values between products that several nests read, and that should
/// therefore be materialised.
///
/// A transformer's residual stream is one. Each step of it is a cheap addition, so fusion would
/// repeat it in every reader, and each layer would add up the products of all the layers before it.
/// With the junction in memory, each layer starts afresh, so equal layers also get equal nests.
std::vector<bool> find_junctions(const ir::Program& program);

/// If a store puts a transpose of some value in a local, as the padding of a convolution does,
/// gives that value. Its readers can find it there, so it needs no memory of its own.
std::optional<ir::ValueId> transposed_into_local(const ir::Program& program,
                                                 const ir::Store& store);

}  // namespace tilewright::plan
