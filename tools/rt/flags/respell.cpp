#include "flags/respell.h"

#include <algorithm>
#include <cctype>

namespace rt::cli {
namespace {

constexpr char kShield = '\x01';

bool isNegativeNumber(const std::string &word) {
  if (word.size() < 2 || word[0] != '-')
    return false;
  std::string start = word.substr(1, 3);
  std::ranges::transform(start, start.begin(), [](unsigned char c) { return std::tolower(c); });
  return start.find_first_of("0123456789.") == 0 || start == "inf" || start == "nan";
}

} // namespace

std::string respell(const std::string &word, const std::set<std::string> &longFlags) {
  if (word.starts_with('[') || isNegativeNumber(word))
    return kShield + word;
  size_t nameLength = std::min(word.find('='), word.size());
  std::string name = word.substr(0, nameLength), value = word.substr(nameLength);
  if (name == "-e" || name == "--e")
    return "--function" + value;
  if (word.size() == 3 && word.starts_with("-O"))
    return "--opt-level=" + word.substr(2);
  if (name.starts_with("--"))
    return flagFor(name.substr(2)) + value;
  if (name.starts_with('-') && longFlags.contains(flagFor(name.substr(1))))
    return flagFor(name.substr(1)) + value;
  return word;
}

std::string flagFor(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

std::string unshield(std::string text) {
  std::erase(text, kShield);
  return text;
}

bool isRunnerLibrary(const std::string &path) {
  std::string name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libmlir_runner_utils.") || name.starts_with("libmlir_c_runner_utils.");
}

} // namespace rt::cli
