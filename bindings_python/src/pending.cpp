#include "pending.h"

#include "interrupts.h"

namespace rt::python {
namespace {

nb::object wait(const Pending &self, const nb::kwargs &keywords) {
  OptionsPtr options = toCallOptions(nb::borrow<nb::dict>(checked(PyDict_Copy(keywords.ptr()))));
  check(withoutGil([&] { return rt_pending_wait(self.handle.get(), options.get()); }));
  return self.results;
}

bool isDone(const Pending &self) {
  int done = 0;
  check(withoutGil([&] { return rt_pending_poll(self.handle.get(), &done); }));
  return done != 0;
}

} // namespace

void Pending::define(nb::module_ &module) {
  nb::class_<Pending>(module, "Pending", "A call that a device may still be running.")
      .def_ro("results", &Pending::results, "What the call returns. Further calls take it at once.")
      .def("wait", wait, "Returns the results once the call is over, or raises its failure.")
      .def("done", isDone, "Whether the call is over. Raises its failure if it is.");
}

} // namespace rt::python
