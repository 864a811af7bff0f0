#include "program/library.h"

namespace rt::cli {
namespace {

Exit statusFor(rt_code code) {
  switch (code) {
  case RT_ERROR_INVALID_ARGUMENT:
  case RT_ERROR_NOT_FOUND:
    return Exit::Usage;
  case RT_ERROR_COMPILE:
    return Exit::Compile;
  case RT_ERROR_CHECK:
  case RT_ERROR_HOST:
  case RT_ERROR_DEVICE:
  case RT_ERROR_MPI:
    return Exit::Run;
  case RT_ERROR_ARTIFACT:
  case RT_ERROR_IO:
    return Exit::File;
  case RT_ERROR_OUT_OF_MEMORY:
  case RT_ERROR_LIMIT:
  case RT_ERROR_CANCELLED:
    return Exit::Limit;
  default:
    return Exit::Internal;
  }
}

} // namespace

void throwIfError(rt_error *error) {
  if (Handle<rt_error> owned{error})
    throw Failure(statusFor(rt_error_code(error)), rt_error_message(error));
}

Handle<rt_options> makeOptions(const OptionValues &values) {
  rt_options *created = nullptr;
  throwIfError(rt_options_create(&created));
  Handle<rt_options> options(created);
  for (const auto &[key, value] : values)
    throwIfError(rt_options_set_bytes(created, key.c_str(), value.data(), value.size()));
  return options;
}

Handle<rt_context> makeContext(const OptionValues &values) {
  rt_context *context = nullptr;
  throwIfError(rt_context_create(makeOptions(values).get(), &context));
  return Handle<rt_context>(context);
}

void appendText(void *string, const char *text, size_t size) {
  static_cast<std::string *>(string)->append(text, size);
}

} // namespace rt::cli
