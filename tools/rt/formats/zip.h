// As much of zip as NumPy uses, and gzip. Each reader throws a Failure if the bytes are damaged.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace rt::cli {

/// Each file's bytes, by its name.
using Archive = std::map<std::string, std::string>;

Archive readZip(std::string_view bytes);
std::string writeZip(const Archive &files);

std::string gunzip(std::string_view bytes);
std::string gzip(std::string_view bytes);

} // namespace rt::cli
