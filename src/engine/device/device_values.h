// `rt_value`s whose elements are on a device.
#pragma once

#include "engine/device/device.h"

#include <span>

namespace rt {

/// A row-major buffer, from `first` on, that keeps `memory` and so its device alive.
rt_value ownedDeviceValue(Allocator &allocator, uint32_t type, std::span<const int64_t> sizes,
                          std::unique_ptr<DeviceMemory> memory, char *first);

/// A new row-major buffer. `device` may be null or the CPU.
rt_value allocateValueOn(Allocator &allocator, const rt_device *device, uint32_t type,
                         std::span<const int64_t> sizes);

/// Copies the elements of one buffer to another of the same type and sizes, wherever each is.
void copyValue(const rt_value &from, const rt_value &to);

} // namespace rt
