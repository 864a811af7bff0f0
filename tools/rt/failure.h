#pragma once

#include "support/text.h"

#include <stdexcept>
#include <string>

namespace rt::cli {

/// The process's exit status. Scripts depend on the numbers.
enum class Exit {
  Success = 0,
  Mismatch = 1,
  Usage = 2,
  Compile = 3,
  Run = 4,
  File = 5,
  Limit = 6,
  Internal = 7,
};

/// Ends the command with a message.
class Failure : public std::runtime_error {
public:
  Failure(Exit status, const std::string &message) : std::runtime_error(message), status_(status) {}
  Exit status() const { return status_; }

  /// The same failure, said of `subject`.
  Failure about(const std::string &subject) const { return {status_, subject + ": " + what()}; }

private:
  Exit status_;
};

/// "1 result", "2 results".
inline std::string counted(size_t count, const std::string &noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

} // namespace rt::cli
