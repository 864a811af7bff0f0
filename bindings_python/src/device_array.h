#pragma once

#include "python.h"

#include <memory>
#include <utility>

namespace rt::python {

/// A row-major buffer on a device, which it owns.
class DeviceArray {
public:
  /// Takes the value over, and leaves it empty.
  explicit DeviceArray(rt_value &value);

  /// A copy of any array, on the host or a device.
  static DeviceArray copyOf(nb::handle source, rt_context *context, const rt_device *device);
  static void define(nb::module_ &module);

  rt_value borrow() const {
    rt_value borrowed = *value_;
    borrowed.owner = nullptr;
    return borrowed;
  }
  /// Only of one that nothing else has seen.
  rt_value release() { return std::exchange(*value_, {}); }

private:
  nb::tuple shape() const;
  nb::object dtype() const;
  nb::object toNumpy() const;
  nb::object toDlpack(nb::handle stream, nb::handle maxVersion, nb::handle device,
                      nb::handle copy) const;

  /// Shared with the DLPack tensors that were made of it.
  std::shared_ptr<rt_value> value_;
};

} // namespace rt::python
