// Arrays that are described instead of spelled out: random:2x3xf32, random:100xi64:0..9, zeros,
// ones:4.
#pragma once

#include "values/array.h"
#include "values/literal.h"

#include <optional>
#include <string_view>

namespace rt::cli {

/// What a description may leave to the signature.
struct GeneratorDefaults {
  ExpectedType type;
  std::optional<Shape> shape;
  /// For a message that asks for the shape.
  std::string example = "2x3xf32";
};

bool isGenerator(std::string_view text);
Shape describedShape(std::string_view text, const GeneratorDefaults &defaults);
/// The same seed and stream give the same numbers on every machine. `shape` overrides the text's.
Array generate(std::string_view text, const GeneratorDefaults &defaults, uint64_t seed,
               size_t stream, const std::optional<Shape> &shape = std::nullopt);

} // namespace rt::cli
