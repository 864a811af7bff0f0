#pragma once

#include "module.h"

namespace rt::python {

/// A call that has been enqueued.
struct Pending {
  static void define(nb::module_ &module);

  /// Its end would wait for the call.
  std::shared_ptr<Module> module;
  std::shared_ptr<rt_pending> handle;
  nb::object results;
};

} // namespace rt::python
