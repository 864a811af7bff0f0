#pragma once

#include "runtime/runtime.h"
#include "values/array.h"

#include <chrono>

namespace rt::cli {

/// A list of values that releases them.
class Values {
public:
  explicit Values(size_t count) : items(count) {}
  Values(const Values &) = delete;
  Values &operator=(const Values &) = delete;
  ~Values() { release(); }

  void release();

  std::vector<rt_value> items;
};

/// Calls a function on copies of the inputs, so that every run starts from the same numbers.
class Call {
public:
  /// The three must outlive the call.
  Call(rt_context *context, const rt_function &function, const std::vector<Array> &inputs);

  /// Returns the time spent in the function.
  std::chrono::duration<double> run();

  /// What the last run gave, or left in an argument.
  Array result(size_t index) const;
  Array argument(size_t index) const;

private:
  void prepareArgument(size_t index);

  rt_context *context_;
  const rt_function &function_;
  const std::vector<Array> &inputs_;
  Values arguments_;
  /// The memory behind pointer arguments.
  Values pointees_;
  Values results_;
};

/// The positions of the memref arguments that the function may write, and does not free.
std::vector<size_t> writtenArguments(const rt_function &function);

} // namespace rt::cli
