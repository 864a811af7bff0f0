// The files that hold an array. Each reader throws a Failure that says what is wrong with the
// bytes.
#pragma once

#include "values/array.h"

#include <optional>
#include <string_view>

namespace rt::cli {

/// What a signature says of the array, for the formats that leave it open.
struct ArrayHints {
  const Element *element = nullptr;
  /// With a negative number for each dynamic size.
  std::optional<Shape> shape{};
};

/// .npy, .npz, Matrix Market or FROSTT, each with gzip or without. Only FROSTT is told by its name.
Array readArrayFile(std::string_view bytes, std::string_view path, const ArrayHints &hints);
/// In the format that the path's extension names; otherwise .npy, or .npz for a sparse array.
std::string writeArrayFile(const Array &array, std::string_view path);

Array readMatrixMarket(std::string_view text, const ArrayHints &hints);
std::string writeMatrixMarket(const Array &array);
/// Also with the two lines of sizes that MLIR puts first.
Array readFrostt(std::string_view text, const ArrayHints &hints);
std::string writeFrostt(const Array &array);
/// What `scipy.sparse.save_npz` writes, or `numpy.savez` of one array.
Array readNpz(std::string_view bytes);
/// A sparse array must be sorted.
std::string writeNpz(const Array &array);

} // namespace rt::cli
