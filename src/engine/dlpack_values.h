// `rt_value`s to and from DLPack's managed tensors. Ownership passes only if nothing is thrown.
#pragma once

#include "engine/configuration.h"
#include "engine/device/registry.h"
#include "runtime/runtime.h"
#include "support/dlpack.h"

namespace rt {

rt_value importDlpack(Allocator &allocator, DeviceRegistry &devices,
                      dlpack::ManagedTensor &managed);
/// Leaves `value` empty. `options` may be null.
dlpack::ManagedTensor *exportDlpack(rt_value &value, const Configuration *options);

} // namespace rt
