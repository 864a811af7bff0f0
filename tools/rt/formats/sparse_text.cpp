// Matrix Market and FROSTT: lines of coordinates, counted from 1, each with a value.
#include "failure.h"
#include "formats/array_files.h"
#include "values/entries.h"
#include "values/format.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>

namespace rt::cli {
namespace {

using Words = std::span<const std::string_view>;

/// The lines that are neither blank nor comments, as words.
class Lines {
public:
  explicit Lines(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff"))
      throw Failure(Exit::File, "the file is in UTF-16: save it as UTF-8");
    if (rest_.starts_with("\xef\xbb\xbf"))
      rest_.remove_prefix(3);
  }

  bool next(bool takesComments = false) {
    for (words_.clear(); words_.empty() && !rest_.empty(); ++number_) {
      std::string_view line =
          rest_.substr(0, std::ranges::find_if(rest_, isLineEnd) - rest_.begin());
      rest_.remove_prefix(line.size());
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : !rest_.empty());
      for (const char *at = line.begin(); at != line.end();) {
        const char *end = std::find_if(at, line.end(), isBlank);
        if (end != at && (*at == '%' || *at == '#') && !takesComments)
          break;
        if (end != at)
          words_.emplace_back(at, end);
        at = std::find_if_not(end, line.end(), isBlank);
      }
    }
    return !words_.empty();
  }

  Words words() const { return words_; }

  [[noreturn]] void reject(const std::string &why) const {
    throw Failure(Exit::File, (number_ == 0 ? "" : "line " + std::to_string(number_) + ": ") + why);
  }

  Words expect(size_t count) const {
    if (words_.size() != count)
      reject("expected " + counted(count, "number") + " with spaces between them, got " +
             std::to_string(words_.size()));
    return words_;
  }

  int64_t size(std::string_view word) const {
    int64_t number = 0;
    if (!parse(word, number) || number < 0)
      reject(quote(word) + " is not a size or a coordinate");
    return number;
  }

  /// Counted from 0.
  int64_t coordinate(std::string_view word, int64_t limit) const {
    int64_t number = size(word);
    if (number == 0)
      reject("coordinates are counted from 1, not from 0");
    if (number > limit)
      reject("the coordinate " + std::to_string(number) + " is past the size " +
             std::to_string(limit));
    return number - 1;
  }

  /// No word means one, and two a complex number.
  void value(Words words, const Element &element, std::byte *to) const {
    if (words.size() == 2 && element.kind != Kind::Complex)
      reject("the values are complex, not " + std::string(element.name));
    std::string_view first = words.empty() ? "1" : words[0];
    if (element.isInexact())
      return storeNumber(element, to, {real(first), words.size() == 2 ? real(words[1]) : 0});
    int64_t number = 0;
    if (!parse(first, number)) {
      double rounded = real(first);
      if (rounded != std::trunc(rounded) || std::abs(rounded) > 0x1p53)
        reject(quote(first) + " is not an integer that fits " + std::string(element.name));
      number = static_cast<int64_t>(rounded);
    }
    int64_t range =
        element.kind == Kind::Bool ? 2 : int64_t{1} << std::min<size_t>(8 * element.size, 62);
    if (element.size < 8 &&
        (number >= range || number < (element.kind == Kind::Signed ? -range / 2 : 0)))
      reject(quote(first) + " does not fit " + std::string(element.name));
    storeInteger(element, to, number);
  }

private:
  static bool isLineEnd(char letter) { return letter == '\n' || letter == '\r'; }
  static bool isBlank(char letter) { return letter == ' ' || letter == '\t'; }

  template <typename Number>
  static bool parse(std::string_view word, Number &number) {
    word.remove_prefix(word.starts_with('+'));
    auto [end, error] = std::from_chars(word.begin(), word.end(), number);
    return error == std::errc() && end == word.end();
  }

  double real(std::string_view word) const {
    double number = 0;
    if (parse(word, number))
      return number;
    // Fortran's exponents, and numbers that round to zero or infinity.
    std::string text(word);
    std::ranges::replace_if(text, [](char letter) { return letter == 'D' || letter == 'd'; }, 'e');
    char *end = nullptr;
    number = std::strtod(text.c_str(), &end);
    if (end != text.c_str() + text.size())
      reject(quote(word) + " is not a number");
    return number;
  }

  std::string_view rest_;
  size_t number_ = 0;
  std::vector<std::string_view> words_;
};

struct Banner {
  bool isDense = false;
  size_t valueWords = 1;
  const Element *element = nullptr;
  std::string symmetry;
};

Banner readBanner(Lines &lines) {
  lines.next(/*takesComments=*/true);
  std::vector<std::string> words(lines.words().begin(), lines.words().end());
  for (std::string &word : words)
    std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  if (words.size() != 5 || !words[0].ends_with("%matrixmarket"))
    lines.reject("the first line must be like '%%MatrixMarket matrix coordinate real general'");
  auto require = [&](const std::string &word, std::initializer_list<std::string_view> known) {
    if (std::ranges::count(known, word) == 0)
      lines.reject(quote(word) + " is not known here" + didYouMean(word, known));
  };
  require(words[1], {"matrix"});
  require(words[2], {"coordinate", "array"});
  require(words[3], {"real", "double", "integer", "unsigned-integer", "complex", "pattern"});
  require(words[4], {"general", "symmetric", "skew-symmetric", "hermitian"});
  bool isComplex = words[3] == "complex";
  return {words[2] == "array", words[3] == "pattern" ? 0U : 1U + isComplex,
          &elementOf(isComplex                       ? RT_COMPLEX_F64
                     : words[3].ends_with("integer") ? RT_I64
                                                     : RT_F64),
          words[4]};
}

void addMirrorImage(Array &matrix, const Shape &point, Array &value, const std::string &symmetry) {
  const Element &element = *matrix.element;
  if (symmetry == "general" || point[0] == point[1])
    return;
  if (symmetry == "skew-symmetric" && element.isInexact())
    storeNumber(element, value.at(0), -loadNumber(element, value.at(0)));
  else if (symmetry == "skew-symmetric" && element.kind != Kind::Bool)
    storeInteger(element, value.at(0), -loadInteger(element, value.at(0)));
  else if (symmetry == "hermitian" && element.isInexact())
    storeNumber(element, value.at(0), std::conj(loadNumber(element, value.at(0))));
  addEntry(matrix, Shape{point[1], point[0]}, value.at(0));
}

void rejectCount(const Lines &lines, int64_t found, int64_t promised) {
  lines.reject("the file has " + (found > promised ? "more" : std::to_string(found)) +
               " entries, but its header says " + std::to_string(promised));
}

/// Column by column; of a symmetric matrix, only the lower triangle.
void readColumns(Lines &lines, const Banner &banner, Array &matrix) {
  Array value = Array::zeros(*matrix.element, {});
  int64_t skipped = banner.symmetry == "skew-symmetric";
  for (int64_t column = 0; column < matrix.shape[1] && matrix.shape[0] > 0; ++column) {
    for (int64_t row = banner.symmetry == "general" ? 0 : column + skipped; row < matrix.shape[0];
         ++row) {
      if (!lines.next())
        lines.reject("the file ends before the matrix does");
      lines.value(lines.expect(banner.valueWords), *matrix.element, value.at(0));
      addEntry(matrix, Shape{row, column}, value.at(0));
      addMirrorImage(matrix, {row, column}, value, banner.symmetry);
    }
  }
  if (lines.next())
    lines.reject("the file goes on after the matrix");
}

std::string valueText(const Element &element, const std::byte *at) {
  if (element.kind == Kind::Bool)
    return std::to_string(loadInteger(element, at));
  if (element.kind != Kind::Complex)
    return formatScalar(element, at);
  const Element &part = partOf(element);
  return formatScalar(part, at) + " " + formatScalar(part, at + part.size);
}

std::string entryLines(const Array &array, const char *afterCoordinates) {
  std::string text;
  for (size_t entry = 0, count = array.count(); entry < count; ++entry) {
    for (const Shape &column : array.coordinates)
      text.append(std::to_string(column[entry] + 1)).append(" ");
    text.append(afterCoordinates).append(valueText(*array.element, array.at(entry))).append("\n");
  }
  return text;
}

/// MLIR's header is the rank and the count, and then the sizes. No two entries can look like that.
std::optional<int64_t> readFrosttHeader(Lines &lines, Shape &shape) {
  Lines ahead = lines;
  if (!ahead.next() || ahead.words().size() != 2)
    return std::nullopt;
  std::string_view rank = ahead.words()[0], count = ahead.words()[1];
  if (!ahead.next() || std::to_string(ahead.words().size()) != rank)
    return std::nullopt;
  if (Lines third = ahead; third.next() ? third.words().size() == 2 && rank != "1" : count != "0")
    return std::nullopt;
  lines = ahead;
  for (std::string_view word : lines.words())
    shape.push_back(lines.size(word));
  return lines.size(count);
}

} // namespace

Array readMatrixMarket(std::string_view text, const ArrayHints &hints) {
  Lines lines(text);
  Banner banner = readBanner(lines);
  if (!lines.next())
    lines.reject("the file ends before its sizes");
  Words sizes = lines.expect(banner.isDense ? 2 : 3);
  Array matrix = emptySparse(hints.element ? *hints.element : *banner.element,
                             {lines.size(sizes[0]), lines.size(sizes[1])});
  if (banner.symmetry != "general" && matrix.shape[0] != matrix.shape[1])
    lines.reject("a " + banner.symmetry + " matrix must be square");
  if (banner.isDense) {
    readColumns(lines, banner, matrix);
  } else {
    int64_t promised = lines.size(sizes[2]), found = 0;
    Array value = Array::zeros(*matrix.element, {});
    for (Shape point(2); lines.next() && ++found <= promised;) {
      Words words = lines.expect(2 + banner.valueWords);
      for (size_t axis = 0; axis < 2; ++axis)
        point[axis] = lines.coordinate(words[axis], matrix.shape[axis]);
      lines.value(words.subspan(2), *matrix.element, value.at(0));
      addEntry(matrix, point, value.at(0));
      addMirrorImage(matrix, point, value, banner.symmetry);
    }
    if (found != promised)
      rejectCount(lines, found, promised);
  }
  // A vector is kept as a column or a row.
  if (hints.shape && hints.shape->size() == 1 && std::ranges::count(matrix.shape, 1) > 0) {
    int unit = matrix.shape[1] == 1 ? 1 : 0;
    matrix.shape.erase(matrix.shape.begin() + unit);
    matrix.coordinates.erase(matrix.coordinates.begin() + unit);
  }
  return banner.isDense ? toDense(matrix) : matrix;
}

std::string writeMatrixMarket(const Array &array) {
  if (array.shape.empty() || array.shape.size() > 2)
    throw Failure(Exit::Usage, "a Matrix Market file cannot hold " + array.typeText() +
                                   ": use .npz, .npy or .tns");
  const Element &element = *array.element;
  int64_t rows = array.shape[0], columns = array.shape.size() == 2 ? array.shape[1] : 1;
  std::string text = std::string("%%MatrixMarket matrix ") +
                     (array.isSparse() ? "coordinate " : "array ") +
                     (element.kind == Kind::Complex ? "complex"
                      : element.isInexact()         ? "real"
                                                    : "integer") +
                     " general\n" + std::to_string(rows) + " " + std::to_string(columns);
  if (array.isSparse())
    return text + " " + std::to_string(array.count()) + "\n" +
           entryLines(array, array.shape.size() == 1 ? "1 " : "");
  for (int64_t column = 0; column < columns; ++column)
    for (int64_t row = 0; row < rows; ++row)
      text.append("\n").append(valueText(element, array.at(row * columns + column)));
  return text + "\n";
}

Array readFrostt(std::string_view text, const ArrayHints &hints) {
  Lines lines(text);
  Shape limits;
  std::optional<int64_t> promised = readFrosttHeader(lines, limits);
  const Element &element = hints.element ? *hints.element : elementOf(RT_F64);
  bool hasEntry = lines.next();
  if (!promised) {
    if (lines.words().size() < 2)
      lines.reject("expected an entry's coordinates and its value");
    bool fitsHint = hints.shape && (hints.shape->size() + 1 == lines.words().size() ||
                                    element.kind == Kind::Complex);
    limits = fitsHint ? *hints.shape : Shape(lines.words().size() - 1, -1);
  }
  // A size that nothing gives is the largest coordinate.
  Array tensor = emptySparse(element, limits), value = Array::zeros(element, {});
  size_t rank = limits.size();
  size_t valueWords = element.kind == Kind::Complex && lines.words().size() == rank + 2 ? 2 : 1;
  for (Shape point(rank); hasEntry; hasEntry = lines.next()) {
    Words words = lines.expect(rank + valueWords);
    for (size_t axis = 0; axis < rank; ++axis) {
      point[axis] = lines.coordinate(words[axis], limits[axis] < 0 ? INT64_MAX : limits[axis]);
      tensor.shape[axis] = std::max(tensor.shape[axis], point[axis] + 1);
    }
    lines.value(words.subspan(rank), element, value.at(0));
    addEntry(tensor, point, value.at(0));
  }
  if (auto found = static_cast<int64_t>(tensor.count()); promised && found != *promised)
    rejectCount(lines, found, *promised);
  return tensor;
}

std::string writeFrostt(const Array &array) {
  std::string text = "# extended FROSTT format\n" + std::to_string(array.shape.size()) + " " +
                     std::to_string(array.count());
  for (size_t axis = 0; axis < array.shape.size(); ++axis)
    text += (axis == 0 ? "\n" : " ") + std::to_string(array.shape[axis]);
  return text + "\n" + entryLines(array, "");
}

} // namespace rt::cli
