// The layout of DLPack 1.x's structs, and its element types beside ours. Debian 12's dlpack.h is
// from before versioned tensors.
#pragma once

#include "support/element_type.h"

namespace rt::dlpack {

struct Version {
  uint32_t major;
  uint32_t minor;
};
inline constexpr Version kVersion{1, 0};

enum DeviceType : int32_t { Cpu = 1, Cuda = 2, CudaHost = 3, Rocm = 10, RocmHost = 11 };

struct Device {
  int32_t type;
  int32_t index;

  /// Memory that a driver has pinned is still the host's.
  bool isHost() const { return type == Cpu || type == CudaHost || type == RocmHost; }
};

enum TypeCode : uint8_t { Int = 0, UInt = 1, Float = 2, BFloat = 4, Complex = 5, Bool = 6 };

struct DataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;

  bool operator==(const DataType &) const = default;
};

struct Tensor {
  void *data;
  Device device;
  int32_t rank;
  DataType type;
  int64_t *sizes;
  int64_t *strides; // in elements; null means row-major
  uint64_t byteOffset;
};

inline constexpr uint64_t kReadOnly = 1;

} // namespace rt::dlpack

/// Under DLPack's own name, so that a deleter has the type that a host's sanitizer expects. Only
/// the first three members are the same in every major version.
struct DLManagedTensorVersioned {
  rt::dlpack::Version version;
  void *manager;
  void (*deleter)(DLManagedTensorVersioned *self);
  uint64_t flags;
  rt::dlpack::Tensor tensor;
};

namespace rt::dlpack {

using ManagedTensor = DLManagedTensorVersioned;

/// DLManagedTensor, from before version 1.
struct OldManagedTensor {
  Tensor tensor;
  void *manager;
  void (*deleter)(OldManagedTensor *self);
};

/// The start of the table behind a Python type's `__dlpack_c_exchange_api__`.
struct ExchangeApi {
  Version version;
  const ExchangeApi *older;
  void *allocate, *exportManaged, *importManaged;
  /// May be null. What it describes is valid until control returns to Python.
  int (*borrow)(void *object, Tensor *out);
};

constexpr DataType dataTypeOf(uint32_t type) {
  TypeCode code = Int;
  if (type == RT_BOOL)
    code = Bool;
  else if (type >= RT_U8 && type <= RT_U64)
    code = UInt;
  else if (type == RT_BF16)
    code = BFloat;
  else if (type == RT_F16 || type == RT_F32 || type == RT_F64)
    code = Float;
  else if (type == RT_COMPLEX_F32 || type == RT_COMPLEX_F64)
    code = Complex;
  return {code, static_cast<uint8_t>(8 * elementSize(type)), 1};
}

/// RT_TYPE_NONE if we have no such type.
constexpr rt_element_type elementTypeOf(DataType wanted) {
  for (uint32_t type = RT_BOOL; isElementType(type); ++type)
    if (dataTypeOf(type) == wanted)
      return static_cast<rt_element_type>(type);
  return RT_TYPE_NONE;
}

constexpr size_t descriptorBytes(const Tensor &tensor) {
  return sizeof(rt_memref_header) + 2 * sizeof(int64_t) * static_cast<size_t>(tensor.rank);
}

/// Writes the tensor's ranked descriptor, of `descriptorBytes`.
inline rt_unranked_memref describe(const Tensor &tensor, void *descriptor) {
  void *first = tensor.data ? static_cast<char *>(tensor.data) + tensor.byteOffset : nullptr;
  *static_cast<rt_memref_header *>(descriptor) = {tensor.data, first, 0};
  rt_unranked_memref memref{tensor.rank, descriptor};
  uint64_t rowMajor = 1;
  for (int32_t dim = tensor.rank; dim-- > 0; rowMajor *= static_cast<uint64_t>(tensor.sizes[dim])) {
    rt_memref_sizes(memref)[dim] = tensor.sizes[dim];
    rt_memref_strides(memref)[dim] =
        tensor.strides ? tensor.strides[dim] : static_cast<int64_t>(rowMajor);
  }
  return memref;
}

} // namespace rt::dlpack
