// Python, nanobind and NumPy, as every file of the extension includes them.
#pragma once

#include "runtime/runtime.h"

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL rt_numpy_api
#ifndef RT_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <string>
#include <string_view>

namespace nb = nanobind;

namespace rt::python {

/// Takes the new reference that a C API call returned, or throws the error that it set.
template <typename T>
nb::object checked(T *object) {
  if (!object)
    throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject *>(object));
}

/// Messages quote the user's source, which need not be UTF-8.
inline nb::object toStr(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

inline std::string textOf(nb::handle object) {
  nb::object bytes =
      checked(PyUnicode_AsEncodedString(nb::str(object).ptr(), "utf-8", "backslashreplace"));
  return PyBytes_AS_STRING(bytes.ptr());
}

/// Something from the package's Python half.
inline nb::object fromPackage(const char *module, const char *name) {
  return nb::module_::import_(module).attr(name);
}

} // namespace rt::python
