#include "errors.h"

#include <memory>

namespace rt::python {

std::string aValueOfItsType(nb::handle object) {
  if (object.is_none())
    return "None";
  std::string name = Py_TYPE(object.ptr())->tp_name;
  return (name.find_first_of("aeioAEIO") == 0 ? "an " : "a ") + name;
}

void raise(rt_code code, std::string_view message, nb::handle cause) {
  nb::object error = fromPackage("libruntime._errors", "Error")(toStr(message), int{code});
  if (cause.is_valid())
    PyException_SetCause(error.ptr(), cause.inc_ref().ptr());
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void raise(rt_error *error, nb::handle cause) {
  std::unique_ptr<rt_error, decltype(&rt_error_destroy)> owned(error, rt_error_destroy);
  if (PyErr_Occurred()) // a signal's handler has stopped a wait
    throw nb::python_error();
  raise(rt_error_code(error), rt_error_message(error), cause);
}

} // namespace rt::python
