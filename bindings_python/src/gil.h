// Giving up and taking the GIL, in a way that survives the interpreter's exit.
#pragma once

#include "python.h"

#include <unistd.h>

namespace rt::python {

[[noreturn]] inline void parkThread() {
  for (;;)
    pause();
}

/// Runs a C API call that may wait for the GIL. Before 3.14, an exiting interpreter ends such a
/// thread by unwinding it, which aborts in generated code or a destructor; 3.14 parks it, as here.
template <typename Call>
auto parkingAtExit(Call call) noexcept {
  try {
    return call();
  } catch (...) {
    parkThread();
  }
}

/// `call` is a function of the C ABI, so it does not throw.
template <typename Call>
auto withoutGil(Call call) noexcept {
  PyThreadState *state = PyEval_SaveThread();
  auto result = call();
  parkingAtExit([state] { PyEval_RestoreThread(state); });
  return result;
}

/// Holds the GIL on any thread, Python's or not.
class GilLock {
public:
  GilLock() : state_(parkingAtExit(PyGILState_Ensure)) {}
  GilLock(const GilLock &) = delete;
  GilLock &operator=(const GilLock &) = delete;
  ~GilLock() { PyGILState_Release(state_); }

private:
  PyGILState_STATE state_;
};

} // namespace rt::python
