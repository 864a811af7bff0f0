// Errors and exceptions where they cross between the engine and its host.
#pragma once

#include "support/error.h"

#include <memory>
#include <string>

struct rt_error {
  rt_code code;
  std::string message;
};

namespace rt {

/// Never null: with no memory for it, it is a shared error that says so.
rt_error *createError(rt_code code, const char *message) noexcept;

struct DestroyError {
  void operator()(rt_error *error) const noexcept;
};
using ErrorPtr = std::unique_ptr<rt_error, DestroyError>;

/// The exception that is being handled. One that is not an Error or a lack of memory gets
/// `foreignCode`, and `foreignContext` before its text. A thread's cancellation is thrown on.
Error describeCurrentException(rt_code foreignCode, const std::string &foreignContext);

} // namespace rt
