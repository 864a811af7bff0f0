#include "arrays.h"

#include "dlpack.h"
#include "errors.h"
#include "gil.h"
#include "scalars.h"

#include <array>
#include <cstring>
#include <memory>
#include <utility>

namespace rt::python {
namespace {

constexpr const char *kResultCapsule = "libruntime.result";

struct ElementType {
  rt_element_type type;
  int numpyType;
  char numpyKind;
  size_t size;
};

constexpr ElementType kElementTypes[] = {
    {RT_F32, NPY_FLOAT32, 'f', 4},
    {RT_F64, NPY_FLOAT64, 'f', 8},
    {RT_I32, NPY_INT32, 'i', 4},
    {RT_I64, NPY_INT64, 'i', 8},
    {RT_I8, NPY_INT8, 'i', 1},
    {RT_I16, NPY_INT16, 'i', 2},
    {RT_U8, NPY_UINT8, 'u', 1},
    {RT_U16, NPY_UINT16, 'u', 2},
    {RT_U32, NPY_UINT32, 'u', 4},
    {RT_U64, NPY_UINT64, 'u', 8},
    {RT_BOOL, NPY_BOOL, 'b', 1},
    {RT_F16, NPY_FLOAT16, 'f', 2},
    {RT_COMPLEX_F32, NPY_COMPLEX64, 'c', 8},
    {RT_COMPLEX_F64, NPY_COMPLEX128, 'c', 16},
    {RT_INDEX, NPY_INT64, 'i', 8},
    {RT_BF16, NPY_NOTYPE, 0, 2},
};

struct Bfloat16Support {
  nb::handle dtype, arrayType;
};

/// Imported at its first use, and kept for good.
const Bfloat16Support &bfloat16Support() {
  static Bfloat16Support support; // the GIL guards it: a guarded static could deadlock in an import
  if (!support.dtype.is_valid()) {
    nb::module_ module = nb::module_::import_("libruntime._bfloat16");
    support = {nb::object(module.attr("DTYPE")).release(),
               nb::object(module.attr("BFloat16Array")).release()};
  }
  return support;
}

PyArray_Descr *releaseDescr(nb::object dtype) {
  return reinterpret_cast<PyArray_Descr *>(dtype.release().ptr());
}

rt_element_type elementTypeOf(PyArrayObject *array) {
  PyArray_Descr *dtype = PyArray_DESCR(array);
  if (PyArray_ISUSERDEF(array)) {
    if (std::string_view(dtype->typeobj->tp_name).ends_with("bfloat16"))
      return RT_BF16;
  } else {
    for (const ElementType &row : kElementTypes)
      if (row.numpyKind == dtype->kind && row.size == size_t(PyArray_ITEMSIZE(array)))
        return row.type;
  }
  throw Mismatch{"an array of " + textOf(reinterpret_cast<PyObject *>(dtype))};
}

nb::object viewOf(void *data, rt_element_type type, int64_t rank, const int64_t *sizes,
                  const int64_t *strides, bool writable) {
  if (rank > NPY_MAXDIMS)
    raise(RT_ERROR_LIMIT, "a NumPy array cannot have rank " + std::to_string(rank));
  std::array<npy_intp, NPY_MAXDIMS> byteStrides;
  size_t elementSize = rt_element_size(type);
  for (int64_t i = 0; i < rank; ++i)
    byteStrides[i] = npy_intp(strides[i] * elementSize);
  // Given null, as an empty buffer may have, NumPy would allocate.
  alignas(16) static char nothing[16];
  auto *arrayType = type == RT_BF16
                        ? reinterpret_cast<PyTypeObject *>(bfloat16Support().arrayType.ptr())
                        : &PyArray_Type;
  return checked(PyArray_NewFromDescr(arrayType, releaseDescr(dtypeOf(type)), int(rank), sizes,
                                      byteStrides.data(), data ? data : nothing,
                                      writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

/// Element by element, because NumPy's own conversion truncates.
nb::object fromNumbers(nb::handle object, const rt_parameter &parameter) {
  nb::object numbers = nb::steal(PyArray_FROM_OTF(object.ptr(), NPY_OBJECT, NPY_ARRAY_CARRAY));
  if (!numbers.is_valid()) {
    PyErr_Clear();
    throw Mismatch{aValueOfItsType(object) + " that is not rectangular"};
  }
  PyArrayObject *from = arrayIn(numbers);
  nb::object array = checked(PyArray_Empty(PyArray_NDIM(from), PyArray_DIMS(from),
                                           releaseDescr(dtypeOf(parameter.element_type)), 0));
  size_t size = rt_element_size(parameter.element_type);
  for (npy_intp i = 0, count = PyArray_SIZE(from); i < count; ++i) {
    try {
      rt_value value = toScalar(static_cast<PyObject **>(PyArray_DATA(from))[i], parameter);
      std::memcpy(PyArray_BYTES(arrayIn(array)) + i * size, &value.as, size);
    } catch (Mismatch &mismatch) {
      if (PyArray_NDIM(from) > 0)
        mismatch.got = aValueOfItsType(object) + " that holds " + mismatch.got;
      throw;
    }
  }
  return array;
}

} // namespace

void setBase(nb::handle array, nb::object base) {
  if (PyArray_SetBaseObject(arrayIn(array), base.release().ptr()) < 0)
    throw nb::python_error();
}

nb::object dtypeOf(rt_element_type type) {
  if (type == RT_BF16)
    return nb::borrow(bfloat16Support().dtype);
  for (const ElementType &row : kElementTypes)
    if (row.type == type)
      return checked(PyArray_DescrFromType(row.numpyType));
  return nb::none();
}

nb::object toArray(nb::handle object, const rt_parameter &parameter, bool written) {
  PyObject *pointer = object.ptr();
  if (PyArray_Check(pointer))
    return nb::borrow(object);
  if (PyList_Check(pointer) || PyTuple_Check(pointer) || PyArray_IsAnyScalar(pointer)) {
    if (PyBytes_Check(pointer))
      return toArray(checked(PyMemoryView_FromObject(pointer)), parameter, written);
    if (written)
      throw Mismatch{aValueOfItsType(object) + ", which cannot be written in place"};
    return fromNumbers(object, parameter);
  }
  if (nb::hasattr(object, "__dlpack__"))
    return fromDlpack(object);
  if (!PyObject_CheckBuffer(pointer))
    throw Mismatch{aValueOfItsType(object)};
  try {
    return checked(PyArray_FROM_O(checked(PyMemoryView_FromObject(pointer)).ptr()));
  } catch (nb::python_error &error) {
    throw Mismatch{aValueOfItsType(object) + " that NumPy cannot view: " + textOf(error.value())};
  }
}

bool isDescribable(PyArrayObject *array) {
  if (PyArray_ISBYTESWAPPED(array))
    return false;
  if (PyArray_IS_C_CONTIGUOUS(array))
    return true;
  npy_intp elementSize = std::max<npy_intp>(PyArray_ITEMSIZE(array), 1);
  for (int i = 0; i < PyArray_NDIM(array); ++i)
    if (PyArray_DIM(array, i) > 1 && PyArray_STRIDE(array, i) % elementSize != 0)
      return false;
  return true;
}

rt_value describe(PyArrayObject *array, std::pmr::memory_resource &arena) {
  rt_element_type type = elementTypeOf(array);
  int rank = PyArray_NDIM(array);
  void *descriptor =
      arena.allocate(sizeof(rt_memref_header) + 2 * sizeof(int64_t) * rank, alignof(int64_t));
  new (descriptor) rt_memref_header{PyArray_DATA(array), PyArray_DATA(array), 0};
  rt_value value = rt_memref_value(type, rank, descriptor);
  for (int i = 0; i < rank; ++i) {
    rt_memref_sizes(value.as.memref)[i] = PyArray_DIM(array, i);
    rt_memref_strides(value.as.memref)[i] = PyArray_STRIDE(array, i) / PyArray_ITEMSIZE(array);
  }
  if (!PyArray_ISWRITEABLE(array))
    value.flags = RT_VALUE_READ_ONLY;
  return value;
}

rt_value copyToOwnedValue(PyArrayObject *array, rt_context *context) {
  rt_value value{};
  check(rt_value_allocate(context, nullptr, elementTypeOf(array), PyArray_NDIM(array),
                          PyArray_DIMS(array), &value));
  try {
    copyInto(arrayIn(borrowArray(value)), array);
  } catch (...) {
    rt_value_release(&value);
    throw;
  }
  return value;
}

nb::object copyOf(PyArrayObject *array) {
  nb::object copy = checked(PyArray_Empty(PyArray_NDIM(array), PyArray_DIMS(array),
                                          releaseDescr(dtypeOf(elementTypeOf(array))), 0));
  copyInto(arrayIn(copy), array);
  return copy;
}

void copyInto(PyArrayObject *to, PyArrayObject *from) {
  if (parkingAtExit([&] { return PyArray_CopyInto(to, from); }) < 0)
    throw nb::python_error();
}

nb::object borrowArray(const rt_value &value) {
  return viewOf(rt_value_data(&value), rt_element_type(value.element_type), value.as.memref.rank,
                rt_memref_sizes(value.as.memref), rt_memref_strides(value.as.memref),
                !(value.flags & RT_VALUE_READ_ONLY));
}

nb::object adoptResult(rt_value &value) {
  nb::object array = borrowArray(value);
  setBase(array, nb::capsule(new rt_value(std::exchange(value, {})), kResultCapsule,
                             [](void *held) noexcept {
                               std::unique_ptr<rt_value> result(static_cast<rt_value *>(held));
                               rt_value_release(result.get());
                             }));
  return array;
}

bool isAdoptedResult(PyArrayObject *array) {
  return PyCapsule_IsValid(PyArray_BASE(array), kResultCapsule);
}

} // namespace rt::python
