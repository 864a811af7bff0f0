#include "device_array.h"

#include "arrays.h"
#include "dlpack.h"
#include "errors.h"
#include "gil.h"
#include "interrupts.h"
#include "support/dlpack.h"

namespace rt::python {
namespace {

void copyValue(const rt_value &from, const rt_value &to) {
  OptionsPtr options = toOptions({});
  watchSignals(options.get());
  check(withoutGil([&] { return rt_value_copy(&from, &to, options.get()); }));
}

} // namespace

DeviceArray::DeviceArray(rt_value &value)
    : value_(new rt_value(std::exchange(value, {})), [](rt_value *owned) {
        rt_value_release(owned);
        delete owned;
      }) {}

DeviceArray DeviceArray::copyOf(nb::handle source, rt_context *context, const rt_device *device) {
  std::pmr::monotonic_buffer_resource arena;
  nb::object array;
  rt_value from{};
  std::unique_ptr<rt_value, void (*)(rt_value *)> imported(&from, rt_value_release);
  try {
    if (nb::isinstance<DeviceArray>(source)) {
      from = nb::cast<const DeviceArray &>(source).borrow();
    } else if (!importFromDevice(source, context, std::nullopt, from)) {
      array = nb::hasattr(source, "__dlpack__") ? toArray(source, {}, /*written=*/false)
                                                : checked(PyArray_FROM_O(source.ptr()));
      if (!isDescribable(arrayIn(array)))
        array = python::copyOf(arrayIn(array));
      from = describe(arrayIn(array), arena);
    }
  } catch (const Mismatch &mismatch) {
    raise(RT_ERROR_INVALID_ARGUMENT, mismatch.message("to_device", "an array of numbers"));
  }
  rt_value allocated{};
  check(rt_value_allocate(context, device, rt_element_type(from.element_type), from.as.memref.rank,
                          rt_memref_sizes(from.as.memref), &allocated));
  DeviceArray copy(allocated);
  copyValue(from, *copy.value_);
  return copy;
}

nb::tuple DeviceArray::shape() const {
  nb::list sizes;
  for (int64_t dim = 0; dim < value_->as.memref.rank; ++dim)
    sizes.append(rt_memref_sizes(value_->as.memref)[dim]);
  return nb::tuple(sizes);
}

nb::object DeviceArray::dtype() const { return dtypeOf(rt_element_type(value_->element_type)); }

nb::object DeviceArray::toNumpy() const {
  nb::object array = fromPackage("numpy", "empty")(shape(), dtype());
  std::pmr::monotonic_buffer_resource arena;
  copyValue(*value_, describe(arrayIn(array), arena));
  return array;
}

nb::object DeviceArray::toDlpack(nb::handle stream, nb::handle maxVersion, nb::handle device,
                                 nb::handle copy) const {
  const bool toHost = !device.is_none() && device.equal(nb::make_tuple(int{dlpack::Cpu}, 0));
  if (toHost && (value_->device ? copy.ptr() != Py_False : copy.ptr() == Py_True))
    return toNumpy().attr("__dlpack__")(nb::arg("max_version") = maxVersion);
  if (copy.ptr() == Py_True || (!device.is_none() && !device.equal(dlpackDeviceOf(*value_))))
    throw nb::buffer_error("a DeviceArray is shared where it is, or copied to the host; "
                           "to_device makes other copies");
  return toCapsule(value_, stream, !maxVersion.is_none() && nb::cast<int>(maxVersion[0]) >= 1);
}

void DeviceArray::define(nb::module_ &module) {
  auto deviceName = [](const DeviceArray &self) {
    return toStr(rt_device_name(self.value_->device));
  };
  nb::class_<DeviceArray>(module, "DeviceArray", "An array in a device's memory.")
      .def_prop_ro("shape", &DeviceArray::shape)
      .def_prop_ro("dtype", &DeviceArray::dtype)
      .def_prop_ro("device", deviceName)
      .def("numpy", &DeviceArray::toNumpy, "A copy on the host.")
      .def("__dlpack__", &DeviceArray::toDlpack, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(),
           nb::arg("copy") = nb::none())
      .def("__dlpack_device__",
           [](const DeviceArray &self) { return dlpackDeviceOf(*self.value_); })
      // Without this, NumPy would wrap it in an array of objects.
      .def("__array__",
           [](const DeviceArray &, const nb::args &, const nb::kwargs &) {
             throw nb::type_error("a DeviceArray is not copied implicitly; call its numpy()");
           })
      .def("__repr__", [deviceName](const DeviceArray &self) {
        return nb::str("<libruntime.DeviceArray {} {} on {}>")
            .format(self.shape(), self.dtype(), deviceName(self));
      });
}

} // namespace rt::python
