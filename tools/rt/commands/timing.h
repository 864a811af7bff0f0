#pragma once

#include "io/json.h"

#include <string>
#include <vector>

namespace rt::cli {

/// A summary of the seconds that each of some calls took.
struct Timing {
  /// There must be at least one.
  explicit Timing(std::vector<double> seconds);

  /// "392 calls: median 1.204 ms, fastest 976.555 us, slowest 2.310 ms".
  std::string text() const;
  json::Members members() const;

  size_t calls;
  double mean, median, fastest, slowest;
};

} // namespace rt::cli
