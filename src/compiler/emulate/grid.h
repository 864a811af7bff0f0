// A launch's sizes, and where a thread is among them.
#pragma once

#include "compiler/lower/emitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <array>

namespace rt::emulate {

/// Indices for x, y and z.
using Triple = std::array<mlir::Value, 3>;

struct Grid {
  Triple counts;
  Triple sizes;
  /// The product of the sizes.
  mlir::Value threads;
  /// In workgroups.
  Triple clusterSizes;

  /// Takes integers of any type, and checks them.
  static Grid checked(lower::Emitter &emit, mlir::gpu::KernelDim3 counts,
                      mlir::gpu::KernelDim3 sizes);
  void formClusters(lower::Emitter &emit, mlir::gpu::KernelDim3 workgroups);
  /// Checks the sizes against those that a kernel declares.
  void checkKnownSizes(lower::Emitter &emit, mlir::gpu::GPUFuncOp kernel) const;

  Triple positionOf(lower::Emitter &emit, mlir::Value thread) const;
  /// Replaces the ops under `kernel` that ask for ids and sizes.
  void answerQueries(mlir::Operation *kernel, const Triple &workgroup, mlir::Value thread,
                     int64_t subgroupSize) const;
};

} // namespace rt::emulate
