#pragma once

#include "errors.h"

#include <memory>
#include <optional>

namespace rt::python {

using OptionsPtr = std::unique_ptr<rt_options, decltype(&rt_options_destroy)>;

/// Options from keywords. None leaves an option as it is.
OptionsPtr toOptions(const nb::dict &keywords);

/// The `stream` option.
struct HostStream {
  /// This, unless the keywords give another. The library checks them.
  HostStream overlaidWith(const nb::dict &keywords) const;

  std::optional<uintptr_t> address;
  /// What it was given as, which may own the stream.
  nb::object owner;
};

/// The bytes of a name, which the C ABI would cut short at a zero.
std::string toName(nb::handle name);

/// The option table, as tuples.
nb::list listOptions();

} // namespace rt::python
