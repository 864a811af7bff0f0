// A DeviceArray's half of the DLPack protocol.
#include "dlpack.h"
#include "gil.h"
#include "options.h"
#include "support/dlpack.h"

namespace rt::python {
namespace {

dlpack::ManagedTensor *exportView(rt_value view, const rt_options *options) {
  view.owner = nullptr;
  DLManagedTensorVersioned *tensor = nullptr;
  rt_error *error = withoutGil([&] { return rt_value_to_dlpack(&view, options, &tensor); });
  if (error && rt_error_code(error) == RT_ERROR_INVALID_ARGUMENT) {
    PyErr_SetString(PyExc_BufferError, rt_error_message(error));
    rt_error_destroy(error);
    throw nb::python_error();
  }
  check(error);
  return tensor;
}

/// A tensor of ours in both of DLPack's forms. Its deleters need no GIL.
struct Exported {
  Exported(const Exported &) = delete;
  Exported &operator=(const Exported &) = delete;
  Exported(std::shared_ptr<rt_value> owner, const rt_options *options)
      : value(std::move(owner)), view(exportView(*value, options)),
        versioned{view->version, this, destroy, view->flags, view->tensor},
        old{view->tensor, this, destroy} {}
  ~Exported() { view->deleter(view); }

  template <typename Tensor>
  static void destroy(Tensor *tensor) {
    delete static_cast<Exported *>(tensor->manager);
  }

  /// A consumer renames the capsule that it takes over.
  static void destroyIfUnused(PyObject *capsule) {
    nb::error_scope pendingError;
    if (PyCapsule_IsValid(capsule, kVersionedCapsule))
      destroy(
          static_cast<dlpack::ManagedTensor *>(PyCapsule_GetPointer(capsule, kVersionedCapsule)));
    else if (PyCapsule_IsValid(capsule, kOldCapsule))
      destroy(static_cast<dlpack::OldManagedTensor *>(PyCapsule_GetPointer(capsule, kOldCapsule)));
  }

  std::shared_ptr<rt_value> value;
  dlpack::ManagedTensor *view;
  dlpack::ManagedTensor versioned;
  dlpack::OldManagedTensor old;
};

} // namespace

nb::object toCapsule(const std::shared_ptr<rt_value> &value, nb::handle stream, bool versioned) {
  // With -1 the consumer asks for no order, and with None for the default stream.
  nb::dict keywords;
  keywords["stream"] =
      stream.is_none() || stream.equal(nb::int_(-1)) ? nb::int_(0) : nb::borrow(stream);
  auto exported = std::make_unique<Exported>(value, toOptions(keywords).get());
  nb::object capsule = checked(
      versioned ? PyCapsule_New(&exported->versioned, kVersionedCapsule, Exported::destroyIfUnused)
                : PyCapsule_New(&exported->old, kOldCapsule, Exported::destroyIfUnused));
  std::ignore = exported.release();
  return capsule;
}

nb::tuple dlpackDeviceOf(const rt_value &value) {
  // An empty view, since that waits for nothing.
  RT_MEMREF(char, 1) nothing{nullptr, nullptr, 0, {0}, {1}};
  rt_value empty = rt_memref_value(RT_I8, 1, &nothing);
  empty.device = value.device;
  dlpack::ManagedTensor *view = exportView(empty, nullptr);
  const dlpack::Device device = view->tensor.device;
  view->deleter(view);
  return nb::make_tuple(device.type, device.index);
}

} // namespace rt::python
