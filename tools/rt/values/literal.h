// Values typed on the command line: -3, 1e-3, nan, true, 1+2j, [[1, 2], [3, 4]], i32([1, 2]).
#pragma once

#include "values/array.h"

#include <string_view>

namespace rt::cli {

/// What a signature asks for. It gives its type to a literal that names none.
struct ExpectedType {
  const Element *element = nullptr;
  /// An integer may be in the signed or the unsigned range.
  bool signless = false;
};

/// Throws a Failure if the text is malformed, or a number does not fit the type.
Array parseLiteral(std::string_view text, ExpectedType expected);

} // namespace rt::cli
