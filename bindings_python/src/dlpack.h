// Other libraries' arrays, by DLPack.
#pragma once

#include "python.h"

#include <memory_resource>

namespace rt::python {

/// An array over the memory of an object that has `__dlpack__`. Throws a Mismatch.
nb::object fromDlpack(nb::handle object);

/// A view for one call, through DLPack's C exchange API, with its descriptor in `arena`. False if
/// the type has no such API or anything is unusual; `fromDlpack` then says what.
bool borrowQuickly(nb::handle object, std::pmr::memory_resource &arena, rt_value &value);

/// Changes the element type in an unused DLPack capsule of 16-bit integers.
void markBfloat16(nb::handle capsule);

} // namespace rt::python
