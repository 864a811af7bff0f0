// What the kernel generator knows of a GPU: its matrix unit, and the room that a workgroup has.
#pragma once

#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace rt::device {

/// Of both operands. Bytes are signed and are summed in i32, f64 in f64, and the rest in f32.
enum class MatrixElement : uint8_t { I8, F16, BF16, F32, F64 };

/// Which element of a matrix each lane of a subgroup holds in each of its places: the sum of the
/// steps for the bits that are set in the lane's number and in the place's.
struct FragmentLayout {
  /// A power of two along one axis, or nothing for lanes that hold copies.
  struct Step {
    int64_t row = 0;
    int64_t column = 0;
  };
  /// From the lowest bit on.
  llvm::SmallVector<Step, 6> laneBits;
  llvm::SmallVector<Step, 4> placeBits;
};

/// An instruction with which a subgroup computes `c + a * b`. `a` has `rows` by `depth` elements,
/// and `b` has `depth` by `columns`. It must not round the operands.
struct MatrixUnit {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  FragmentLayout a, b, c;
  /// Whether a test has compared its numbers with a reference.
  bool isVerified = false;
};

struct DeviceLimits {
  int64_t workgroupMemoryBytes = int64_t{32} << 10;
  /// The 32-bit registers that each of a workgroup's 256 threads can have.
  int64_t registersPerThread = 128;
  /// About how many workgroups it takes to give each core one.
  int64_t cores = 64;
  /// Whether a wide load from device memory may start at any element.
  bool loadsUnaligned = false;
};

} // namespace rt::device
