// What the command prints. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>

namespace rt::cli {

/// True if the descriptor is a terminal that takes escape sequences.
bool isCapableTerminal(int descriptor);

enum class Style { Heading, Good, Bad };

/// For standard output: in colour if that is a terminal, and NO_COLOR is not set.
std::string styled(Style style, const std::string &text);

void printLine(const std::string &line);
/// To standard error, with the labels and carets of diagnostics in colour by the same rule.
void printMessage(std::string_view message);

/// From now on only `printJson` reaches standard output. All else that is printed there, by the
/// compiled code too, goes to standard error.
void reserveOutputForJson();
/// On one line.
void printJson(const std::string &value);

} // namespace rt::cli
