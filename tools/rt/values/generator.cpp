#include "values/generator.h"

#include "failure.h"
#include "values/scanner.h"

#include <cmath>
#include <random>

namespace rt::cli {
namespace {

struct Description {
  std::string_view name;
  ExpectedType type;
  std::optional<Shape> shape;
  std::string_view range;
};

/// "2x3xf32", "2x3" or "f32".
void parseShapeAndType(std::string_view text, Description &description) {
  Scanner scanner(text);
  Shape shape;
  while (std::optional<int64_t> size = scanner.takeSize()) {
    shape.push_back(*size);
    if (!scanner.take("x"))
      break;
  }
  const Element *named = findElement(scanner.rest());
  if (!named && (!scanner.rest().empty() || shape.empty() || text.ends_with('x')))
    throw Failure(Exit::Usage, quote(text) + " is not a shape and type such as 2x3xf32");
  if (named && named != description.type.element)
    description.type = {named};
  if (!shape.empty() || !description.shape)
    description.shape = shape;
}

Description parseDescription(std::string_view text, const GeneratorDefaults &defaults) {
  Scanner scanner(text);
  Description description{scanner.takeUntil(":"), defaults.type, defaults.shape, {}};
  while (scanner.take(":")) {
    std::string_view field = scanner.takeUntil(":");
    if (description.name == "random" && field.find("..") != std::string_view::npos)
      description.range = field;
    else
      parseShapeAndType(field, description);
  }
  if (!description.shape || !description.type.element)
    throw Failure(Exit::Usage, "the signature leaves the shape open, so give one, as in " +
                                   std::string(description.name) + ":" + defaults.example);
  return description;
}

std::string_view defaultRange(const Element &element) {
  if (element.isInexact())
    return "-1..1";
  if (element.kind == Kind::Bool)
    return "0..1";
  return element.kind == Kind::Unsigned || element.type == RT_INDEX ? "0..9" : "-9..9";
}

/// The standard distributions differ between libraries, so these two scale the engine's bits by
/// hand.
void fillIntegers(Array &array, uint64_t low, uint64_t high, std::mt19937_64 &engine) {
  uint64_t choices = high - low + 1;
  for (size_t position = 0, count = array.count(); position < count; ++position)
    storeInteger(*array.element, array.at(position),
                 low + (choices == 0 ? engine() : engine() % choices));
}

void fillReals(Array &array, double low, double high, std::mt19937_64 &engine) {
  const Element &part = partOf(*array.element);
  for (size_t start = 0; start < array.data.size(); start += part.size)
    storeNumber(part, &array.data[start],
                std::lerp(low, high, static_cast<double>(engine() >> 11) * 0x1p-53));
}

void fillRandomly(Array &array, std::string_view range, std::mt19937_64 &engine) {
  const Element &part = partOf(*array.element);
  size_t dots = range.find("..");
  Array low = parseLiteral(range.substr(0, dots), {&part});
  Array high = parseLiteral(range.substr(dots + 2), {&part});
  auto require = [&](bool condition) {
    if (!condition)
      throw Failure(Exit::Usage, quote(range) + " is not a range LOW..HIGH of finite numbers");
  };
  require(low.element == &part && high.element == &part && low.shape.empty() && high.shape.empty());
  if (part.isInexact()) {
    double from = loadNumber(part, low.at(0)).real(), to = loadNumber(part, high.at(0)).real();
    require(std::isfinite(from) && std::isfinite(to) && from <= to);
    fillReals(array, from, to, engine);
    return;
  }
  uint64_t from = loadInteger(part, low.at(0)), to = loadInteger(part, high.at(0));
  require(part.kind == Kind::Signed ? static_cast<int64_t>(from) <= static_cast<int64_t>(to)
                                    : from <= to);
  fillIntegers(array, from, to, engine);
}

} // namespace

bool isGenerator(std::string_view text) {
  std::string_view name = text.substr(0, text.find(':'));
  return name == "random" || name == "zeros" || name == "ones";
}

Shape describedShape(std::string_view text, const GeneratorDefaults &defaults) {
  return *parseDescription(text, defaults).shape;
}

Array generate(std::string_view text, const GeneratorDefaults &defaults, uint64_t seed,
               size_t stream, const std::optional<Shape> &shape) {
  Description description = parseDescription(text, defaults);
  if (shape)
    description.shape = shape;
  const Element &element = *description.type.element;
  if (description.name == "ones") {
    Shape broadcast(description.shape->size(), 0);
    return Array::gather(element, *description.shape, parseLiteral("1", {&element}).at(0),
                         broadcast.data());
  }
  Array array = Array::zeros(element, *description.shape);
  if (description.name == "random") {
    std::seed_seq seeds{seed, seed >> 32, uint64_t{stream}};
    std::mt19937_64 engine(seeds);
    fillRandomly(array, description.range.empty() ? defaultRange(element) : description.range,
                 engine);
  }
  return array;
}

} // namespace rt::cli
