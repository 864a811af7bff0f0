#pragma once

#include "errors.h"

#include <memory>

namespace rt::python {

using OptionsPtr = std::unique_ptr<rt_options, decltype(&rt_options_destroy)>;

/// Options from keywords. None leaves an option as it is.
OptionsPtr toOptions(const nb::dict &keywords);

/// The bytes of a name, which the C ABI would cut short at a zero.
std::string toName(nb::handle name);

} // namespace rt::python
