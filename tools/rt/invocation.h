#pragma once

#include "values/compare.h"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rt::cli {

/// Values for the library's options, by key.
using OptionValues = std::map<std::string, std::string>;

/// What the command line asks for.
struct Invocation {
  std::string command;
  std::string file;
  /// No FILE was named, so it is standard input.
  bool fileIsImplied = false;
  /// The value of "schedule" is still a path here.
  OptionValues options;
  std::vector<std::string> outputs;
  bool json = false;

  // run, check and bench
  std::string function;
  std::vector<std::string> arguments;
  uint64_t seed = 0;
  /// Each rank has arguments of its own, which a sharded function takes as its parts.
  bool takesParts = false;

  // run
  int repeat = 0;
  /// mlir-runner's -entry-point-result, if given.
  std::string runnerResult;

  // check and bench
  /// A prime, so that no tile divides it.
  int64_t dynamicSize = 37;

  // bench
  double seconds = 0.5;

  // check
  ToleranceFlags tolerance;
  bool locate = true;

  // dump
  std::string stage;
};

} // namespace rt::cli
