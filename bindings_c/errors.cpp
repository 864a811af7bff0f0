#include "boundary.h"

using namespace rt;

rt_error *rt::currentExceptionAsError() {
  try {
    Error error = describeCurrentException(RT_ERROR_INTERNAL, "an unexpected exception");
    return createError(error.code(), error.what());
  } catch (const std::bad_alloc &) {
    return createError(RT_ERROR_OUT_OF_MEMORY, "out of memory");
  }
}

rt_error *rt_error_create(rt_code code, const char *message) {
  return createError(code == RT_OK ? RT_ERROR_HOST : code, message ? message : "");
}

rt_code rt_error_code(const rt_error *error) { return error ? error->code : RT_OK; }

const char *rt_error_message(const rt_error *error) { return error ? error->message.c_str() : ""; }

void rt_error_destroy(rt_error *error) { DestroyError()(error); }
