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
  return rt_memref_value(type, tensor.rank, descriptor);
}

bool isTorchType(nb::handle type) { return nb::hasattr(type, "is_neg"); }

/// JAX's capsules do not say that its arrays are immutable.
bool isJaxArray(nb::handle object) { return nb::hasattr(object.type(), "unsafe_buffer_pointer"); }

nb::object exportDlpack(nb::handle object, const nb::dict &keywords = {}) {
  // PyTorch drops a pending negation without any refusal.
  if (isTorchType(object.type()) && nb::cast<bool>(object.attr("is_neg")()))
    throw Mismatch{"a tensor with the negative bit set; call resolve_neg()"};
  try {
    try {
      return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0), **keywords);
    } catch (nb::python_error &error) {
      if (!error.matches(PyExc_TypeError))
        throw;
      return object.attr("__dlpack__")(**keywords); // a producer from before DLPack 1.0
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

/// The host's, unless the object says otherwise.
dlpack::Device deviceOf(nb::handle object) {
  if (!nb::hasattr(object, "__dlpack_device__"))
    return {dlpack::Cpu, 0};
  try {
    nb::object device = object.attr("__dlpack_device__")();
    return {nb::cast<int32_t>(nb::int_(nb::object(device[0]))), 0};
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    return {dlpack::Cpu, 0}; // its `__dlpack__` will say what is wrong
  }
}

/// What the protocol calls a stream. Some producers take None for no stream, not the default one.
nb::object protocolStream(dlpack::Device device, std::optional<uintptr_t> stream) {
  if (stream.value_or(0) != 0)
    return nb::int_(*stream);
  if (device.type != dlpack::Cuda && device.type != dlpack::Rocm)
    return nb::none();
  return nb::int_(device.type == dlpack::Cuda ? 1 : 0);
}

/// A versioned tensor around an old one, which it deletes with itself.
std::unique_ptr<dlpack::ManagedTensor> withVersion(dlpack::OldManagedTensor *old) {
  auto destroy = [](dlpack::ManagedTensor *self) {
    std::unique_ptr<dlpack::ManagedTensor> owned(self);
    if (auto *inner = static_cast<dlpack::OldManagedTensor *>(self->manager); inner->deleter)
      inner->deleter(inner);
  };
  return std::make_unique<dlpack::ManagedTensor>(
      dlpack::ManagedTensor{dlpack::kVersion, old, destroy, 0, old->tensor});
}

} // namespace

bool importFromDevice(nb::handle object, rt_context *context, std::optional<uintptr_t> stream,
                      rt_value &value) {
  const dlpack::Device device = deviceOf(object);
  if (device.isHost() || !nb::hasattr(object, "__dlpack__"))
    return false;
  nb::dict keywords;
  keywords["stream"] = protocolStream(device, stream);
  nb::object capsule = exportDlpack(object, keywords);
  bool readOnly = !isTorchType(object.type());
  if (!tensorIn(capsule, readOnly))
    throw Mismatch{aValueOfItsType(object) + " whose DLPack capsule cannot be read"};

  const bool isOld = PyCapsule_IsValid(capsule.ptr(), kOldCapsule);
  void *tensor = PyCapsule_GetPointer(capsule.ptr(), isOld ? kOldCapsule : kVersionedCapsule);
  std::unique_ptr<dlpack::ManagedTensor> wrapper;
  if (isOld)
    tensor = (wrapper = withVersion(static_cast<dlpack::OldManagedTensor *>(tensor))).get();
  if (rt_error *error =
          rt_value_from_dlpack(context, static_cast<DLManagedTensorVersioned *>(tensor), &value)) {
    std::unique_ptr<rt_error, void (*)(rt_error *)> owned(error, rt_error_destroy);
    throw Mismatch{aValueOfItsType(object) +
                   " on another device than the CPU: " + rt_error_message(error)};
  }
  std::ignore = wrapper.release();
  PyCapsule_SetName(capsule.ptr(), isOld ? "used_dltensor" : "used_dltensor_versioned");
  if (readOnly || isJaxArray(object))
    value.flags = RT_VALUE_READ_ONLY;
  return true;
}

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
