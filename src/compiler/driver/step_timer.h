#pragma once

#include "llvm/ADT/StringRef.h"

#include <chrono>
#include <list>
#include <string>
#include <vector>

namespace rt {

/// Adds up the wall time of nested steps. Steps of one name under one parent share a row.
class StepTimer {
public:
  void start(llvm::StringRef name);
  void stop();
  /// An indented table, in the order that the steps first ran.
  std::string report() const;

private:
  using Clock = std::chrono::steady_clock;
  struct Row {
    std::string name;
    Clock::duration time{};
    std::list<Row> children;
  };
  struct Running {
    Row *row;
    Clock::time_point since;
  };

  static void print(const Row &row, unsigned depth, std::string &text);

  Clock::time_point created_ = Clock::now();
  std::list<Row> rows_;
  std::vector<Running> running_;
};

} // namespace rt
