// Values as NumPy's print() shows them.
#pragma once

#include "values/array.h"

#include <string>

namespace rt::cli {

/// One element, with the fewest digits that identify it.
std::string formatScalar(const Element &element, const std::byte *at);
/// Aligned, wrapped, and cut to its corners if it has more than a thousand elements.
std::string formatArray(const Array &array);

/// One number, by a format of printf's.
std::string printed(const char *format, double number);
/// "1.500 ms".
std::string formatSeconds(double seconds);

} // namespace rt::cli
