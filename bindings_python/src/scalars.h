// Python numbers and addresses, to and from rt_value.
#pragma once

#include "python.h"

namespace rt::python {

/// Rounds a float to the parameter's precision. Throws a Mismatch for a number out of its range or
/// of the wrong kind.
rt_value toScalar(nb::handle object, const rt_parameter &parameter);
/// Throws a Mismatch.
rt_value toPointer(nb::handle object);
/// A bool, int, float or complex.
nb::object fromScalar(const rt_value &value);

} // namespace rt::python
