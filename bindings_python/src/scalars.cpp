#include "scalars.h"

#include "errors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rt::python {
namespace {

/// A 16-bit binary floating-point format.
struct NarrowFloat {
  int mantissaBits;

  int minExponent() const { return 2 - (1 << (14 - mantissaBits)); }
  int infinity() const { return 0x7FFF >> mantissaBits << mantissaBits; }

  /// Rounds once, to nearest even; going through `float` would round twice.
  uint16_t encode(double value) const {
    int bits = infinity();
    if (std::isnan(value)) {
      bits |= 1 << (mantissaBits - 1);
    } else if (std::isfinite(value)) {
      int exponent = std::max(std::ilogb(value), minExponent());
      double significand = std::nearbyint(std::scalbn(std::fabs(value), mantissaBits - exponent));
      bits = std::min(bits, ((exponent - minExponent()) << mantissaBits) + int(significand));
    }
    return uint16_t(bits | (std::signbit(value) ? 0x8000 : 0));
  }

  double decode(uint16_t bits) const {
    int magnitude = bits & 0x7FFF;
    int steps = std::max((magnitude >> mantissaBits) - 1, 0);
    double value =
        std::scalbn(magnitude - (steps << mantissaBits), steps + minExponent() - mantissaBits);
    if (magnitude >= infinity())
      value = magnitude == infinity() ? INFINITY : NAN;
    return bits & 0x8000 ? -value : value;
  }
};

NarrowFloat formatOf(int type) { return {type == RT_F16 ? 10 : 7}; }

[[noreturn]] void wrongKind(nb::handle object) {
  PyErr_Clear();
  throw Mismatch{aValueOfItsType(object)};
}

[[noreturn]] void outOfRange(nb::handle object) {
  PyErr_Clear();
  // Python refuses to print an integer of thousands of digits.
  bool huge = PyLong_Check(object.ptr()) && nb::cast<size_t>(object.attr("bit_length")()) > 256;
  throw Mismatch{(huge ? "an int" : textOf(object)) + ", which is out of range"};
}

[[noreturn]] void conversionFailed(nb::handle object) {
  if (PyErr_ExceptionMatches(PyExc_OverflowError))
    outOfRange(object);
  wrongKind(object);
}

uint64_t toIntegerBits(nb::handle object, const rt_parameter &parameter) {
  rt_element_type type = parameter.element_type;
  if (PyArray_IsScalar(object.ptr(), Bool))
    return PyObject_IsTrue(object.ptr());
  nb::object integer = nb::steal(PyNumber_Index(object.ptr()));
  if (!integer.is_valid())
    wrongKind(object);

  bool isUnsigned = type == RT_BOOL || (type >= RT_U8 && type <= RT_U64);
  bool takesUnsigned = isUnsigned || (parameter.flags & RT_PARAMETER_SIGNLESS && type != RT_INDEX);
  uint64_t unsignedMax = type == RT_BOOL ? 1 : ~uint64_t{0} >> (64 - 8 * rt_element_size(type));
  int64_t lowest = isUnsigned ? 0 : -int64_t(unsignedMax / 2) - 1;
  uint64_t highest = takesUnsigned ? unsignedMax : unsignedMax / 2;

  int overflow = 0;
  int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow < 0 || (overflow == 0 && value < lowest))
    outOfRange(integer);
  uint64_t bits = overflow ? PyLong_AsUnsignedLongLong(integer.ptr()) : uint64_t(value);
  if ((overflow || value >= 0) && (PyErr_Occurred() || bits > highest))
    outOfRange(integer);
  return bits & unsignedMax;
}

double toDouble(nb::handle object) {
  if (PyFloat_CheckExact(object.ptr()))
    return PyFloat_AS_DOUBLE(object.ptr());
  // NumPy's would drop the imaginary part.
  if (PyArray_IsScalar(object.ptr(), ComplexFloating))
    wrongKind(object);
  double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred())
    conversionFailed(object);
  return value;
}

void requireNoOverflow(double exact, double rounded, nb::handle object) {
  if (std::isinf(rounded) && !std::isinf(exact))
    outOfRange(object);
}

float toFloat(double value, nb::handle object) {
  requireNoOverflow(value, float(value), object);
  return float(value);
}

} // namespace

rt_value toScalar(nb::handle object, const rt_parameter &parameter) {
  nb::object element;
  if (PyArray_Check(object.ptr())) {
    auto *array = reinterpret_cast<PyArrayObject *>(object.ptr());
    if (PyArray_NDIM(array) > 0)
      throw Mismatch{"an array of rank " + std::to_string(PyArray_NDIM(array))};
    object = element = checked(PyArray_ToScalar(PyArray_DATA(array), array));
  }
  // NumPy's strings would be parsed.
  if (PyArray_IsScalar(object.ptr(), Character))
    wrongKind(object);

  rt_value value{};
  value.kind = RT_VALUE_SCALAR;
  value.element_type = parameter.element_type;
  switch (parameter.element_type) {
  case RT_F16:
  case RT_BF16: {
    NarrowFloat format = formatOf(parameter.element_type);
    double exact = toDouble(object);
    value.as.u16 = format.encode(exact);
    requireNoOverflow(exact, format.decode(value.as.u16), object);
    break;
  }
  case RT_F32:
    value.as.f32 = toFloat(toDouble(object), object);
    break;
  case RT_F64:
    value.as.f64 = toDouble(object);
    break;
  case RT_COMPLEX_F32:
  case RT_COMPLEX_F64: {
    Py_complex number = PyComplex_AsCComplex(object.ptr());
    if (number.real == -1 && PyErr_Occurred())
      conversionFailed(object);
    if (parameter.element_type == RT_COMPLEX_F32) {
      value.as.complex_f32[0] = toFloat(number.real, object);
      value.as.complex_f32[1] = toFloat(number.imag, object);
    } else {
      value.as.complex_f64[0] = number.real;
      value.as.complex_f64[1] = number.imag;
    }
    break;
  }
  default:
    static_assert(NPY_BYTE_ORDER == NPY_LITTLE_ENDIAN, "narrow integers alias the low bytes");
    value.as.u64 = toIntegerBits(object, parameter);
  }
  return value;
}

rt_value toPointer(nb::handle object) {
  try {
    nb::object address = fromPackage("libruntime._imports", "address_of")(object);
    return rt_pointer_value(PyLong_AsVoidPtr(address.ptr()));
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_ValueError))
      throw;
    throw Mismatch{textOf(error.value())};
  }
}

nb::object fromScalar(const rt_value &value) {
  if (value.kind == RT_VALUE_POINTER)
    return checked(PyLong_FromVoidPtr(value.as.pointer));
  switch (value.element_type) {
  case RT_BOOL:
    return nb::bool_(value.as.u8 != 0);
  case RT_I8:
    return nb::int_(int{value.as.i8});
  case RT_I16:
    return nb::int_(value.as.i16);
  case RT_I32:
    return nb::int_(value.as.i32);
  case RT_U8:
    return nb::int_(int{value.as.u8});
  case RT_U16:
    return nb::int_(value.as.u16);
  case RT_U32:
    return nb::int_(value.as.u32);
  case RT_U64:
    return nb::int_(value.as.u64);
  case RT_F16:
  case RT_BF16:
    return nb::float_(formatOf(value.element_type).decode(value.as.u16));
  case RT_F32:
    return nb::float_(double{value.as.f32});
  case RT_F64:
    return nb::float_(value.as.f64);
  case RT_COMPLEX_F32:
    return checked(PyComplex_FromDoubles(value.as.complex_f32[0], value.as.complex_f32[1]));
  case RT_COMPLEX_F64:
    return checked(PyComplex_FromDoubles(value.as.complex_f64[0], value.as.complex_f64[1]));
  default:
    return nb::int_(value.as.i64);
  }
}

} // namespace rt::python
