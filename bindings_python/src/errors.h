#pragma once

#include "python.h"

namespace rt::python {

/// A Python object that cannot stand for a parameter. Whoever knows which parameter words the rest.
struct Mismatch {
  std::string got; // "300, which is out of range"

  /// "@f argument 0: expected i8, got 300, which is out of range"
  std::string message(const std::string &place, std::string_view expected) const {
    return place + ": expected " + std::string(expected) + ", got " + got;
  }
};

/// "a str", "an int".
std::string aValueOfItsType(nb::handle object);

/// Raises `libruntime.Error`.
[[noreturn]] void raise(rt_code code, std::string_view message, nb::handle cause = {});
/// The same, destroying `error`.
[[noreturn]] void raise(rt_error *error, nb::handle cause = {});

inline void check(rt_error *error) {
  if (error)
    raise(error);
}

} // namespace rt::python
