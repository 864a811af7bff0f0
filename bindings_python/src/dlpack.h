// Other libraries' arrays, by DLPack.
#pragma once

#include "python.h"

#include <memory>
#include <memory_resource>
#include <optional>

namespace rt::python {

inline constexpr const char *kVersionedCapsule = "dltensor_versioned";
inline constexpr const char *kOldCapsule = "dltensor";

/// An array over the memory of an object that has `__dlpack__`. Throws a Mismatch.
nb::object fromDlpack(nb::handle object);

/// A view for one call, through DLPack's C exchange API, with its descriptor in `arena`. False if
/// the type has no such API or anything is unusual; `fromDlpack` then says what.
bool borrowQuickly(nb::handle object, std::pmr::memory_resource &arena, rt_value &value);

/// False unless the object says that it is on a GPU. Its producer makes it ready on `stream`, or on
/// the default one, and `value` then owns it. Throws a Mismatch.
bool importFromDevice(nb::handle object, rt_context *context, std::optional<uintptr_t> stream,
                      rt_value &value);

/// What `__dlpack__` returns. The capsule's tensor keeps `value` alive.
nb::object toCapsule(const std::shared_ptr<rt_value> &value, nb::handle stream, bool versioned);
/// What `__dlpack_device__` returns.
nb::tuple dlpackDeviceOf(const rt_value &value);

/// Changes the element type in an unused DLPack capsule of 16-bit integers.
void markBfloat16(nb::handle capsule);

} // namespace rt::python
