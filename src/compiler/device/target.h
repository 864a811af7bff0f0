// The target half of a backend: it turns a gpu.module into bytes, and needs no driver.
#pragma once

#include "artifact/artifact.h"
#include "compiler/device/matrix_unit.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <memory>

namespace rt::device {

class Target {
public:
  virtual ~Target() = default;

  /// As devices report them. The architecture is empty if the images are portable.
  virtual std::string imageFormat() const = 0;
  virtual std::string architecture() const = 0;
  virtual int64_t subgroupSize() const = 0;
  virtual DeviceLimits limits() const { return {}; }
  /// Nothing if it has no unit for such operands.
  virtual std::optional<MatrixUnit> matrixUnit(MatrixElement) const { return std::nullopt; }

  /// Whether kernels can hold numbers of this integer, float or complex type.
  virtual bool supports(mlir::Type number) const = 0;
  /// Why `op` cannot be part of a kernel; nothing if it can.
  virtual std::optional<std::string> obstacleIn(mlir::Operation *op) const = 0;

  /// Consumes a module whose kernels take only scalars and `!llvm.ptr<1>`, and have no checks left.
  /// `textFormat` is empty, or "llvm" or "asm" for text in the place of the image's bytes.
  virtual mlir::FailureOr<KernelImage> compile(mlir::gpu::GPUModuleOp module,
                                               llvm::StringRef textFormat) const = 0;
};

/// Takes "rocm:gfx942", or an image format in the backend's place. Null, with the reason in `why`,
/// for a name that no backend knows.
std::unique_ptr<Target> createTarget(llvm::StringRef name, std::string &why);

/// The target that the module around `op` is compiled for; null if that is a CPU.
std::unique_ptr<Target> targetOf(mlir::Operation *op);
void attachTarget(mlir::ModuleOp module, llvm::StringRef name);

/// Takes the value of the option `matrix_units`.
void allowMatrixUnits(mlir::ModuleOp module, llvm::StringRef which);
/// The target's unit, if the options of the module around `op` allow it.
std::optional<MatrixUnit> allowedMatrixUnit(mlir::Operation *op, const Target &target,
                                            MatrixElement element);

/// Reports the first op in `code` that uses numbers of a type that its target lacks.
mlir::LogicalResult refuseUnsupportedTypes(mlir::Operation *code, const Target &target);

} // namespace rt::device
