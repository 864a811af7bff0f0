#pragma once

#include "gil.h"
#include "host_functions.h"
#include "options.h"

namespace rt::python {

/// A module with its Python imports. Each of its functions shares it.
struct Module {
  explicit Module(std::shared_ptr<rt_context> context) : host(std::move(context)) {}
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module() {
    if (!hasEnqueued)
      rt_module_destroy(handle);
    else // it waits for the device
      withoutGil([&] { return rt_module_destroy(handle), 0; });
  }

  HostFunctions host;
  rt_module *handle = nullptr;
  HostStream stream;
  bool hasEnqueued = false;
};

/// What Python holds of a module.
struct ModuleRef {
  std::shared_ptr<Module> module;
};

struct Function {
  Function(std::shared_ptr<Module> module, const rt_function *handle);

  /// `args` is a tuple. `keywords` is null, or a dict of `out` and the options of a call.
  /// An enqueued call gives a Pending.
  nb::object call(nb::handle args, nb::handle keywords, bool enqueued = false) const;
  /// The type's `tp_call`. A bound `__call__` would double the cost of a small call.
  static PyObject *callSlot(PyObject *self, PyObject *args, PyObject *keywords);

  std::shared_ptr<Module> module;
  const rt_function *handle;
  std::vector<const rt_parameter *> arguments, results;
};

/// `_core.Module` and `Function`.
void defineModule(nb::module_ &module);

} // namespace rt::python
