// Writes JSON. Each function gives the text of one value.
#pragma once

#include "values/array.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rt::cli::json {

using Members = std::vector<std::pair<std::string_view, std::string>>;

/// A byte that is not part of valid UTF-8 becomes U+FFFD.
std::string text(std::string_view content);
/// JSON has no number for them, so NaN and the infinities are the strings "NaN", "Infinity" and
/// "-Infinity".
std::string number(double value);
std::string boolean(bool value);
std::string array(const std::vector<std::string> &values);
std::string object(const Members &members);

/// Nested lists of all the elements, or a flat one of a sparse array's. A complex number is a list
/// of its two parts.
std::string elements(const Array &values);
std::string integers(const Shape &values);

} // namespace rt::cli::json
