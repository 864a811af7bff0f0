#include "commands/timing.h"

#include "failure.h"
#include "values/format.h"

#include <algorithm>
#include <numeric>

namespace rt::cli {

Timing::Timing(std::vector<double> seconds) : calls(seconds.size()) {
  std::ranges::sort(seconds);
  mean = std::reduce(seconds.begin(), seconds.end()) / static_cast<double>(calls);
  median = seconds[calls / 2];
  fastest = seconds.front();
  slowest = seconds.back();
}

std::string Timing::text() const {
  return counted(calls, "call") + ": median " + formatSeconds(median) + ", fastest " +
         formatSeconds(fastest) + ", slowest " + formatSeconds(slowest);
}

json::Members Timing::members() const {
  return {{"calls", std::to_string(calls)},
          {"median", json::number(median)},
          {"fastest", json::number(fastest)},
          {"slowest", json::number(slowest)}};
}

} // namespace rt::cli
