#pragma once

#include "python.h"

#include <list>
#include <memory>
#include <thread>
#include <vector>

namespace rt::python {

/// The Python callables that one module imports, and the exceptions that they raise. The GIL guards
/// all of it.
class HostFunctions {
public:
  explicit HostFunctions(std::shared_ptr<rt_context> context) : context_(std::move(context)) {}

  /// `callable` is borrowed: its owner is a Python object, so that the collector sees cycles.
  void bind(rt_options *options, const std::string &name, nb::handle callable);

  rt_context *context() const { return context_.get(); }

  void enterCall() { ++callsInFlight_; }
  /// Returns the exception behind the call's error, if there is one.
  nb::object leaveCall(const rt_error *error);

private:
  struct Binding {
    HostFunctions *owner;
    nb::handle callable;
  };
  /// Only its message travels through generated code, so that is how a failure is found again.
  struct Failure {
    std::string message;
    std::thread::id thread;
    nb::object exception;
  };

  static rt_error *callback(void *binding, const rt_value *args, size_t argCount, rt_value *results,
                            size_t resultCount);
  rt_error *recordFailure(nb::handle exception);

  std::shared_ptr<rt_context> context_;
  std::list<Binding> bindings_;
  std::vector<Failure> failures_;
  size_t callsInFlight_ = 0;
};

} // namespace rt::python
