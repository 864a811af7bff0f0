#include "values/float_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace rt::cli {
namespace {

/// NumPy's defaults: the most digits after the point in an array, and where exponents begin.
constexpr int kArrayPrecision = 8;
constexpr double kSmallestPositional = 1e-4;
constexpr double kWidestPositionalRatio = 1e3;

template <typename... Arguments>
std::string toChars(Arguments... arguments) {
  std::array<char, 64> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), arguments...).ptr};
}

/// The double nearest to the shortest decimal that reads back as `magnitude` in its own type.
double shortestDecimal(const Element &element, double magnitude) {
  auto rounded = [](double number, int digits) {
    return std::strtod(toChars(number, std::chars_format::scientific, digits).c_str(), nullptr);
  };
  if (element.type == RT_F64 || magnitude == 0)
    return magnitude; // to_chars finds its shortest form
  for (int digits = 0;; ++digits) {
    // Floats lie twice as far apart above a power of two as below it, so the decimal above may do
    // where the nearest does not.
    double step = std::pow(10, std::floor(std::log10(magnitude)) - digits);
    double nearest = rounded(magnitude, digits);
    for (double decimal : {nearest, rounded(nearest + step, digits)})
      if (roundTo(element, decimal) == magnitude)
        return decimal;
  }
}

/// Past this, positional notation would show more digits than the type has.
double largestPositional(const Element &element, double forDouble) {
  if (element.type == RT_F64)
    return forDouble;
  return element.type == RT_F32 ? 1e6 : 1e3;
}

std::string signOf(double number, bool alwaysSigned) {
  if (std::signbit(number) && !std::isnan(number))
    return "-";
  return alwaysSigned ? "+" : "";
}

std::string formatNonFinite(double number, bool alwaysSigned) {
  return signOf(number, alwaysSigned) + (std::isnan(number) ? "nan" : "inf");
}

std::string padLeft(const std::string &text, size_t width, char filler = ' ') {
  return std::string(width - std::min(width, text.size()), filler) + text;
}

} // namespace

std::string formatFloat(const Element &element, double number, std::string_view wholeSuffix) {
  if (!std::isfinite(number))
    return formatNonFinite(number, false);
  double magnitude = std::abs(number);
  bool positional = magnitude == 0 || (magnitude >= kSmallestPositional &&
                                       magnitude < largestPositional(element, 1e16));
  std::string text = toChars(std::copysign(shortestDecimal(element, magnitude), number),
                             positional ? std::chars_format::fixed : std::chars_format::scientific);
  if (text.find_first_of(".e") == std::string::npos)
    text += wholeSuffix;
  return text;
}

FloatColumn::FloatColumn(const Element &element, std::span<const double> numbers, bool alwaysSigned)
    : element_(element), alwaysSigned_(alwaysSigned) {
  double smallest = INFINITY, largest = 0;
  for (double number : numbers) {
    if (std::isfinite(number) && number != 0) {
      smallest = std::min(smallest, std::abs(number));
      largest = std::max(largest, std::abs(number));
    }
  }
  scientific_ = largest >= largestPositional(element, 1e8) ||
                smallest < roundTo(element, kSmallestPositional) ||
                roundTo(element, largest / smallest) > kWidestPositionalRatio;

  size_t nonFiniteWidth = 0;
  for (double number : numbers) {
    if (!std::isfinite(number)) {
      nonFiniteWidth = std::max(nonFiniteWidth, formatNonFinite(number, alwaysSigned).size());
      continue;
    }
    Pieces pieces = split(number);
    wholeWidth_ = std::max(wholeWidth_, pieces.whole.size());
    fractionWidth_ = std::max(fractionWidth_, pieces.fraction.size());
    exponentWidth_ = std::max(exponentWidth_, pieces.exponent.size());
  }
  if (nonFiniteWidth > wholeWidth_ + widthAfterWhole())
    wholeWidth_ = nonFiniteWidth - widthAfterWhole();
}

size_t FloatColumn::widthAfterWhole() const {
  return 1 + fractionWidth_ + (scientific_ ? 1 + exponentWidth_ : 0);
}

FloatColumn::Pieces FloatColumn::split(double number, const std::string &magnitude) const {
  size_t mark = std::min(magnitude.find('e'), magnitude.size());
  size_t point = std::min(magnitude.find('.'), mark);
  return {signOf(number, alwaysSigned_) + magnitude.substr(0, point),
          point < mark ? magnitude.substr(point + 1, mark - point - 1) : "",
          scientific_ ? magnitude.substr(mark + 1) : ""};
}

FloatColumn::Pieces FloatColumn::split(double number) const {
  auto notation = scientific_ ? std::chars_format::scientific : std::chars_format::fixed;
  Pieces pieces = split(number, toChars(shortestDecimal(element_, std::abs(number)), notation));
  if (pieces.fraction.size() > kArrayPrecision) {
    pieces = split(number, toChars(std::abs(number), notation, kArrayPrecision));
    pieces.fraction.erase(pieces.fraction.find_last_not_of('0') + 1);
  }
  return pieces;
}

std::string FloatColumn::format(double number) const {
  if (!std::isfinite(number))
    return padLeft(formatNonFinite(number, alwaysSigned_), wholeWidth_ + widthAfterWhole());
  Pieces pieces = split(number);
  if (scientific_ && pieces.fraction.size() < fractionWidth_)
    pieces = split(number, toChars(std::abs(number), std::chars_format::scientific,
                                   static_cast<int>(fractionWidth_)));
  pieces.fraction.resize(fractionWidth_, ' ');
  std::string text = padLeft(pieces.whole, wholeWidth_) + "." + pieces.fraction;
  if (scientific_)
    text += "e" + pieces.exponent.substr(0, 1) +
            padLeft(pieces.exponent.substr(1), exponentWidth_ - 1, '0');
  return text;
}

} // namespace rt::cli
