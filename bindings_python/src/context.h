#pragma once

#include "python.h"

namespace rt::python {

/// `_core.Context`, which compiles, loads and knows the devices.
void defineContext(nb::module_ &module);

} // namespace rt::python
