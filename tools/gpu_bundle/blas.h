#pragma once

#include "runtime/memref.h"

#include <memory>
#include <stdexcept>
#include <string>

namespace rt::gpu_bench {

/// `c = a * b`, all row-major, of one float type, and on the device. Narrow floats sum in f32.
struct Product {
  rt_element_type type;
  int rows, columns, depth;
  const void *a, *b;
  void *c;
};

/// The library cannot do it, as when it is newer than the driver or the chip lacks the type.
struct BlasRefusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A vendor's BLAS on its first device. A failure throws a BlasRefusal.
class Blas {
public:
  /// The newest that starts. Null if the device has none, or it is not installed.
  static std::unique_ptr<Blas> open(const std::string &device);

  virtual ~Blas() = default;
  virtual const char *name() const = 0;
  /// Queues it on the default stream.
  virtual void multiply(const Product &product) = 0;
};

} // namespace rt::gpu_bench
