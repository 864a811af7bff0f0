// Calling a backend's table.
#pragma once

#include "runtime/backend.h"
#include "support/error.h"

#include <string>

namespace rt {

/// Calls a function of a backend's table, and throws its failure with `subject` before the reason.
template <typename Function, typename... Args>
void callBackend(std::string_view subject, Function function, Args... args) {
  rt_backend_message why;
  why.text[0] = '\0';
  rt_code code = function(args..., &why);
  if (code == RT_OK)
    return;
  why.text[sizeof why.text - 1] = '\0';
  throw Error(code == RT_ERROR_OUT_OF_MEMORY ? code : RT_ERROR_DEVICE,
              std::string(subject) + ": " +
                  (why.text[0] ? why.text : "the backend gave no reason"));
}

/// The same where nobody could be told of a failure, as in a destructor. True if it succeeded.
template <typename Function, typename... Args>
bool tryBackend(Function function, Args... args) noexcept {
  rt_backend_message why;
  return function(args..., &why) == RT_OK;
}

/// A device that its backend has opened.
struct Driver {
  /// With null for the entries that it lacks.
  const rt_backend &table;
  const char *name;
  rt_backend_device *handle = nullptr;
};

} // namespace rt
