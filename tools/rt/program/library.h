// The C ABI's handles and errors, as this program holds them.
#pragma once

#include "failure.h"
#include "invocation.h"
#include "runtime/runtime.h"

#include <memory>

namespace rt::cli {

struct Destroy {
  void operator()(rt_context *context) const { rt_context_destroy(context); }
  void operator()(rt_error *error) const { rt_error_destroy(error); }
  void operator()(rt_module *module) const { rt_module_destroy(module); }
  void operator()(rt_options *options) const { rt_options_destroy(options); }
};

template <typename T>
using Handle = std::unique_ptr<T, Destroy>;

/// Throws the error, if there is one, as a Failure.
void throwIfError(rt_error *error);

Handle<rt_options> makeOptions(const OptionValues &values);
Handle<rt_context> makeContext(const OptionValues &values);

/// An `rt_text_callback` whose user data is a std::string.
void appendText(void *string, const char *text, size_t size);

} // namespace rt::cli
