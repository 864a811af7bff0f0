#pragma once

#include "values/element.h"

#include <span>
#include <string>

namespace rt::cli {

/// A float with the fewest digits that identify it. A whole number ends in `wholeSuffix`.
std::string formatFloat(const Element &element, double number, std::string_view wholeSuffix);

/// Writes the floats of one array in one notation and one width, with their points aligned.
class FloatColumn {
public:
  FloatColumn(const Element &element, std::span<const double> numbers, bool alwaysSigned);
  std::string format(double number) const;

private:
  struct Pieces {
    std::string whole, fraction, exponent;
  };

  Pieces split(double number) const;
  Pieces split(double number, const std::string &magnitude) const;
  size_t widthAfterWhole() const;

  const Element &element_;
  bool alwaysSigned_;
  bool scientific_ = false;
  size_t wholeWidth_ = 0, fractionWidth_ = 0, exponentWidth_ = 0;
};

} // namespace rt::cli
