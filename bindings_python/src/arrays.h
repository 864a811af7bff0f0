// NumPy arrays, to and from rt_value. Most other kinds of buffer become an array first.
#pragma once

#include "python.h"

#include <memory_resource>

namespace rt::python {

inline PyArrayObject *arrayIn(nb::handle object) {
  return reinterpret_cast<PyArrayObject *>(object.ptr());
}

nb::object dtypeOf(rt_element_type type);

/// A view of a DLPack or buffer-protocol object; unless `written`, a list or a number is converted
/// to the parameter's element type too. Throws a Mismatch.
nb::object toArray(nb::handle object, const rt_parameter &parameter, bool written);

/// Whether a descriptor can express the array: native byte order, and strides of whole elements.
bool isDescribable(PyArrayObject *array);
/// A view of a describable array, with its descriptor in `arena`. Throws a Mismatch.
rt_value describe(PyArrayObject *array, std::pmr::memory_resource &arena);
/// A copy that the library owns like a result. Throws a Mismatch.
rt_value copyToOwnedValue(PyArrayObject *array, rt_context *context);

/// A row-major, native copy.
nb::object copyOf(PyArrayObject *array);
void copyInto(PyArrayObject *to, PyArrayObject *from);

/// An array over the value's memory, which it does not keep alive.
nb::object borrowArray(const rt_value &value);
/// Makes a borrowed array keep `base` alive.
void setBase(nb::handle array, nb::object base);
/// An array that takes the result over, and leaves `value` empty.
nb::object adoptResult(rt_value &value);
bool isAdoptedResult(PyArrayObject *array);

} // namespace rt::python
