// What every entry point shares: handles, the checking of pointers, and the catching of exceptions.
#pragma once

#include "engine/call/frame.h"
#include "engine/context.h"
#include "engine/host/exceptions.h"
#include "runtime/runtime.h"

#include <string_view>

namespace rt {

struct Pending;

#define RT_HANDLE(Handle, Object)                                                                  \
  inline Object *unwrap(Handle *handle) { return reinterpret_cast<Object *>(handle); }             \
  inline const Object *unwrap(const Handle *handle) {                                              \
    return reinterpret_cast<const Object *>(handle);                                               \
  }                                                                                                \
  inline Handle *wrap(Object *object) { return reinterpret_cast<Handle *>(object); }               \
  inline const Handle *wrap(const Object *object) {                                                \
    return reinterpret_cast<const Handle *>(object);                                               \
  }
// NOLINTBEGIN(bugprone-macro-parentheses)
RT_HANDLE(rt_context, Context)
RT_HANDLE(rt_options, Configuration)
RT_HANDLE(rt_module, Module)
RT_HANDLE(rt_function, Function)
RT_HANDLE(rt_pending, Pending)
// NOLINTEND(bugprone-macro-parentheses)
#undef RT_HANDLE

inline void require(bool condition, const char *message) {
  if (!condition) [[unlikely]]
    throw Error(RT_ERROR_INVALID_ARGUMENT, message);
}

/// Empties an output, so that it is safe to destroy after a failure.
template <typename T>
void clearOutput(T *out) {
  require(out, "out must not be null");
  *out = {};
}

inline std::string_view bytesOf(const void *data, size_t size) {
  require(data || size == 0, "the bytes must not be null");
  return {static_cast<const char *>(data), size};
}

rt_error *currentExceptionAsError();

/// No exception crosses the ABI.
template <typename Body>
rt_error *guarded(Body body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return currentExceptionAsError();
  }
}

} // namespace rt
