#pragma once

#include "values/array.h"

#include <optional>

namespace rt::cli {

/// What the user set. The rest follows from the type and the reference's values.
struct ToleranceFlags {
  std::optional<double> relative;
  std::optional<double> absolute;
};

struct Comparison {
  bool agrees = true;
  /// One line: how close the arrays are, or where and by how much they differ.
  std::string summary;
  /// Among floats of the same shape.
  double largestDifference = 0;
};

/// Integers must be equal. Floats must be within atol + rtol * |reference|, or be the same
/// infinity, or both be NaN.
Comparison compare(const Array &actual, const Array &reference, const ToleranceFlags &flags);

} // namespace rt::cli
