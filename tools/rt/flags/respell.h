// Rewrites the words of a command line into what CLI11 takes, and back.
#pragma once

#include <set>
#include <string>

namespace rt::cli {

/// Turns mlir-runner's flags (-e=f, -O3) and keys with underscores into our flags, and gives the
/// `longFlags` their second dash, which LLVM's tools let users leave out. It also shields literals:
/// CLI11 takes "-inf" for a flag, and splits "[1, 2]" at its commas.
std::string respell(const std::string &word, const std::set<std::string> &longFlags);

/// "--opt-level" for "opt_level".
std::string flagFor(std::string key);

/// Undoes the shielding, in a value or in a message that quotes one.
std::string unshield(std::string text);

/// True for the path of one of MLIR's runner libraries, whose functions are built in.
bool isRunnerLibrary(const std::string &path);

} // namespace rt::cli
