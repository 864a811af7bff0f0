#include "formats/array_files.h"

#include "formats/npy.h"
#include "formats/zip.h"
#include "values/entries.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace rt::cli {
namespace {

std::string extensionOf(const std::filesystem::path &path) {
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension == ".gz" ? extensionOf(path.stem()) : extension;
}

} // namespace

Array readArrayFile(std::string_view bytes, std::string_view path, const ArrayHints &hints) {
  std::string unpacked;
  if (bytes.starts_with("\x1f\x8b"))
    bytes = unpacked = gunzip(bytes);
  if (bytes.starts_with("PK"))
    return readNpz(bytes);
  std::string extension = extensionOf(path);
  if (bytes.starts_with("\x93NUMPY"))
    return readNpy(bytes);
  if (extension == ".mtx" || bytes.substr(0, 32).find("MatrixMarket") != std::string_view::npos)
    return readMatrixMarket(bytes, hints);
  return extension == ".tns" ? readFrostt(bytes, hints) : readNpy(bytes);
}

std::string writeArrayFile(const Array &array, std::string_view path) {
  std::string extension = extensionOf(path), bytes;
  if (extension == ".mtx")
    bytes = writeMatrixMarket(array);
  else if (extension == ".tns")
    bytes = writeFrostt(toSparse(array));
  else if (!array.isSparse())
    bytes = extension == ".npz" ? writeNpz(array) : writeNpy(array);
  else
    bytes = extension == ".npy" ? writeNpy(toDense(array)) : writeNpz(array);
  return path.ends_with(".gz") ? gzip(bytes) : bytes;
}

} // namespace rt::cli
