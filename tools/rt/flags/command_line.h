#pragma once

#include "invocation.h"

#include <optional>

namespace rt::cli {

/// `words` leaves out the program's name. Gives nothing if it printed the help or the version, and
/// throws a Failure for a mistake.
std::optional<Invocation> parseCommandLine(const std::vector<std::string> &words);

} // namespace rt::cli
