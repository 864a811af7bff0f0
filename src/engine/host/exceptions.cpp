#include "engine/host/exceptions.h"

#include <cxxabi.h>
#include <new>

namespace rt {

/// Its message is short enough to need no heap.
static rt_error outOfMemory{RT_ERROR_OUT_OF_MEMORY, "out of memory"}; // NOLINT(*-throwing-static-*)

rt_error *createError(rt_code code, const char *message) noexcept {
  try {
    return new rt_error{code, message};
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

void DestroyError::operator()(rt_error *error) const noexcept {
  if (error != &outOfMemory)
    delete error;
}

Error describeCurrentException(rt_code foreignCode, const std::string &foreignContext) {
  try {
    throw;
  } catch (const __cxxabiv1::__forced_unwind &) {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return {RT_ERROR_OUT_OF_MEMORY, "out of memory"};
  } catch (const std::exception &exception) {
    return {foreignCode, foreignContext + ": " + exception.what()};
  } catch (...) {
    return {foreignCode, foreignContext + " that is not a std::exception"};
  }
}

} // namespace rt
