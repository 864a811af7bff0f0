#pragma once

#include <memory>
#include <string>
#include <tuple>

namespace rt {

/// A shared library that an option names.
class Library {
public:
  /// Throws an Error if it cannot be opened.
  explicit Library(const std::string &name);

  /// Null unless the library itself defines it: its own dependencies, such as libc, do not count.
  void *find(const std::string &symbol) const;

  /// Leaves it in the process for good. Nothing can be found in it afterwards.
  void keepLoaded() { std::ignore = handle_.release(); }

private:
  struct Close {
    void operator()(void *handle) const;
  };
  std::unique_ptr<void, Close> handle_;
};

/// Whether the address that a library gave is that of a variable.
bool isVariable(void *address);

} // namespace rt
