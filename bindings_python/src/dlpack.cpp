#include "dlpack.h"

#include "arrays.h"
#include "errors.h"
#include "support/dlpack.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

namespace rt::python {
namespace {

constexpr const char *kVersionedCapsule = "dltensor_versioned";
constexpr const char *kOldCapsule = "dltensor";

/// Null unless the capsule is an unused one, of a version that we know.
dlpack::Tensor *tensorIn(nb::handle capsule, bool &readOnly) {
  if (PyCapsule_IsValid(capsule.ptr(), kOldCapsule)) // DLManagedTensor starts with its DLTensor
    return static_cast<dlpack::Tensor *>(PyCapsule_GetPointer(capsule.ptr(), kOldCapsule));
  if (!PyCapsule_IsValid(capsule.ptr(), kVersionedCapsule))
    return nullptr;
  auto *managed =
      static_cast<dlpack::ManagedTensor *>(PyCapsule_GetPointer(capsule.ptr(), kVersionedCapsule));
  if (managed->version.major != dlpack::kVersion.major)
    return nullptr;
  readOnly = managed->flags & dlpack::kReadOnly;
  return &managed->tensor;
}

rt_value valueOf(const dlpack::Tensor &tensor, rt_element_type type,
                 std::pmr::memory_resource &arena) {
  void *descriptor = arena.allocate(dlpack::descriptorBytes(tensor), alignof(int64_t));
  dlpack::describe(tensor, descriptor);
  return rt_memref(type, tensor.rank, descriptor);
}

bool isTorchType(nb::handle type) { return nb::hasattr(type, "is_neg"); }

/// JAX's capsules do not say that its arrays are immutable.
bool isJaxArray(nb::handle object) { return nb::hasattr(object.type(), "unsafe_buffer_pointer"); }

nb::object exportDlpack(nb::handle object) {
  // PyTorch drops a pending negation without any refusal.
  if (isTorchType(object.type()) && nb::cast<bool>(object.attr("is_neg")()))
    throw Mismatch{"a tensor with the negative bit set; call resolve_neg()"};
  try {
    try {
      return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
    } catch (nb::python_error &error) {
      if (!error.matches(PyExc_TypeError))
        throw;
      return object.attr("__dlpack__")(); // a producer from before DLPack 1.0
    }
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    throw Mismatch{aValueOfItsType(object) + " that cannot be shared: " + textOf(error.value())};
  }
}

/// What a Python type offers of the C exchange API.
struct Producer {
  nb::handle type;
  int (*borrow)(void *object, dlpack::Tensor *out) = nullptr;
};

Producer findProducer(nb::handle type) {
  constexpr const char *kApiCapsule = "dlpack_exchange_api";
  nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  // The view has no read-only flag, and only PyTorch is known to have no read-only tensors.
  if (!PyCapsule_IsValid(capsule.ptr(), kApiCapsule) || !isTorchType(type))
    return {type};
  const auto *api =
      static_cast<const dlpack::ExchangeApi *>(PyCapsule_GetPointer(capsule.ptr(), kApiCapsule));
  while (api && api->version.major != dlpack::kVersion.major)
    api = api->older;
  return {type, api ? api->borrow : nullptr};
}

/// The last few types are remembered, under the GIL, and kept alive so that no address is reused.
Producer producerOf(nb::handle type) {
  static std::array<Producer, 8> known;
  static size_t oldest = 0;
  for (const Producer &producer : known)
    if (producer.type.is(type))
      return producer;
  Producer found = findProducer(type);
  type.inc_ref();
  std::exchange(known[oldest++ % known.size()], found).type.dec_ref();
  return found;
}

bool isFalse(PyObject *newReference) {
  if (!newReference)
    PyErr_Clear();
  return nb::steal(newReference).ptr() == Py_False;
}

/// PyTorch's exchange API ignores what its `__dlpack__` refuses.
bool isPlainTorchTensor(nb::handle tensor, dlpack::DataType type) {
  static PyObject *const requiresGrad = PyUnicode_InternFromString("requires_grad");
  static PyObject *const isNegated = PyUnicode_InternFromString("is_neg");
  static PyObject *const isConjugated = PyUnicode_InternFromString("is_conj");
  return isFalse(PyObject_GetAttr(tensor.ptr(), requiresGrad)) &&
         isFalse(PyObject_CallMethodNoArgs(tensor.ptr(), isNegated)) &&
         (type.code != dlpack::Complex ||
          isFalse(PyObject_CallMethodNoArgs(tensor.ptr(), isConjugated)));
}

} // namespace

nb::object fromDlpack(nb::handle object) {
  // The capsule stays unused, so it calls the deleter itself when the array lets go of it.
  nb::object capsule = exportDlpack(object);
  // An old capsule has no flags. Like NumPy, we then assume the worst, but of PyTorch.
  bool readOnly = !isTorchType(object.type());
  const dlpack::Tensor *tensor = tensorIn(capsule, readOnly);
  if (!tensor || tensor->rank < 0)
    throw Mismatch{aValueOfItsType(object) + " whose DLPack capsule cannot be read"};
  if (!tensor->device.isHost())
    throw Mismatch{aValueOfItsType(object) + " on another device than the CPU"};
  rt_element_type type = dlpack::elementTypeOf(tensor->type);
  if (type == RT_TYPE_NONE)
    throw Mismatch{aValueOfItsType(object) + " of an element type that is not supported"};
  std::span<const int64_t> sizes(tensor->sizes, tensor->rank);
  if (!tensor->data && std::ranges::count(sizes, 0) == 0)
    throw Mismatch{aValueOfItsType(object) + " that has no memory"};

  std::pmr::monotonic_buffer_resource arena;
  rt_value value = valueOf(*tensor, type, arena);
  if (readOnly || isJaxArray(object))
    value.flags = RT_VALUE_READ_ONLY;
  nb::object array = borrowArray(value);
  setBase(array, std::move(capsule));
  return array;
}

bool borrowQuickly(nb::handle object, std::pmr::memory_resource &arena, rt_value &value) {
  Producer producer = producerOf(object.type());
  dlpack::Tensor tensor;
  if (!producer.borrow)
    return false;
  if (producer.borrow(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  rt_element_type type = dlpack::elementTypeOf(tensor.type);
  if (!tensor.device.isHost() || !tensor.data || type == RT_TYPE_NONE)
    return false;
  value = valueOf(tensor, type, arena);
  return isPlainTorchTensor(object, tensor.type);
}

void markBfloat16(nb::handle capsule) {
  bool readOnly = false;
  dlpack::Tensor *tensor = tensorIn(capsule, readOnly);
  if (!tensor || tensor->type != dlpack::dataTypeOf(RT_U16))
    throw nb::type_error("expected an unused DLPack capsule of uint16");
  tensor->type = dlpack::dataTypeOf(RT_BF16);
}

} // namespace rt::python
