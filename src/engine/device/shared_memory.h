// Device memory that passes between us and another library, with the order of the work on it.
#pragma once

#include "engine/configuration.h"
#include "engine/device/device.h"
#include "engine/device/span.h"

namespace rt {

/// Makes our pending work on the span come before the other library's: on the `stream` of
/// `options` if that is set, and otherwise by waiting.
void lendMemory(Device &device, Span span, const Configuration *options);
/// When the other library lets go: our later work on the span follows its default stream.
void takeMemoryBack(Device &device, Span span) noexcept;
/// Drops `tensor`, the other library's owner of the span, once our work on it is done.
void giveMemoryBack(Device &device, Span span, std::shared_ptr<void> tensor) noexcept;

} // namespace rt
