#pragma once

#include "program/library.h"

#include <functional>
#include <string_view>

namespace rt::cli {

using WarningHandler = std::function<void(std::string_view)>;

/// The command's FILE, read once, with the options that go with it.
class Program {
public:
  explicit Program(const Invocation &invocation);

  /// True for a .rtm file.
  bool isCompiled() const;
  /// Fails for a .rtm file.
  void requireSource(const std::string &command) const;
  rt_context *context() const { return context_.get(); }

  /// Compiles or loads, with `overrides` on top of the user's options.
  Handle<rt_module> build(const OptionValues &overrides, WarningHandler onWarning) const;
  std::string dump(const std::string &stage) const;
  /// Frees the file's bytes, after which nothing more can be built.
  void dropFile() { std::string().swap(bytes_); }

private:
  std::string name_;
  std::string bytes_;
  Handle<rt_context> context_;
};

/// The function of that name or, with no name, @main or the only public one. For a sharded
/// function it is the twin on whole tensors, unless the caller `hasParts`.
const rt_function &chooseFunction(const rt_module &module, const std::string &name,
                                  bool hasParts = false);
/// "@f(tensor<?xf32>, i32) -> f32".
std::string signatureText(const rt_function &function);

} // namespace rt::cli
