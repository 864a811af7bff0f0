#pragma once

#include "compiler/codegen/formula.h"
#include "compiler/gpu/tile_plan.h"

#include <map>

namespace rt::codegen::grid {

/// What tiled kernels may use of the GPU that an op is compiled for. Where they are to run on the
/// CPU, that is only plain ops.
class Machine {
public:
  explicit Machine(mlir::Operation *op);

  const device::DeviceLimits &limits() const { return limits_; }
  /// How many elements one access can move.
  int64_t widestRun(mlir::Type element) const;
  /// A request without sizes, for sums of products of operands with these element types.
  TileRequest request(llvm::ArrayRef<mlir::Type> operands, mlir::Type sum) const;

private:
  bool isGpu_ = false;
  int64_t subgroupSize_;
  device::DeviceLimits limits_;
  std::map<device::MatrixElement, device::MatrixUnit> units_;
};

/// What a plan should assume: a size that is not known is large.
double plannedSize(const Index &size);

} // namespace rt::codegen::grid
