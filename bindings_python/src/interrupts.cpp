#include "interrupts.h"

#include "errors.h"
#include "gil.h"
#include "runtime/host.h"

#include <atomic>
#include <ctime>
#include <pthread.h>

namespace rt::python {
namespace {

/// Taking the GIL from a busy thread costs 5 ms, so it must be rare.
constexpr int64_t kLookEveryMilliseconds = 100;

/// The only thread on which Python runs signal handlers.
std::atomic<pthread_t> mainThread;
thread_local int64_t nextLook = 0;

bool isTimeToLook() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (milliseconds < nextLook)
    return false;
  nextLook = milliseconds + kLookEveryMilliseconds;
  return true;
}

int shouldStop(void *event) noexcept {
  // The pool's threads have no place for an exception, so they leave this to the caller's.
  const bool isAsked = event ? PyGILState_GetThisThreadState() != nullptr
                             : pthread_self() == mainThread.load(std::memory_order_relaxed);
  if (!isAsked || !isTimeToLook())
    return 0;
  GilLock lock;
  return parkingAtExit([event] {
    if (PyErr_Occurred() || PyErr_CheckSignals() != 0)
      return true;
    if (!event)
      return false;
    nb::object isSet =
        nb::steal(PyObject_CallMethod(static_cast<PyObject *>(event), "is_set", nullptr));
    return !isSet.is_valid() || PyObject_IsTrue(isSet.ptr()) != 0;
  });
}

} // namespace

void watchSignals(rt_options *options) {
  if (mainThread.load() == pthread_t{}) {
    mainThread = nb::cast<pthread_t>(fromPackage("threading", "main_thread")().attr("ident"));
    pthread_atfork(nullptr, nullptr, [] { mainThread = pthread_self(); });
  }
  check(rt_options_cancel_when(options, shouldStop, nullptr));
}

OptionsPtr toCallOptions(const nb::dict &keywords) {
  nb::object event = keywords.attr("pop")("cancel", nb::none());
  OptionsPtr options = toOptions(keywords);
  if (event.is_none())
    return options;
  if (!nb::hasattr(event, "is_set"))
    raise(RT_ERROR_INVALID_ARGUMENT,
          "`cancel` must be an event, such as a threading.Event, not " + aValueOfItsType(event));
  nextLook = 0; // one that is set already stops even a short call
  check(rt_options_cancel_when(options.get(), shouldStop, event.ptr()));
  return options;
}

} // namespace rt::python
