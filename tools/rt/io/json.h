// Writes JSON. Each function gives the text of one value.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rt::cli::json {

std::string text(std::string_view content);
std::string number(double value);
std::string boolean(bool value);
std::string array(const std::vector<std::string> &values);
std::string object(const std::vector<std::pair<std::string_view, std::string>> &members);

} // namespace rt::cli::json
