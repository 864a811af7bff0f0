#include "values/compare.h"

#include "failure.h"
#include "values/entries.h"
#include "values/format.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

namespace rt::cli {
namespace {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

std::string brief(double number) {
  std::ostringstream text;
  text.precision(2);
  text << number;
  return text.str();
}

/// The median, since one huge element or a ReLU's many zeros would distort a mean.
double typicalMagnitude(const Array &array) {
  std::vector<double> magnitudes;
  for (size_t position = 0, count = array.count(); position < count; ++position) {
    double magnitude = std::abs(loadNumber(*array.element, array.at(position)));
    if (std::isfinite(magnitude) && magnitude != 0)
      magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty())
    return 0;
  auto middle = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 2;
  std::ranges::nth_element(magnitudes, middle);
  return *middle;
}

/// Half of the digits must agree. A reordered sum errs in proportion to its terms, however small
/// the sum turns out, and the array's other elements stand in for the terms.
Tolerance toleranceFor(const Array &reference, const ToleranceFlags &flags) {
  double relative =
      flags.relative.value_or(std::sqrt(std::ldexp(1.0, -reference.element->fractionBits)));
  return {relative, flags.absolute ? *flags.absolute : relative * typicalMagnitude(reference)};
}

double distance(double actual, double reference) {
  if (actual == reference || (std::isnan(actual) && std::isnan(reference)))
    return 0;
  return std::isfinite(actual) && std::isfinite(reference) ? std::abs(actual - reference)
                                                           : INFINITY;
}

double finitePart(double number) { return std::isfinite(number) ? number : 0; }

/// Compares element by element, and remembers the largest difference.
class ElementComparer {
public:
  ElementComparer(const Array &reference, const ToleranceFlags &flags)
      : element_(*reference.element) {
    if (element_.isInexact())
      tolerance_ = toleranceFor(reference, flags);
  }

  bool agree(const std::byte *actualBytes, const std::byte *referenceBytes) {
    if (!element_.isInexact())
      return std::memcmp(actualBytes, referenceBytes, element_.size) == 0;
    std::complex<double> actual = loadNumber(element_, actualBytes);
    std::complex<double> reference = loadNumber(element_, referenceBytes);
    double difference = std::hypot(distance(actual.real(), reference.real()),
                                   distance(actual.imag(), reference.imag()));
    largest_ = std::max(largest_, difference);
    double magnitude = std::hypot(finitePart(reference.real()), finitePart(reference.imag()));
    return std::isfinite(difference) &&
           difference <= tolerance_.absolute + tolerance_.relative * magnitude;
  }

  double largest() const { return largest_; }

  std::string closeness() const {
    if (largest_ == 0)
      return "";
    return " (largest difference " + brief(largest_) + "; rtol " + brief(tolerance_.relative) +
           ", atol " + brief(tolerance_.absolute) + ")";
  }

private:
  const Element &element_;
  Tolerance tolerance_;
  double largest_ = 0;
};

} // namespace

Comparison compare(const Array &actual, const Array &reference, const ToleranceFlags &flags) {
  if (actual.shape != reference.shape || actual.element != reference.element)
    return {false, "is " + actual.typeText() + ", but the reference gives " + reference.typeText()};
  if (actual.coordinates != reference.coordinates) {
    auto [got, expected] = onCommonEntries(toSparse(actual), toSparse(reference));
    return compare(got, expected, flags);
  }
  if (actual.data == reference.data)
    return {true, "is equal"};

  ElementComparer comparer(reference, flags);
  size_t first = 0, differing = 0;
  for (size_t position = 0, count = reference.count(); position < count; ++position)
    if (!comparer.agree(actual.at(position), reference.at(position)) && differing++ == 0)
      first = position;
  if (differing == 0)
    return {true, "agrees" + comparer.closeness(), comparer.largest()};

  std::string where;
  if (!reference.shape.empty())
    where = " in " + std::to_string(differing) + " of " + counted(reference.count(), "element") +
            ", first at " + reference.indexText(first);
  return {false,
          "differs" + where + ": got " + formatScalar(*actual.element, actual.at(first)) +
              ", reference " + formatScalar(*reference.element, reference.at(first)) +
              comparer.closeness(),
          comparer.largest()};
}

} // namespace rt::cli
