// Finds what kernels have already computed from the arrays that Python passes as constants.
#pragma once

#include <memory>

#include "driver/dispatcher.h"
#include "frame.h"

namespace tilewright::python {

/// The store for a call's constant arguments. It is a new one if any of them has changed in a way
/// that shows: its address, its layout, the object that owns its memory, or PyTorch's version
/// counter.
std::shared_ptr<runtime::ConstantStore> store_for(const Dispatcher& dispatcher, const Frame& frame);

/// Drops every store.
void refresh_constants();

}  // namespace tilewright::python
