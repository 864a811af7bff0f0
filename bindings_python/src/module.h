#pragma once

#include "host_functions.h"

namespace rt::python {

/// A module with its Python imports. Each of its functions shares it.
struct Module {
  explicit Module(std::shared_ptr<rt_context> context) : host(std::move(context)) {}
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module() { rt_module_destroy(handle); }

  HostFunctions host;
  rt_module *handle = nullptr;
};

struct Function {
  Function(std::shared_ptr<Module> module, const rt_function *handle);

  /// `keywords` are `out` and the options of a call.
  nb::object call(const nb::args &args, const nb::kwargs &keywords) const;

  std::shared_ptr<Module> module;
  const rt_function *handle;
  std::vector<const rt_parameter *> arguments, results;
};

} // namespace rt::python
