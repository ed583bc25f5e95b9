// TPipe and its pools, which divide local memory into buffers. This is what the queues use of them.
#pragma once

#include "chip/machine/core.h"

namespace tilewright::npu {

/// Takes a buffer from a pool, or from the TPipe's own memory for kWholeMemory, and returns its id.
int append_buffer(Core& core, int pool_id, Position position, std::int64_t bytes);
LocalView view_of(const Core& core, int buffer);
/// Notes that the kernel takes a tensor from `buffer`. Pools may overlap, so this reports the use
/// if another pool has used the same bytes and has not been reset since.
void use_pool_of(Core& core, int buffer);

/// Makes the event's target pipe wait for it, and gives its id back.
void await_event(Core& core, const Event& event);
/// Waits for the event that FreeTensor left on a buffer, if there is one.
void await_free(Core& core, Buffer& buffer);

}  // namespace tilewright::npu
