// Reading and writing files. The path "-" stands for standard input or output.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace rt::cli {

/// Stops reading, with an `Exit::Limit` failure, once the file is known to be larger than `limit`.
std::string readFile(const std::string &path, uint64_t limit = UINT64_MAX);

/// What messages call an input.
std::string nameOf(const std::string &path);
bool isStandardOutput(const std::string &path);

/// Writes and flushes. Messages call the stream `name`.
void writeStream(FILE *stream, std::string_view bytes, const std::string &name);

/// A regular file ends up with either all the new bytes or all its old ones.
void writeFile(const std::string &path, std::string_view bytes);

/// Fails if writing `output` would destroy `input`, or if its folder is missing. This comes before
/// work that may take long.
void checkOutputPath(const std::string &output, const std::string &input);

} // namespace rt::cli
