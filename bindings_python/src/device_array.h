#pragma once

#include "python.h"

#include <utility>

namespace rt::python {

/// A row-major buffer on a device, which it owns.
class DeviceArray {
public:
  /// Takes the value over, and leaves it empty.
  explicit DeviceArray(rt_value &value) : value_(std::exchange(value, {})) {}
  DeviceArray(DeviceArray &&other) noexcept : DeviceArray(other.value_) {}
  DeviceArray &operator=(DeviceArray &&) = delete;
  ~DeviceArray() { rt_value_release(&value_); }

  /// A copy of a NumPy array or of another DeviceArray.
  static DeviceArray copyOf(nb::handle source, rt_context *context, const rt_device *device);
  static void define(nb::module_ &module);

  rt_value borrow() const {
    rt_value borrowed = value_;
    borrowed.owner = nullptr;
    return borrowed;
  }
  rt_value release() { return std::exchange(value_, {}); }

private:
  nb::tuple shape() const;
  nb::object dtype() const;
  nb::object toNumpy() const;

  rt_value value_;
};

} // namespace rt::python
