// `rt_value`s whose elements are on a device.
#pragma once

#include "engine/configuration.h"
#include "engine/device/device.h"

#include <span>

namespace rt {

class DeviceMemory;

/// Null for the host. Throws an Error for a handle that is no device's.
std::shared_ptr<Device> deviceBehind(const rt_device *handle);

/// A row-major buffer, from `first` on, that keeps `memory` and so its device alive.
rt_value ownedDeviceValue(Allocator &allocator, uint32_t type, std::span<const int64_t> sizes,
                          std::unique_ptr<DeviceMemory> memory, char *first);

/// A new row-major buffer. `device` may be null or the CPU.
rt_value allocateValueOn(Allocator &allocator, const rt_device *device, uint32_t type,
                         std::span<const int64_t> sizes);

/// Copies the elements of one buffer to another of the same type and sizes, wherever each is.
void copyValue(const rt_value &from, const rt_value &to, const Configuration *options = nullptr);

} // namespace rt
