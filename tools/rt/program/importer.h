// ONNX models and torch-dialect IR become linalg through torch-mlir, which only Python has.
#pragma once

#include <string>
#include <string_view>

namespace rt::cli {

/// The same tests as in the Python package's `_importer/formats.py`.
bool needsImport(std::string_view name, std::string_view bytes);

/// The linalg bytecode for `bytes`, which were read from `path`. Messages call them `name`.
std::string importSource(const std::string &path, const std::string &name, std::string bytes,
                         const std::string &maxSeconds);

} // namespace rt::cli
