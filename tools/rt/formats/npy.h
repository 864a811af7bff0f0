// NumPy's .npy format, versions 1 to 3.
#pragma once

#include "values/array.h"

#include <string>
#include <string_view>

namespace rt::cli {

/// Takes either order and either endianness. Throws a Failure that says what is wrong with the
/// bytes.
Array readNpy(std::string_view bytes);
std::string writeNpy(const Array &array);

} // namespace rt::cli
