// `rt_value`s to and from DLPack's managed tensors. Ownership passes only if nothing is thrown.
#pragma once

#include "engine/memory/allocator.h"
#include "runtime/runtime.h"
#include "support/dlpack.h"

namespace rt {

rt_value importDlpack(Allocator &allocator, dlpack::ManagedTensor &managed);
/// Leaves `value` empty.
dlpack::ManagedTensor *exportDlpack(rt_value &value);

} // namespace rt
