#pragma once

#include "invocation.h"

#include <optional>

namespace rt::cli {

/// Known before the rest is parsed, so that a mistake in the rest is reported as JSON too.
bool asksForJson(const std::vector<std::string> &words);

/// `words` leaves out the program's name. Gives nothing if it printed the help, and
/// throws a Failure for a mistake.
std::optional<Invocation> parseCommandLine(const std::vector<std::string> &words);

} // namespace rt::cli
