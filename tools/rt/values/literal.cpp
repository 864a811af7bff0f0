#include "values/literal.h"

#include "failure.h"
#include "values/scanner.h"

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>

namespace rt::cli {
namespace {

[[noreturn]] void reject(const std::string &why) { throw Failure(Exit::Usage, why); }

uint64_t parseBool(std::string_view word) {
  if (word == "true" || word == "True" || word == "1")
    return 1;
  if (word == "false" || word == "False" || word == "0")
    return 0;
  reject(quote(word) + " is not true, false, 1 or 0");
}

uint64_t parseInteger(std::string_view word, ExpectedType type) {
  Scanner scanner(word);
  bool negative = !scanner.take("+") && scanner.take("-");
  int base = scanner.take("0x") || scanner.take("0X") ? 16 : 10;
  std::string_view digits = scanner.rest();
  uint64_t magnitude = 0;
  auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), magnitude, base);
  std::string name(type.element->name);
  if (error == std::errc::invalid_argument || end != digits.data() + digits.size())
    reject(quote(word) + " is not an integer, which " + name + " needs");

  bool isSigned = type.element->kind == Kind::Signed;
  uint64_t allOnes = UINT64_MAX >> (64 - 8 * type.element->size);
  uint64_t highest = isSigned && !type.signless ? allOnes / 2 : allOnes;
  uint64_t lowest = isSigned ? allOnes / 2 + 1 : 0;
  if (error != std::errc() || magnitude > (negative ? lowest : highest))
    reject(quote(word) + " is out of range for " + name + " (" + (isSigned ? "-" : "") +
           std::to_string(lowest) + " to " + std::to_string(highest) + ")");
  return negative ? 0 - magnitude : magnitude;
}

/// Takes a real number from the front of `text`, if one is there.
std::optional<double> takeReal(std::string &text, const Element &element) {
  char *end = nullptr;
  errno = 0;
  // Going through a double would round an f32 twice.
  double number =
      element.type == RT_F32 ? std::strtof(text.c_str(), &end) : std::strtod(text.c_str(), &end);
  size_t length = end - text.c_str();
  if (length == 0)
    return std::nullopt;
  bool spelledFinite = errno == ERANGE || std::isfinite(number);
  if (spelledFinite && std::isinf(roundTo(element, number)))
    reject(quote(text.substr(0, length)) + " is out of range for " + std::string(element.name));
  text.erase(0, length);
  return number;
}

/// "2.5", or for a complex type also "2j" and "1-2j".
std::complex<double> parseNumber(std::string_view word, const Element &element) {
  std::string rest(word);
  std::optional<double> first = takeReal(rest, partOf(element));
  if (first && rest.empty())
    return *first;
  if (first && element.kind == Kind::Complex) {
    if (rest == "j" || rest == "i")
      return {0, *first};
    bool hasSign = rest.starts_with('+') || rest.starts_with('-');
    std::optional<double> second = hasSign ? takeReal(rest, partOf(element)) : std::nullopt;
    if (second && (rest == "j" || rest == "i"))
      return {*first, *second};
  }
  reject(quote(word) + " is not a number of type " + std::string(element.name));
}

class LiteralParser {
public:
  LiteralParser(std::string_view text, ExpectedType expected) : scanner_(text), type_(expected) {}

  Array parse() {
    bool named = takeTypeName();
    if (!type_.element)
      reject("the literal needs a type, as in f32([1, 2])");
    array_.element = type_.element;
    parseValue(0);
    if (named)
      expect(")");
    if (scanner_.rest().starts_with(',') && array_.shape.empty())
      reject("expected the end at " + quote(scanner_.rest()) +
             ": a fraction takes a point, and an array needs brackets");
    if (!scanner_.rest().empty())
      unexpected("the end");
    return std::move(array_);
  }

private:
  [[noreturn]] void unexpected(const std::string &wanted) {
    std::string_view rest = scanner_.rest();
    reject("expected " + wanted +
           (rest.empty() ? " at the end of the literal" : " at " + quote(rest)));
  }

  void expect(std::string_view text) {
    if (!scanner_.take(text))
      unexpected(quote(text));
  }

  bool takeTypeName() {
    Scanner ahead = scanner_;
    const Element *named = findElement(ahead.takeUntil("( "));
    if (!named || !ahead.take("("))
      return false;
    type_ = {named, type_.signless && named == type_.element};
    scanner_ = ahead;
    return true;
  }

  void parseValue(size_t depth) {
    if (scanner_.take("[")) {
      parseList(depth);
      return;
    }
    if (depth != array_.shape.size())
      reject("the lists are ragged: a number stands beside a list");
    parseScalar();
  }

  void parseList(size_t depth) {
    if (depth == kMaxRank)
      reject("the lists are nested more than " + std::to_string(kMaxRank) + " deep");
    if (depth == array_.shape.size()) {
      if (!array_.data.empty())
        reject("the lists are ragged: a list stands beside a number");
      array_.shape.push_back(RT_DYNAMIC);
    }
    int64_t length = 0;
    while (!scanner_.take("]")) {
      parseValue(depth + 1);
      ++length;
      // White space alone also separates, so that a printed result can be pasted back.
      scanner_.take(",");
    }
    int64_t &size = array_.shape[depth];
    if (size != RT_DYNAMIC && size != length)
      reject("the lists are ragged: one has " + counted(size, "item") + " and another " +
             std::to_string(length));
    size = length;
  }

  std::string_view takeWord() {
    std::string_view word = scanner_.takeUntil("[](), \t\r\n");
    if (word.empty())
      unexpected(array_.shape.empty() ? "a number" : "a number or ']'");
    return word;
  }

  /// Also "complex(1, 2)", MLIR's "(1, 2)" and Python's "(1+2j)".
  std::complex<double> parseComplex() {
    const Element &element = *type_.element;
    if (!scanner_.take("complex(") && !scanner_.take("("))
      return parseNumber(takeWord(), element);
    std::string_view first = takeWord();
    bool isPair = scanner_.take(",");
    std::complex<double> number = parseNumber(first, isPair ? partOf(element) : element);
    if (isPair)
      number.imag(parseNumber(takeWord(), partOf(element)).real());
    expect(")");
    return number;
  }

  void parseScalar() {
    const Element &element = *type_.element;
    array_.data.resize(array_.data.size() + element.size);
    std::byte *at = array_.at(array_.count() - 1);
    if (element.kind == Kind::Complex)
      storeNumber(element, at, parseComplex());
    else if (element.kind == Kind::Float)
      storeNumber(element, at, parseNumber(takeWord(), element));
    else if (element.kind == Kind::Bool)
      storeInteger(element, at, parseBool(takeWord()));
    else
      storeInteger(element, at, parseInteger(takeWord(), type_));
  }

  Scanner scanner_;
  ExpectedType type_;
  Array array_;
};

} // namespace

Array parseLiteral(std::string_view text, ExpectedType expected) {
  return LiteralParser(text, expected).parse();
}

} // namespace rt::cli
