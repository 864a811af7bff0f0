#include "io/console.h"

#include "io/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace rt::cli {
namespace {

constexpr std::string_view kBold = "1", kRed = "1;31", kGreen = "1;32", kBlue = "1;34",
                           kMagenta = "1;35", kCyan = "1;36";

FILE *jsonStream = nullptr;

bool takesColour(int descriptor) {
  const char *refusal = std::getenv("NO_COLOR");
  return isCapableTerminal(descriptor) && (!refusal || *refusal == '\0');
}

std::string paint(std::string_view colour, std::string_view text) {
  if (text.empty())
    return "";
  return "\033[" + std::string(colour) + "m" + std::string(text) + "\033[0m";
}

/// "LABEL: text" and "PLACE: LABEL: text", as compilers colour them, and the caret under a source.
std::string highlight(std::string_view line) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kLabels{
      {{"error", kRed}, {"warning", kMagenta}, {"note", kCyan}, {"remark", kBlue}}};
  if (line.find_first_not_of(" \t^~") == std::string_view::npos)
    return paint(kGreen, line);
  size_t placeEnd = line.find(": ");
  if (placeEnd == std::string_view::npos || line.starts_with(' '))
    return std::string(line);
  for (size_t start : {size_t{0}, placeEnd + 2}) {
    size_t end = std::min(line.find(": ", start), line.size() - 1) + 1;
    std::string_view field = line.substr(start, end - start);
    for (auto [label, colour] : kLabels)
      if (field.substr(0, field.find_first_of(": ")) == label)
        return paint(kBold, line.substr(0, start)) + paint(colour, field) +
               std::string(line.substr(end));
  }
  return std::string(line);
}

} // namespace

bool isCapableTerminal(int descriptor) {
  const char *terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && !(terminal && std::string_view(terminal) == "dumb");
}

std::string styled(Style style, const std::string &text) {
  if (!takesColour(STDOUT_FILENO))
    return text;
  return paint(style == Style::Heading ? kBold : style == Style::Good ? kGreen : kRed, text);
}

void printLine(const std::string &line) { writeStream(stdout, line + "\n", "standard output"); }

void printMessage(std::string_view message) {
  const bool inColour = takesColour(STDERR_FILENO);
  std::string text;
  do {
    std::string_view line = message.substr(0, message.find('\n'));
    message.remove_prefix(std::min(line.size() + 1, message.size()));
    text += (inColour ? highlight(line) : std::string(line)) + "\n";
  } while (!message.empty());
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void reserveOutputForJson() {
  jsonStream = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void printJson(const std::string &value) {
  writeStream(jsonStream, value + "\n", "standard output");
}

} // namespace rt::cli
