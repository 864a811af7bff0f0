#include "values/format.h"

#include "values/float_format.h"

#include <algorithm>
#include <array>
#include <cstdio>

namespace rt::cli {
namespace {

/// NumPy's defaults.
constexpr size_t kMostElementsInFull = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 75;

constexpr int64_t kEllipsis = -1;

std::string formatComplex(const Element &part, std::complex<double> number) {
  std::string imaginary = formatFloat(part, number.imag(), "") + "j";
  if (number.real() == 0 && !std::signbit(number.real()))
    return imaginary;
  return "(" + formatFloat(part, number.real(), "") + (imaginary.starts_with('-') ? "" : "+") +
         imaginary + ")";
}

/// The given elements, all of one width.
std::vector<std::string> formatCells(const Element &element,
                                     const std::vector<const std::byte *> &shown) {
  std::vector<std::string> cells;
  if (!element.isInexact()) {
    size_t width = element.kind == Kind::Bool ? std::string_view("False").size() : 0;
    for (const std::byte *at : shown)
      width = std::max(width, cells.emplace_back(formatScalar(element, at)).size());
    for (std::string &cell : cells)
      cell.insert(0, width - cell.size(), ' ');
    return cells;
  }

  std::vector<double> reals, imaginaries;
  for (const std::byte *at : shown) {
    std::complex<double> number = loadNumber(element, at);
    reals.push_back(number.real());
    imaginaries.push_back(number.imag());
  }
  FloatColumn realColumn(partOf(element), reals, false);
  FloatColumn imaginaryColumn(partOf(element), imaginaries, true);
  for (size_t i = 0; i < shown.size(); ++i) {
    std::string &cell = cells.emplace_back(realColumn.format(reals[i]));
    if (element.kind == Kind::Complex) {
      cell += imaginaryColumn.format(imaginaries[i]);
      cell.insert(cell.find_last_not_of(' ') + 1, "j");
    }
  }
  return cells;
}

class ArrayPrinter {
public:
  explicit ArrayPrinter(const Array &array) : array_(array), rank_(array.shape.size()) {}

  std::string print() {
    std::vector<const std::byte *> shown;
    collect(0, 0, shown);
    cells_ = formatCells(*array_.element, shown);
    printAxis(0);
    return text_;
  }

private:
  std::vector<int64_t> shownIndices(size_t axis) const {
    int64_t size = array_.shape[axis];
    bool cut = array_.count() > kMostElementsInFull && size > 2 * kEdgeItems;
    std::vector<int64_t> indices;
    for (int64_t index = 0; index < size; ++index) {
      if (cut && index == kEdgeItems) {
        indices.push_back(kEllipsis);
        index = size - kEdgeItems;
      }
      indices.push_back(index);
    }
    return indices;
  }

  void collect(size_t axis, int64_t position, std::vector<const std::byte *> &shown) const {
    if (axis == rank_) {
      shown.push_back(array_.at(position));
      return;
    }
    for (int64_t index : shownIndices(axis))
      if (index != kEllipsis)
        collect(axis + 1, position * array_.shape[axis] + index, shown);
  }

  void breakLine(size_t lines, size_t indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(lines, '\n');
    lineStart_ = text_.size();
    text_.append(indent, ' ');
  }

  void printCell(const std::string &cell, bool first) {
    // Every line keeps room for all the closing brackets.
    if (!first && text_.size() - lineStart_ + 1 + cell.size() + rank_ > kLineWidth)
      breakLine(1, rank_);
    else if (!first)
      text_ += ' ';
    text_ += cell;
  }

  void printAxis(size_t axis) {
    text_ += '[';
    for (int64_t index : shownIndices(axis)) {
      if (axis + 1 == rank_) {
        printCell(index == kEllipsis ? "..." : cells_[nextCell_++], index == 0);
        continue;
      }
      if (index != 0)
        breakLine(rank_ - axis - 1, axis + 1);
      if (index == kEllipsis)
        text_ += "...";
      else
        printAxis(axis + 1);
    }
    text_ += ']';
  }

  const Array &array_;
  size_t rank_;
  std::vector<std::string> cells_;
  size_t nextCell_ = 0;
  std::string text_;
  size_t lineStart_ = 0;
};

} // namespace

std::string formatScalar(const Element &element, const std::byte *at) {
  if (element.kind == Kind::Complex)
    return formatComplex(partOf(element), loadNumber(element, at));
  if (element.kind == Kind::Float)
    return formatFloat(element, loadNumber(element, at).real(), ".0");
  uint64_t bits = loadInteger(element, at);
  if (element.kind == Kind::Bool)
    return bits != 0 ? "True" : "False";
  return element.kind == Kind::Signed ? std::to_string(static_cast<int64_t>(bits))
                                      : std::to_string(bits);
}

std::string formatArray(const Array &array) {
  if (array.shape.empty())
    return formatScalar(*array.element, array.at(0));
  return array.data.empty() ? "[]" : ArrayPrinter(array).print();
}

std::string printed(const char *format, double number) {
  std::array<char, 64> buffer{};
  std::snprintf(buffer.data(), buffer.size(), format, number);
  return buffer.data();
}

std::string formatSeconds(double seconds) {
  if (seconds < 1e-3)
    return printed("%.3f us", seconds * 1e6);
  return seconds < 1 ? printed("%.3f ms", seconds * 1e3) : printed("%.3f s", seconds);
}

} // namespace rt::cli
